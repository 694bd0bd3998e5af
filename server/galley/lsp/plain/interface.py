"""The interface for editors that draw none of their own: code actions, lenses, progress and documents."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterator

from lsprotocol import types as lsp

from galley.app.items import Ending, Message, Update
from galley.app.review import Report
from galley.app.session import Session
from galley.errors import UsageError
from galley.lsp import messages
from galley.lsp.peer import Peer
from galley.lsp.plain.code_actions import action, task_actions
from galley.lsp.plain.document import OwnDocument
from galley.lsp.plain.documents import OwnDocuments
from galley.lsp.plain.notifications import Notifications
from galley.lsp.plain.progress import Progress
from galley.lsp.plain.questions import answers, fits_a_menu
from galley.lsp.plain.review import ReviewContent
from galley.lsp.plain.transcript import TranscriptContent, typed_text
from galley.lsp.project import Project, SettingsError

# How long an editor that is frozen during a command is kept waiting for the result.
FROZEN_SECONDS = 0.5


class PlainInterface:
    def __init__(self, peer: Peer, project: Project) -> None:
        self._peer = peer
        self._project = project
        self._progress = Progress(peer)
        self._own = OwnDocuments(peer, project)
        self._notifications = Notifications(peer, project, self._own)
        self._offered: tuple[OwnDocument | None, list[lsp.Command]] = None, []
        """The last code actions, and the document that they were asked for in."""
        peer.connection.on_request(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionParams, self._code_actions)
        peer.connection.on_request(lsp.TEXT_DOCUMENT_CODE_LENS, lsp.CodeLensParams, self._code_lenses)
        peer.connection.on_request(lsp.TEXT_DOCUMENT_DEFINITION, lsp.DefinitionParams, self._definition)

    def proposal_changed(self) -> None:
        self._own.review.refresh()

    def follow(self, session: Session, update: Update) -> None:
        self._own.transcript.refresh()
        if update.state:
            self._progress.state_changed(session)
        for item in update.items:
            self._notifications.announce(session, item)
            if isinstance(item, Message | Ending):
                self._own.review.refresh()
                self._own.sessions.refresh()

    async def perform(self, params: lsp.ExecuteCommandParams, work: Awaitable[object]) -> object:
        """Run a command, and tell the user how it went: these editors drop a command's result."""
        quirks, (document, offered) = self._peer.quirks, self._offered
        given = params.command, list(params.arguments or ())
        chosen = any((each.command, each.arguments) == given for each in offered)
        outcome = asyncio.ensure_future(work)
        left_running = False

        async def follow_up() -> None:
            await asyncio.wait([outcome])
            error = outcome.exception()
            if error is None:
                await self._after(params.command, outcome.result(), document if chosen else None)
            elif not isinstance(error, SettingsError) and (left_running or not quirks.shows_errors):
                raise error

        self._peer.connection.spawn(follow_up())
        await asyncio.wait([outcome], timeout=FROZEN_SECONDS if quirks.freezes_in_commands else None)
        left_running = not outcome.done()
        return None if left_running else outcome.result()

    def open(self, given: messages.Open) -> None:
        self._project.require_app()
        if given.session:
            self._project.session(given.session)
        self._notifications.reminders.dismiss(given.document)
        self._peer.connection.spawn(self._own.all[given.document].show())

    @contextlib.contextmanager
    def sending(self, kind: str) -> Iterator[messages.Run | messages.Answer]:
        """Give what the user typed in a document as a command's argument, and clear it if the command succeeds."""
        document = self._own.all[kind]
        content, reading = document.content, document.read()
        if not (isinstance(content, ReviewContent | TranscriptContent) and reading.typed()):
            raise UsageError(f"There is nothing to send. Type in the {kind} document first.")
        session = content.session.id if content.session else None
        if isinstance(content, ReviewContent):
            yield messages.Run(task=content.revision_task(reading), session=session, mode="edit")
        elif question := content.question_for(text := typed_text(reading)):
            yield messages.Answer(session=session, question=question.id, answer=text)
        else:
            yield messages.Run(task=text, session=session)
        document.drop_notes()

    def close(self) -> None:
        for document in self._own.all.values():
            document.close()

    async def _code_actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction] | list[lsp.Command]:
        documents, uri, line = self._peer.documents, params.text_document.uri, params.range.start.line
        own = self._own.at(documents.path_of(uri))
        self._notifications.reminders.user_is_at(uri, line)
        actions = await self._in_document(own, line) if own else []
        if not own and (document := documents.named(uri)) and self._project.covers(document.path):
            actions += task_actions(document, params)
        actions += self._everywhere(own)
        # An editor that fixes things on save asks for one kind, and runs whatever it gets.
        if only := params.context.only:
            actions = [each for each in actions if {each.kind, (each.kind or "").partition(".")[0]} & {*only}]
        actions = list({each.title: each for each in actions}.values())
        self._offered = own, [each.command for each in actions if each.command]
        return actions if self._peer.quirks.takes_action_literals else self._offered[1]

    async def _code_lenses(self, params: lsp.CodeLensParams) -> list[lsp.CodeLens]:
        review = self._review_at(params.text_document.uri)
        if review is None:
            return []
        review.seen()
        return review.lenses(self._own.review.read())

    async def _definition(self, params: lsp.DefinitionParams) -> lsp.Location | None:
        review = self._review_at(params.text_document.uri)
        if not (review and (source := review.source(self._own.review.read(), params.position.line))):
            return None
        root, at = self._project.require_app().workspace.policy.roots[0], lsp.Position(source[1], 0)
        return lsp.Location(self._peer.documents.uri_of_shown(root, source[0]), lsp.Range(at, at))

    def _review_at(self, uri: str) -> ReviewContent | None:
        document = self._own.at(self._peer.documents.path_of(uri))
        return document.content if document and isinstance(document.content, ReviewContent) else None

    async def _in_document(self, document: OwnDocument, line: int) -> list[lsp.CodeAction]:
        await document.settled()
        assert document.content, "A document has content before it has a path."
        document.seen()
        self._notifications.reminders.dismiss(document.kind)
        actions = document.content.actions(document.read(), line)
        if document.behind or not document.is_intact():
            why = "it is out of date" if document.behind else "some of its lines were changed"
            actions.insert(0, action(f"Refresh this document: {why}", "galley.open", document=document.kind))
        return actions

    def _everywhere(self, own: OwnDocument | None) -> list[lsp.CodeAction]:
        actions, current = [], self._project.current
        for session in self._project.open_sessions.values():
            read = own is self._own.transcript and session is current and not self._own.transcript.behind
            for prompt in () if read else session.transcript.waiting:
                if not fits_a_menu(prompt):
                    title = "Galley: read the question in the transcript"
                    actions.append(action(title, "galley.open", session=session.id, document="transcript"))
                actions += answers(session.id, prompt, in_transcript=False)
        entries = _session_entries(current, own.kind if own else "") if current else []
        if own is not self._own.sessions and (current or self._project.has_stored_sessions):
            entries.append(("list the sessions", "galley.open", "sessions"))
        source = lsp.CodeActionKind.Source
        return actions + [
            action(f"Galley: {title}", command, source, document=kind) for title, command, kind in entries
        ]

    async def _after(self, command: str, result: object, origin: OwnDocument | None) -> None:
        keystrokes, session = self._notifications.keystrokes, self._project.current
        if isinstance(result, Report):
            kind = lsp.MessageType.Warning if result.pending else lsp.MessageType.Info
            self._peer.connection.show(result.message, kind)
        elif command == "galley.check" and session and not session.runner.running:
            await session.runner.wait()
            if not session.runner.running:
                evidence = (
                    await self._project.require_client().review(session).proposal(shown=False)
                ).evidence
                self._peer.connection.show(f"Galley: {evidence}")
        await self._own.refresh_now()
        # This editor's documents are replaced, never edited, which is only right while the user is in them.
        replaced = self._peer.quirks.needs_documents_replaced and command != "galley.open"
        if origin and replaced and keystrokes == self._notifications.keystrokes:
            await origin.show()


def _session_entries(session: Session, inside: str) -> list[tuple[str, str, str | None]]:
    """The actions on a session, as title, command and document. They read no file, so they are quick."""
    entries: list[tuple[str, str, str | None]] = []
    if session.files.committed.changes and inside != "review":
        entries.append(("open the review", "galley.open", "review"))
    if session.runner.running:
        entries.append(("cancel the run", "galley.cancel", None))
    if inside != "transcript":
        entries.append(("open the transcript", "galley.open", "transcript"))
    if session.applier.applied and inside != "review":
        entries.append(("revert the last apply", "galley.revert", None))
    return [*entries, ("start a new session", "galley.newSession", None)]
