"""What each `workspace/executeCommand` does. None of them waits for the model."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from galley.app.review import Report
from galley.app.wire import to_wire
from galley.errors import GalleyError, UsageError
from galley.lsp import arguments
from galley.lsp.documents import Documents
from galley.lsp.project import Project
from galley.lsp.tasks import task_from
from galley.proposal import Proposal
from galley.workspace.listing import list_files

MAX_PATHS = 50_000

Handler = Callable[[Any], Awaitable[object]]


class Commands:
    def __init__(self, project: Project, documents: Documents) -> None:
        self._project = project
        self._documents = documents
        self.handlers: dict[str, Handler] = {
            "galley.run": self.run,
            "galley.cancel": self.cancel,
            "galley.answer": self.answer,
            "galley.proposal": self.proposal,
            "galley.file": self.file,
            "galley.apply": self.apply,
            "galley.resolve": self.resolve,
            "galley.discard": self.discard,
            "galley.check": self.check,
            "galley.revert": self.revert,
            "galley.paths": self.paths,
            "galley.sessions": self.sessions,
            "galley.history": self.history,
            "galley.rewind": self.rewind,
            "galley.newSession": self.new_session,
            "galley.deleteSession": self.delete_session,
        }

    async def run(self, given: arguments.Run) -> object:
        project = self._project
        if given.new and given.session:
            raise UsageError("Give galley.run either `session` or `new`, not both.")
        project.load(self._documents.path_of(given.uri) if given.uri else None)
        app = project.require_app()
        task, previous = task_from(given, self._documents, app.workspace), app.current
        is_new = given.new or not (given.session or previous)
        session = project.new_session() if is_new else project.session(given.session)
        try:
            session.run(task)
        except GalleyError:
            app.current = previous
            raise
        return {"session": session.id}

    async def cancel(self, given: arguments.OfSession) -> None:
        self._project.session(given.session).cancel()

    async def answer(self, given: arguments.Answer) -> None:
        self._project.session(given.session).questions.answer(given.question, given.answer)

    async def proposal(self, given: arguments.Look) -> object:
        if not (given.session or self._project.current):
            return to_wire(Proposal(evidence="There is no session yet."))
        session = self._project.session(given.session)
        proposal = await session.review.proposal(shown=given.shown)
        wire, policy = to_wire(proposal), session.files.workspace.policy
        for file, sent in zip(proposal.files, wire["files"], strict=True):
            sent["uri"] = self._documents.uri_of_shown(policy.roots[0], file.path)
            sent["oldUri"] = self._documents.uri_of_shown(policy.roots[0], file.old_path)
        return wire

    async def file(self, given: arguments.OfFile) -> object:
        versions = self._project.session(given.session).review.versions(given.path)
        binary = any(file and not (file.is_text or file.is_link) for file in versions)
        before, after = (file and ("" if binary else file.text) for file in versions)
        return to_wire({"before": before, "after": after, "binary": binary})

    async def apply(self, given: arguments.Apply) -> Report:
        return await self._project.session(given.session).review.apply(given.revision, given.hunks)

    async def resolve(self, given: arguments.Resolve) -> None:
        if given.take == "redo":
            self._project.load()
        self._project.session(given.session).resolve(given.hunk, given.take)

    async def discard(self, given: arguments.Discard) -> None:
        self._project.session(given.session).review.discard(given.hunks, given.reason or "")

    async def check(self, given: arguments.Hunks) -> None:
        self._project.load()
        self._project.session(given.session).check(given.hunks)

    async def revert(self, given: arguments.OfSession) -> Report:
        return await self._project.session(given.session).review.revert()

    async def paths(self, _: arguments.Arguments) -> object:
        policy = self._project.require_app().workspace.policy
        paths = (await list_files(policy.roots)).paths[:MAX_PATHS]
        return await asyncio.to_thread(
            lambda: to_wire(sorted(policy.display(path) for path in paths if not policy.refusal(path)))
        )

    async def sessions(self, _: arguments.Arguments) -> object:
        return to_wire(await self._project.app.sessions()) if self._project.app else []

    async def history(self, given: arguments.OfSession) -> object:
        if not (given.session or self._project.current):
            return {"session": None, "running": False, "events": []}
        session = self._project.session(given.session)
        return {"session": session.id, "running": session.running, "events": to_wire(session.past_events())}

    async def rewind(self, given: arguments.Rewind) -> None:
        self._project.session(given.session).rewind(given.run)

    async def new_session(self, _: arguments.Arguments) -> None:
        """The session is made with its first task, so that no empty one is stored."""
        self._project.require_app().current = None

    async def delete_session(self, given: arguments.Delete) -> None:
        await self._project.require_app().delete_session(given.session)
