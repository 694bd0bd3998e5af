"""What the user is shown, unasked, when a run asks a question or ends."""

from lsprotocol import types as lsp

from galley import events
from galley.app.session import Session
from galley.events import Question
from galley.lsp.client import Client
from galley.lsp.code_actions import SOURCE
from galley.lsp.plain.document import OwnDocument
from galley.lsp.plain.documents import Shelf
from galley.lsp.plain.questions import fits_a_title, gist
from galley.lsp.project import Project
from galley.text.display import one_line, visible
from galley.text.format import count


class Attention:
    """A message is gone at the next key, so each matter also stays as a diagnostic where the user last was."""

    def __init__(self, client: Client) -> None:
        self._client = client
        document = client.documents.last_opened()
        self._place = (document.uri, document.changed_line) if document else None
        self._marked: str | None = None
        self._matters: dict[str, tuple[str, lsp.DiagnosticSeverity]] = {}

    def user_is_at(self, uri: str, line: int) -> None:
        moved = self._place is None or self._place[0] != uri
        self._place = uri, line
        if moved and self._matters:
            self._publish()

    def raise_matter(self, key: str, text: str) -> None:
        self._client.connection.show(text)
        self._matters[key] = text, lsp.DiagnosticSeverity.Information
        self._publish()

    def ask(self, session: Session, question: Question) -> None:
        text = visible(f"Galley asks: {question.text}")
        self._matters[question.id] = f"{text}\nAnswer with a code action.", lsp.DiagnosticSeverity.Warning
        self._publish()
        if self._client.quirks.dialogs and question.options:
            self._client.connection.spawn(self._dialog(session, question, text))
        else:
            message = f"Galley asks (answer with a code action): {gist(question, 200)}"
            self._client.connection.show(message, lsp.MessageType.Warning)

    def settle(self, key: str) -> None:
        if self._matters.pop(key, None):
            self._publish()

    async def _dialog(self, session: Session, question: Question, text: str) -> None:
        options = {visible(option): option for option in question.options}
        params = lsp.ShowMessageRequestParams(
            type=lsp.MessageType.Warning,
            message=text,
            actions=[lsp.MessageActionItem(title) for title in options],
        )
        chosen = await self._client.connection.try_request(lsp.WINDOW_SHOW_MESSAGE_REQUEST, params, None)
        # A dismissed dialog is no answer: the code actions remain.
        if chosen and chosen.get("title") in options and question in session.questions.waiting:
            session.questions.answer(question.id, options[chosen["title"]])

    def _publish(self) -> None:
        uri, line = self._place if self._place and self._matters else (None, 0)
        if self._marked and self._marked != uri:
            self._send(self._marked, [])
        self._marked = uri
        if uri:
            at = lsp.Range(lsp.Position(line, 0), lsp.Position(line, 0))
            matters = self._matters.values()
            self._send(
                uri,
                [
                    lsp.Diagnostic(range=at, message=text, severity=level, source=SOURCE)
                    for text, level in matters
                ],
            )

    def _send(self, uri: str, diagnostics: list[lsp.Diagnostic]) -> None:
        params = lsp.PublishDiagnosticsParams(uri=uri, diagnostics=diagnostics)
        self._client.connection.notify(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


SHORT_SUMMARY = 70


class Announcer:
    def __init__(self, client: Client, project: Project, shelf: Shelf) -> None:
        self.attention = Attention(client)
        self.keystrokes = 0
        """The changes to buffers other than Galley's own."""
        self._connection = client.connection
        self._documents = client.documents
        self._project = project
        self._shelf = shelf
        self._changes = client.documents.changes
        self._starts: dict[str, tuple[int, int]] = {}
        """By session: the keystrokes and the revision when its run began."""
        project.listeners.append(self._observe)
        client.documents.listeners.append(self._buffer_changed)

    def may_take_focus(self, keystrokes_before: int) -> bool:
        writing = any(document.opened and document.read().typed() for document in self._shelf.all.values())
        return self.keystrokes == keystrokes_before and not writing

    def _buffer_changed(self, path: str) -> None:
        changed, self._changes = self._documents.changes != self._changes, self._documents.changes
        if own := self._shelf.at(path):
            own.buffer_changed()
            if not changed and own.opened and own.content:
                own.content.seen()
                self.attention.settle(own.kind)
        elif document := self._documents.at(path):
            self.keystrokes += changed
            self.attention.user_is_at(document.uri, document.changed_line)

    def _observe(self, event: events.Event) -> None:
        # A session that closes with its folder is no longer among the open ones, but its question must go.
        if isinstance(event, events.QuestionAnswered):
            self.attention.settle(event.id)
        session = self._project.open_sessions.get(event.session)
        if session is None:
            return
        match event:
            case events.RunStarted():
                self._starts[session.id] = self.keystrokes, session.files.revision
                self.attention.settle("review")
                self.attention.settle("transcript")
            case events.Question():
                self.attention.ask(session, event)
                if event.kind == "review" and self._undisturbing(session):
                    self._connection.spawn(self._shelf.review.show())
                elif not (event.options and fits_a_title(event)) and self._undisturbing(session):
                    self._connection.spawn(self._shelf.transcript.show())
            case events.Applied() | events.Discarded():
                self.attention.settle("review")
            case events.Notice(level="warning" | "error"):
                kind = lsp.MessageType.Error if event.level == "error" else lsp.MessageType.Warning
                self._connection.show(f"Galley: {event.text}", kind)
            case events.RunFinished() if session.id in self._starts:
                self._connection.spawn(self._run_finished(session, event))

    def _undisturbing(self, session: Session) -> bool:
        keystrokes, _ = self._starts.get(session.id, (-1, 0))
        return session is self._project.current and self.may_take_focus(keystrokes)

    async def _run_finished(self, session: Session, event: events.RunFinished) -> None:
        files = (await session.review.proposal(shown=False)).files
        if event.outcome != "done":
            kind = lsp.MessageType.Error if event.outcome == "failed" else lsp.MessageType.Warning
            self._connection.show(
                f"Galley stopped. {event.reason}{' The draft is kept.' if files else ''}", kind
            )
        if session is not self._project.current:
            self._connection.show(f"Galley: the run of session {session.id} has ended.")
        elif event.outcome == "cancelled" or session.running:
            return
        elif files and session.files.revision != self._starts[session.id][1]:
            text = f"Galley: {count(len(files), 'file')} to review. Open it with a code action."
            await self._present(session, self._shelf.review, text)
        elif len(event.summary) > SHORT_SUMMARY:
            await self._present(
                session,
                self._shelf.transcript,
                "Galley has answered. Open the transcript with a code action.",
            )
        elif event.outcome == "done":
            self._connection.show(f"Galley: {one_line(event.summary) or 'done, with no changes.'}")

    async def _present(self, session: Session, document: OwnDocument, otherwise: str) -> None:
        if self._undisturbing(session):
            await document.show()
        else:
            self.attention.raise_matter(document.kind, otherwise)
