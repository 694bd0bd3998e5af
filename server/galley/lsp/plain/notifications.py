"""What the user is shown, unasked, when a run asks a question or ends.

A message is gone at the next key. So whatever waits for the user also gets a reminder: a diagnostic on the line
where they last were. A document takes the focus only if they have not typed since the run began.
"""

from collections.abc import Mapping

from lsprotocol import types as lsp

from galley.app import items
from galley.app.session import Session
from galley.events import RunFinished
from galley.lsp.focus import Place
from galley.lsp.plain.code_actions import (
    MAX_QUOTED,
    SOURCE,
    compact_text,
    fits_a_menu,
    full_text,
    gist,
    whole_lines,
)
from galley.lsp.plain.diagnostics import Diagnostics
from galley.lsp.plain.document import DocumentKind, OwnDocument, document_at
from galley.lsp.project import Project
from galley.text.display import one_line, visible
from galley.text.format import count

SHORT_SUMMARY = 70


class Notifications:
    def __init__(
        self, project: Project, own: Mapping[DocumentKind, OwnDocument], diagnostics: Diagnostics
    ) -> None:
        self.keystrokes = 0
        """The number of changes to buffers other than Galley's own."""
        self._connection = project.peer.connection
        self._documents = project.peer.documents
        self._project = project
        self._own = own
        self._diagnostics = diagnostics
        self._changes = 0
        self._starts: dict[str, tuple[int, int]] = {}
        """By session: the keystrokes and the revision when its run began."""
        self._uri, self._line = "", 0
        self._reminders: dict[str, tuple[str, lsp.DiagnosticSeverity]] = {}
        """By a question's id, or by the kind of the document that the user should open."""
        self._documents.listeners.append(self._buffer_changed)
        project.focus.listeners.append(self._focus_moved)

    def bring_reminders(self, uri: str, line: int) -> None:
        """Show them on this line, where the user is about to choose a code action."""
        self._uri, self._line = uri, line
        self._publish()

    def dismiss(self, *keys: str) -> None:
        if [key for key in keys if self._reminders.pop(key, None)]:
            self._publish()

    def announce(self, session: Session, item: items.AnyItem) -> None:
        match item:
            case items.Message(starts_run=True):
                self._starts[session.id] = self.keystrokes, session.files.revision
                self.dismiss("review", "transcript")
            case items.Prompt(waiting=False):
                self.dismiss(item.question)
            case items.Prompt():
                self._connection.spawn(self._ask(session, item))
            case items.Note(topic="accept" | "discard"):
                self.dismiss("review")
            case items.Note(topic="job" | "preview"):
                self._connection.show(f"Galley: {item.text}")
            case items.Note(topic="notice", level="warning" | "error"):
                kind = lsp.MessageType.Error if item.level == "error" else lsp.MessageType.Warning
                self._connection.show(f"Galley: {item.text}", kind)
            case items.Ending() if session.runner.last_run and session.id in self._project.open_sessions:
                self._connection.spawn(self._run_finished(session, session.runner.last_run))

    async def _ask(self, session: Session, prompt: items.Prompt) -> None:
        if prompt not in session.transcript.waiting:
            return
        text = visible(f"Galley asks: {full_text(prompt)}")
        fits = fits_a_menu(prompt, self._project.peer.quirks)
        short = visible(compact_text(prompt)) if len(full_text(prompt)) <= MAX_QUOTED else gist(prompt, 200)
        how = "Answer with a code action." if fits else "Answer in the transcript."
        self._remind(prompt.question, f"Galley asks: {short}\n{how}", lsp.DiagnosticSeverity.Warning)
        if (prompt.offers_review or not fits) and self._may_take_focus(session):
            self._connection.spawn(self._own["review" if prompt.offers_review else "transcript"].show())
        if not (self._project.peer.quirks.dialogs and prompt.options):
            message = f"Galley asks (answer with a code action): {gist(prompt, MAX_QUOTED)}"
            self._connection.show(message, lsp.MessageType.Warning)
            return
        options = {visible(option.label): option.value for option in prompt.options}
        params = lsp.ShowMessageRequestParams(
            lsp.MessageType.Warning, text, [*map(lsp.MessageActionItem, options)]
        )
        chosen = await self._connection.try_request(lsp.WINDOW_SHOW_MESSAGE_REQUEST, params, None)
        # A dismissed dialog is no answer: the code actions remain.
        if chosen and chosen.get("title") in options and prompt in session.transcript.waiting:
            session.questions.answer(prompt.question, options[chosen["title"]])

    async def _run_finished(self, session: Session, run: RunFinished) -> None:
        files = (await self._project.client.review(session).proposal(shown=False)).files
        if run.outcome != "done":
            kind = lsp.MessageType.Error if run.outcome == "failed" else lsp.MessageType.Warning
            self._connection.show(f"Galley stopped. {run.reason}{' The draft is kept.' * bool(files)}", kind)
        if session is not self._project.current:
            self._connection.show(f"Galley: the run of session {session.id} has ended.")
        elif run.outcome == "cancelled" or session.runner.running:
            return
        elif files and session.files.revision != self._starts.get(session.id, (0, 0))[1]:
            await self._present(session, "review", f"Galley: {count(len(files), 'file')} to review. Open it")
        elif len(run.summary) > SHORT_SUMMARY:
            await self._present(session, "transcript", "Galley has answered. Open the transcript")
        elif run.outcome == "done":
            self._connection.show(f"Galley: {one_line(run.summary) or 'done, with no changes.'}")

    async def _present(self, session: Session, kind: DocumentKind, otherwise: str) -> None:
        def remind() -> None:
            self._connection.show(text := f"{otherwise} with a code action.")
            self._remind(kind, text, lsp.DiagnosticSeverity.Information)

        if self._may_take_focus(session):
            await self._own[kind].show(remind)
        else:
            remind()

    def _may_take_focus(self, session: Session) -> bool:
        keystrokes, _ = self._starts.get(session.id, (-1, 0))
        writing = any(document.opened and document.read().has_unsent for document in self._own.values())
        return session is self._project.current and self.keystrokes == keystrokes and not writing

    def _buffer_changed(self, path: str) -> None:
        changed, self._changes = self._documents.changes != self._changes, self._documents.changes
        if own := document_at(self._own, path):
            own.buffer_changed()
            if not changed and own.opened:
                own.seen()
                self.dismiss(own.kind)
        elif self._documents.at(path):
            self.keystrokes += changed

    def _focus_moved(self, place: Place) -> None:
        """The reminders follow into another file. Within one they stay, so that the text does not jump about."""
        if document_at(self._own, self._documents.path_of(place.uri)):
            return
        left, self._uri, self._line = self._uri, place.uri, place.range.start.line if place.range else 0
        if left != place.uri:
            self._publish()

    def _remind(self, key: str, text: str, level: lsp.DiagnosticSeverity) -> None:
        self._reminders[key] = text, level
        self._publish()

    def _publish(self) -> None:
        """Put the reminders on the line where the user is."""
        at = whole_lines(self._line, self._line)
        reminders = [
            lsp.Diagnostic(at, text, level, source=SOURCE) for text, level in self._reminders.values()
        ]
        self._diagnostics.replace("reminders", {self._uri: reminders} if self._uri else {})
