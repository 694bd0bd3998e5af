"""The interface for editors that draw none of their own: code actions, lenses, progress and documents."""

import asyncio
from collections.abc import Awaitable, Iterator
from functools import partial
from typing import get_args

from lsprotocol import types as lsp

from galley.app.items import Ending, Message, Update
from galley.app.report import Report
from galley.app.session import Session
from galley.lsp.focus import Place
from galley.lsp.plain.code_actions import action, answers, fits_a_menu, line_start, task_actions
from galley.lsp.plain.diagnostics import Diagnostics
from galley.lsp.plain.document import DocumentKind, OwnDocument, document_at
from galley.lsp.plain.hints import Hints
from galley.lsp.plain.notifications import Notifications
from galley.lsp.plain.progress import Progress
from galley.lsp.plain.review import ReviewContent
from galley.lsp.project import Project, SettingsError
from galley.text.display import one_line

# How long an editor that is frozen during a command is kept waiting for the result.
FROZEN_SECONDS = 0.5
# Helix gives up on a request after 20 s, and a set-up can take longer.
ANSWER_SECONDS = 15
_CONFIRMATIONS = {
    ("galley.edit", None): "your edit is in the draft.",
    ("galley.discard", None): "discarded. A code action brings it back.",
    ("galley.resolve", "mine"): "your text stays, and the hunk is discarded.",
    ("galley.resolve", "draft"): "the hunk will replace your text when you apply it.",
}


class PlainInterface:
    def __init__(self, project: Project) -> None:
        self.documents = {kind: OwnDocument(kind, project) for kind in get_args(DocumentKind)}
        self._peer = peer = project.peer
        self._project = project
        self._progress = Progress(peer)
        diagnostics = Diagnostics(peer.connection)
        self._notifications = Notifications(project, self.documents, diagnostics)
        self._hints = Hints(project, diagnostics)
        self._offered: tuple[OwnDocument | None, list[lsp.Command]] = None, []
        """The last code actions, and the document that they were asked for in."""
        peer.connection.on_request(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionParams, self._code_actions)
        peer.connection.on_request(lsp.TEXT_DOCUMENT_CODE_LENS, lsp.CodeLensParams, self._code_lenses)
        peer.connection.on_request(lsp.TEXT_DOCUMENT_DEFINITION, lsp.DefinitionParams, self._definition)

    def follow(self, session: Session, update: Update) -> None:
        self.documents["transcript"].refresh()
        if update.state:
            self._progress.state_changed(session)
        for item in update.items:
            self._notifications.announce(session, item)
            if isinstance(item, Message | Ending):
                self.documents["review"].refresh()
                self.documents["sessions"].refresh()

    def proposal_changed(self) -> None:
        self.documents["review"].refresh()
        self._hints.refresh()

    async def perform(self, params: lsp.ExecuteCommandParams, work: Awaitable[object]) -> object:
        """Run a command, and tell the user how it went: these editors drop a command's result."""
        quirks, (document, offered) = self._peer.quirks, self._offered
        given = params.command, list(params.arguments or ())
        chosen = any((each.command, each.arguments) == given for each in offered)
        session = self._project.current
        under_way = session.id if session and session.runner.running else None
        outcome = asyncio.ensure_future(work)
        left_running = False

        async def follow_up() -> None:
            await asyncio.wait([outcome])
            error = outcome.exception()
            if error is None:
                if params.command == "galley.run" and getattr(outcome.result(), "session", "") == under_way:
                    self._peer.connection.show("Galley has your message, and takes it up next.")
                await self._after(params, outcome.result(), document if chosen else None)
            elif not isinstance(error, SettingsError) and (left_running or not quirks.shows_errors):
                raise error

        self._peer.connection.spawn(follow_up())
        await asyncio.wait(
            [outcome], timeout=FROZEN_SECONDS if quirks.freezes_in_commands else ANSWER_SECONDS
        )
        left_running = not outcome.done()
        return None if left_running else outcome.result()

    def open(self, kind: DocumentKind, session: str | None) -> None:
        if session or self._project.client.current:
            self._project.session(session)
        self._notifications.dismiss(kind)
        self._peer.connection.spawn(self.documents[kind].show())

    def close(self) -> None:
        self._hints.close()
        for document in self.documents.values():
            document.close()

    async def _code_actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction] | list[lsp.Command]:
        documents, uri, line = self._peer.documents, params.text_document.uri, params.range.start.line
        own = self._own(uri)
        if not (own and own.kind == "transcript"):
            self._notifications.bring_reminders(uri, line)
        actions = []
        if own:
            actions += [*await own.actions(line), *self._questions(own)]
            self._notifications.dismiss(own.kind)
        else:
            actions += self._questions(None)
            if (document := documents.named(uri)) and self._project.covers(document.path):
                self._project.focus.move(Place(uri, params.range))
                # Emacs sorts its menu, so new tasks would bury the answers that a run is waiting for.
                tasks = [] if actions else task_actions(document, params)
                actions += [*self._hints.actions(document, line), *tasks]
        actions += self._menu(own.kind if own else "", is_in_use=bool(own or actions))
        # An editor that fixes things on save asks for one kind, and runs whatever it gets.
        if only := params.context.only:
            actions = [each for each in actions if {each.kind, (each.kind or "").partition(".")[0]} & {*only}]
        actions = list({each.title: each for each in actions}.values())
        self._offered = own, [each.command for each in actions if each.command]
        return actions if self._peer.quirks.takes_action_literals else self._offered[1]

    async def _code_lenses(self, params: lsp.CodeLensParams) -> list[lsp.CodeLens]:
        document = self._own(params.text_document.uri)
        if not (document and isinstance(document.content, ReviewContent)):
            return []
        document.seen()
        return document.content.lenses(document.read())

    async def _definition(self, params: lsp.DefinitionParams) -> lsp.Location | None:
        document = self._own(params.text_document.uri)
        if not (document and isinstance(document.content, ReviewContent)):
            return None
        source = document.content.source(document.read(), params.position.line)
        return source and lsp.Location(self._project.uri_of(source[0]), line_start(source[1]))

    def _own(self, uri: str) -> OwnDocument | None:
        return document_at(self.documents, self._peer.documents.path_of(uri))

    def _questions(self, own: OwnDocument | None) -> Iterator[lsp.CodeAction]:
        """The answers to one question, so that it is clear which they belong to. The current session's goes first."""
        current = self._project.current
        waiting = [each for each in self._project.open_sessions.values() if each.transcript.waiting]
        session = current if current in waiting else next(iter(waiting), None)
        # An up-to-date transcript offers its own session's answers.
        if session and not (session is current and own and own.kind == "transcript" and not own.behind):
            prompt = session.transcript.waiting[0]
            if not (fits := fits_a_menu(prompt, self._peer.quirks)):
                title = "Galley: read the question in the transcript"
                yield action(title, "galley.open", session=session.id, document="transcript")
            yield from answers(session.id, prompt, fits=fits)

    def _menu(self, inside: str, *, is_in_use: bool) -> Iterator[lsp.CodeAction]:
        """The actions that are offered everywhere. They read no file, so they are quick.

        A project with no session has them only where Galley `is_in_use`, so that not every line has an action.
        """
        entry, session = partial(action, kind=lsp.CodeActionKind.Source), self._project.current
        if session and session.files.committed.changes and inside != "review":
            yield entry("Galley: open the review", "galley.open", document="review")
        if session and session.runner.running:
            yield entry("Galley: cancel the run", "galley.cancel")
        for each in self._project.open_sessions.values():
            for job in each.transcript.state.jobs:
                title = (
                    f"Galley: stop job {job.id}: {' at '.join([one_line(job.command, 50), *job.urls[:1]])}"
                )
                yield entry(title, "galley.stopJob", session=each.id, job=job.id)
        if session and inside != "transcript":
            yield entry("Galley: open the transcript", "galley.open", document="transcript")
        if session and session.applier.applied and inside != "review":
            yield entry("Galley: revert the last apply", "galley.revert")
        if session and session.discards.stack and inside != "review":
            yield entry("Galley: bring back the last discard", "galley.undoDiscard")
        if session:
            yield entry("Galley: start a new session", "galley.newSession")
        is_in_use = is_in_use or bool(self._project.open_sessions) or self._project.has_stored_sessions
        if is_in_use and inside != "sessions":
            yield entry(
                "Galley: list the sessions, or choose the model or mode", "galley.open", document="sessions"
            )

    async def _after(
        self, params: lsp.ExecuteCommandParams, result: object, origin: OwnDocument | None
    ) -> None:
        command, keystrokes, session = params.command, self._notifications.keystrokes, self._project.current
        take = next((each.get("take") for each in params.arguments or () if isinstance(each, dict)), None)
        if isinstance(result, Report):
            kind = lsp.MessageType.Warning if result.warning else lsp.MessageType.Info
            self._peer.connection.show(result.message, kind)
        elif words := _CONFIRMATIONS.get((command, take)):
            self._peer.connection.show(f"Galley: {words}")
        elif command == "galley.check" and session and not session.runner.running:
            review = self._project.client.review(session)
            await session.runner.wait()
            if not session.runner.running:
                self._peer.connection.show(f"Galley: {(await review.proposal(shown=False)).evidence}")
        await self._hints.refresh_now()
        for document in self.documents.values():
            await document.refresh_now()
        # This editor's documents are replaced, never edited, which is only right while the user is in them.
        replaced = self._peer.quirks.needs_documents_replaced and command != "galley.open"
        if origin and replaced and keystrokes == self._notifications.keystrokes:
            await origin.show()
