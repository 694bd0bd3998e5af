"""The commands and code actions of an editor with no interface of its own."""

import asyncio
from collections.abc import Awaitable

from lsprotocol import types as lsp

from galley.app.review import Report
from galley.app.session import Session
from galley.errors import UsageError
from galley.lsp import arguments
from galley.lsp.client import Client
from galley.lsp.code_actions import action, offers
from galley.lsp.commands import Commands, Handler
from galley.lsp.plain.document import OwnDocument
from galley.lsp.plain.documents import Shelf
from galley.lsp.plain.notifications import Announcer
from galley.lsp.plain.questions import answers, fits_a_title
from galley.lsp.plain.review import ReviewContent
from galley.lsp.plain.transcript import TranscriptContent, typed_text
from galley.lsp.project import Project, SettingsError

# How long an editor that is frozen during a command is kept waiting for the result.
FROZEN_SECONDS = 0.5


class Interface:
    def __init__(self, client: Client, project: Project, commands: Commands) -> None:
        self.handlers: dict[str, Handler] = {"galley.open": self._open, "galley.send": self._send}
        self._client = client
        self._project = project
        self._commands = commands
        self._shelf = Shelf(client, project)
        self._announcer = Announcer(client, project, self._shelf)
        self._offered: tuple[OwnDocument | None, list[lsp.Command]] = None, []
        """The last code actions, and the document that they were asked for in."""

    async def perform(self, params: lsp.ExecuteCommandParams, work: Awaitable[object]) -> object:
        """Run a command, and tell the user how it went: these editors drop a command's result."""
        quirks, (document, offered) = self._client.quirks, self._offered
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

        self._client.connection.spawn(follow_up())
        await asyncio.wait([outcome], timeout=FROZEN_SECONDS if quirks.freezes_in_commands else None)
        left_running = not outcome.done()
        return None if left_running else outcome.result()

    async def code_actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        documents, uri, line = self._client.documents, params.text_document.uri, params.range.start.line
        own = self._shelf.at(documents.path_of(uri))
        self._announcer.attention.user_is_at(uri, line)
        actions = await self._in_document(own, line) if own else []
        if not own and (document := documents.named(uri)) and self._project.covers(document.path):
            actions += offers(document, params)
        actions += self._everywhere(own)
        self._offered = own, [each.command for each in actions if each.command]
        return actions

    def code_lenses(self, uri: str) -> list[lsp.CodeLens]:
        review = self._review_at(uri)
        if review is None:
            return []
        review.seen()
        return review.lenses(self._shelf.review.read())

    def definition(self, uri: str, line: int) -> lsp.Location | None:
        review = self._review_at(uri)
        source = review.source(self._shelf.review.read(), line) if review else None
        if not (review and source):
            return None
        root, at = review.session.files.workspace.policy.roots[0], lsp.Position(source[1], 0)
        return lsp.Location(self._client.documents.uri_of_shown(root, source[0]), lsp.Range(at, at))

    def close(self) -> None:
        for document in self._shelf.all.values():
            document.close()

    def _review_at(self, uri: str) -> ReviewContent | None:
        document = self._shelf.at(self._client.documents.path_of(uri))
        return document.content if document and isinstance(document.content, ReviewContent) else None

    async def _in_document(self, document: OwnDocument, line: int) -> list[lsp.CodeAction]:
        await document.settled()
        assert document.content, "A document has content before it has a path."
        document.content.seen()
        self._announcer.attention.settle(document.kind)
        actions = document.content.actions(document.read(), line)
        if document.behind or not document.is_intact():
            why = "it is out of date" if document.behind else "some of its lines were changed"
            actions.insert(0, action(f"Refresh this document: {why}", "galley.open", document=document.kind))
        return actions

    def _everywhere(self, own: OwnDocument | None) -> list[lsp.CodeAction]:
        actions, current = [], self._project.current
        for session in self._project.open_sessions.values():
            read = own is self._shelf.transcript and session is current and not self._shelf.transcript.behind
            for question in () if read else session.questions.waiting:
                if not (question.options and fits_a_title(question)):
                    title = "Galley: read the question in the transcript"
                    actions.append(action(title, "galley.open", session=session.id, document="transcript"))
                actions += answers(question, read=False)
        entries = _session_entries(current, own.kind if own else "") if current else []
        if own is not self._shelf.sessions and (current or self._project.has_stored_sessions):
            entries.append(("list the sessions", "galley.open", "sessions"))
        source = lsp.CodeActionKind.Source
        return actions + [
            action(f"Galley: {title}", command, source, document=kind) for title, command, kind in entries
        ]

    async def _open(self, given: arguments.Open) -> None:
        self._project.require_app()
        if given.session:
            self._project.session(given.session)
        self._announcer.attention.settle(given.document)
        self._client.connection.spawn(self._shelf.all[given.document].show())

    async def _send(self, given: arguments.Send) -> None:
        document = self._shelf.all[given.document]
        content, reading = document.content, document.read()
        if not (isinstance(content, ReviewContent | TranscriptContent) and reading.typed()):
            raise UsageError(f"There is nothing to send. Type in the {given.document} document first.")
        session = content.session.id if content.session else None
        text = content.revision_task(reading) if isinstance(content, ReviewContent) else typed_text(reading)
        if isinstance(content, ReviewContent):
            await self._commands.run(arguments.Run(task=text, session=session, mode="edit"))
        elif question := content.question_for(text):
            await self._commands.answer(arguments.Answer(session=session, question=question.id, answer=text))
        else:
            await self._commands.run(arguments.Run(task=text, session=session))
        document.drop_notes()

    async def _after(self, command: str, result: object, origin: OwnDocument | None) -> None:
        keystrokes, session = self._announcer.keystrokes, self._project.current
        if isinstance(result, Report):
            kind = lsp.MessageType.Warning if result.pending else lsp.MessageType.Info
            self._client.connection.show(result.message, kind)
        elif command == "galley.check" and session and not session.running:
            await session.wait()
            if not session.running:
                evidence = (await session.review.proposal(shown=False)).evidence
                self._client.connection.show(f"Galley: {evidence}")
        await self._shelf.refresh_now()
        # This editor's documents are replaced, never edited, which is only right while the user is in them.
        replaced = self._client.quirks.nags_about_documents and command != "galley.open"
        if origin and replaced and keystrokes == self._announcer.keystrokes:
            await origin.show()


def _session_entries(session: Session, inside: str) -> list[tuple[str, str, str | None]]:
    """Titles, commands and the documents that they open. These only look at what is in memory."""
    entries: list[tuple[str, str, str | None]] = []
    if session.files.committed.changes and inside != "review":
        entries.append(("open the review", "galley.open", "review"))
    if session.running:
        entries.append(("cancel the run", "galley.cancel", None))
    if inside != "transcript":
        entries.append(("open the transcript", "galley.open", "transcript"))
    if session.review.can_revert and inside != "review":
        entries.append(("revert the last apply", "galley.revert", None))
    return [*entries, ("start a new session", "galley.newSession", None)]
