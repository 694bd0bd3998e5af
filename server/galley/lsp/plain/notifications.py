"""What the user is shown, unasked, when a run asks a question or ends."""

from lsprotocol import types as lsp

from galley.app import items
from galley.app.session import Session
from galley.events import RunFinished
from galley.lsp.peer import Peer
from galley.lsp.plain.code_actions import SOURCE
from galley.lsp.plain.document import OwnDocument
from galley.lsp.plain.documents import OwnDocuments
from galley.lsp.plain.questions import fits_a_menu, full_text, gist
from galley.lsp.project import Project
from galley.text.display import one_line, visible
from galley.text.format import count


class Reminders:
    """What waits for the user, kept as diagnostics where they last were. A message is gone at the next key."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        document = peer.documents.last_opened()
        self._place = (document.uri, document.changed_line) if document else None
        self._marked: str | None = None
        self._pending: dict[str, tuple[str, lsp.DiagnosticSeverity]] = {}

    def user_is_at(self, uri: str, line: int) -> None:
        moved = self._place is None or self._place[0] != uri
        self._place = uri, line
        if moved and self._pending:
            self._publish()

    def add(self, key: str, text: str) -> None:
        self._peer.connection.show(text)
        self._pending[key] = text, lsp.DiagnosticSeverity.Information
        self._publish()

    def ask(self, session: Session, prompt: items.Prompt) -> None:
        text = visible(f"Galley asks: {full_text(prompt)}")
        self._pending[prompt.question] = f"{text}\nAnswer with a code action.", lsp.DiagnosticSeverity.Warning
        self._publish()
        if self._peer.quirks.dialogs and prompt.options:
            self._peer.connection.spawn(self._dialog(session, prompt, text))
        else:
            message = f"Galley asks (answer with a code action): {gist(prompt, 200)}"
            self._peer.connection.show(message, lsp.MessageType.Warning)

    def dismiss(self, key: str) -> None:
        if self._pending.pop(key, None):
            self._publish()

    async def _dialog(self, session: Session, prompt: items.Prompt, text: str) -> None:
        options = {visible(option.label): option.value for option in prompt.options}
        params = lsp.ShowMessageRequestParams(
            type=lsp.MessageType.Warning,
            message=text,
            actions=[lsp.MessageActionItem(title) for title in options],
        )
        chosen = await self._peer.connection.try_request(lsp.WINDOW_SHOW_MESSAGE_REQUEST, params, None)
        # A dismissed dialog is no answer: the code actions remain.
        if chosen and chosen.get("title") in options and prompt in session.transcript.waiting:
            session.questions.answer(prompt.question, options[chosen["title"]])

    def _publish(self) -> None:
        uri, line = self._place if self._place and self._pending else (None, 0)
        if self._marked and self._marked != uri:
            self._send(self._marked, [])
        self._marked = uri
        if uri:
            at = lsp.Range(lsp.Position(line, 0), lsp.Position(line, 0))
            pending = self._pending.values()
            self._send(uri, [lsp.Diagnostic(at, text, level, source=SOURCE) for text, level in pending])

    def _send(self, uri: str, diagnostics: list[lsp.Diagnostic]) -> None:
        params = lsp.PublishDiagnosticsParams(uri=uri, diagnostics=diagnostics)
        self._peer.connection.notify(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


SHORT_SUMMARY = 70


class Notifications:
    def __init__(self, peer: Peer, project: Project, own: OwnDocuments) -> None:
        self.reminders = Reminders(peer)
        self.keystrokes = 0
        """The number of changes to buffers other than Galley's own."""
        self._connection = peer.connection
        self._documents = peer.documents
        self._project = project
        self._own = own
        self._changes = peer.documents.changes
        self._starts: dict[str, tuple[int, int]] = {}
        """By session: the keystrokes and the revision when its run began."""
        peer.documents.listeners.append(self._buffer_changed)

    def _buffer_changed(self, path: str) -> None:
        changed, self._changes = self._documents.changes != self._changes, self._documents.changes
        if own := self._own.at(path):
            own.buffer_changed()
            if not changed and own.opened:
                own.seen()
                self.reminders.dismiss(own.kind)
        elif document := self._documents.at(path):
            self.keystrokes += changed
            self.reminders.user_is_at(document.uri, document.changed_line)

    def announce(self, session: Session, item: items.AnyItem) -> None:
        match item:
            case items.Message(starts_run=True):
                self._starts[session.id] = self.keystrokes, session.files.revision
                self.reminders.dismiss("review")
                self.reminders.dismiss("transcript")
            case items.Prompt(waiting=False):
                self.reminders.dismiss(item.question)
            case items.Prompt():
                self.reminders.ask(session, item)
                if (item.kind == "review" or not fits_a_menu(item)) and self._may_take_focus(session):
                    self._connection.spawn(
                        self._own.all["review" if item.kind == "review" else "transcript"].show()
                    )
            case items.Note(topic="accept" | "discard"):
                self.reminders.dismiss("review")
            case items.Note(topic="notice", level="warning" | "error"):
                kind = lsp.MessageType.Error if item.level == "error" else lsp.MessageType.Warning
                self._connection.show(f"Galley: {item.text}", kind)
            case items.Ending() if session.runner.last_run and session.id in self._project.open_sessions:
                self._connection.spawn(self._run_finished(session, session.runner.last_run))

    def _may_take_focus(self, session: Session) -> bool:
        """True if the user has typed nothing since the run began, and has no unsent text in our documents."""
        keystrokes, _ = self._starts.get(session.id, (-1, 0))
        writing = any(document.opened and document.read().typed() for document in self._own.all.values())
        return session is self._project.current and self.keystrokes == keystrokes and not writing

    async def _run_finished(self, session: Session, event: RunFinished) -> None:
        files = (await self._project.require_client().review(session).proposal(shown=False)).files
        if event.outcome != "done":
            kind = lsp.MessageType.Error if event.outcome == "failed" else lsp.MessageType.Warning
            self._connection.show(
                f"Galley stopped. {event.reason}{' The draft is kept.' if files else ''}", kind
            )
        if session is not self._project.current:
            self._connection.show(f"Galley: the run of session {session.id} has ended.")
        elif event.outcome == "cancelled" or session.runner.running:
            return
        elif files and session.files.revision != self._starts.get(session.id, (0, 0))[1]:
            text = f"Galley: {count(len(files), 'file')} to review. Open it with a code action."
            await self._present(session, self._own.review, text)
        elif len(event.summary) > SHORT_SUMMARY:
            await self._present(
                session,
                self._own.transcript,
                "Galley has answered. Open the transcript with a code action.",
            )
        elif event.outcome == "done":
            self._connection.show(f"Galley: {one_line(event.summary) or 'done, with no changes.'}")

    async def _present(self, session: Session, document: OwnDocument, otherwise: str) -> None:
        if self._may_take_focus(session):
            await document.show()
        else:
            self.reminders.add(document.kind, otherwise)
