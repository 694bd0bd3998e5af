"""The commands of `workspace/executeCommand`. None of them waits for the model."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from lsprotocol import types as lsp
from msgspec.structs import asdict, replace

from galley.app.items import State, Update
from galley.app.review import Report
from galley.app.wire import to_wire
from galley.errors import GalleyError, UsageError, what_is_invalid
from galley.lsp import messages
from galley.lsp.documents import Documents
from galley.lsp.plain.interface import PlainInterface
from galley.lsp.project import Project
from galley.lsp.tasks import task_from
from galley.store.sessions import SessionSummary

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[object]])


class Command(NamedTuple):
    handler: Callable[["Commands", Any], Awaitable[object]]
    argument: type[messages.Arguments]
    result: Any
    shorthand: str
    """The key that a plain string stands for, if the command takes one in place of an object."""


COMMANDS: dict[str, Command] = {}


def _command(name: str, shorthand: str = "") -> Callable[[Handler], Handler]:
    """List a method in `COMMANDS`. Its annotations give the types of the argument and the result."""

    def register(handler: Handler) -> Handler:
        argument, result = get_type_hints(handler).values()
        COMMANDS[name] = Command(handler, argument, result, shorthand)
        return handler

    return register


class Commands:
    def __init__(self, documents: Documents, project: Project, plain: PlainInterface | None) -> None:
        self._documents = documents
        self._project = project
        self._plain = plain

    async def execute(self, params: lsp.ExecuteCommandParams) -> object:
        work = self._execute(params.command, *params.arguments or ())
        return to_wire(await (self._plain.perform(params, work) if self._plain else work))

    async def _execute(self, name: str, value: object = None, *more: object) -> object:
        if not (command := COMMANDS.get(name)):
            raise UsageError(f"There is no command {name!r}.")
        if more:
            raise UsageError(f"{name} takes one argument, not {len(more) + 1}. Put a task in quotes.")
        if isinstance(value, str) and command.shorthand:
            value = {command.shorthand: value}
        try:
            # Lua and Emacs Lisp write an empty object as an empty list, or as null.
            given = msgspec.convert({} if value in (None, []) else value, command.argument)
        except msgspec.ValidationError as error:
            raise UsageError(f"Fix the argument of {name}: {what_is_invalid(error)}.") from error
        return await command.handler(self, given)

    @_command("galley.run", "task")
    async def run(self, given: messages.Run) -> messages.Started:
        project = self._project
        if given.new and given.session:
            raise UsageError("Give galley.run either `session` or `new`, not both.")
        project.load(self._documents.path_of(given.uri) if given.uri else None)
        client = project.require_client()
        task, previous = task_from(given, self._documents, client.app), client.current
        is_new = given.new or not (given.session or previous)
        session = project.new_session() if is_new else project.session(given.session)
        try:
            client.run(session, task)
        except GalleyError:
            client.current = previous
            raise
        return messages.Started(session=session.id)

    @_command("galley.cancel")
    async def cancel(self, given: messages.OfSession) -> None:
        self._project.session(given.session).runner.cancel()

    @_command("galley.answer")
    async def answer(self, given: messages.Answer) -> None:
        self._project.session(given.session).questions.answer(given.question, given.answer)

    @_command("galley.proposal")
    async def proposal(self, given: messages.GetProposal) -> messages.LocatedProposal:
        if not (given.session or self._project.current):
            return messages.LocatedProposal(evidence="There is no session yet.")
        proposal = await self._project.review(given.session).proposal(shown=given.shown)
        root, uri = self._project.require_app().workspace.policy.roots[0], self._documents.uri_of_shown
        files = [
            messages.LocatedFile(**asdict(file), uri=uri(root, file.path), old_uri=uri(root, file.old_path))
            for file in proposal.files
        ]
        return replace(messages.LocatedProposal(**asdict(proposal)), files=files)

    @_command("galley.file")
    async def file(self, given: messages.OfFile) -> messages.FileVersions:
        versions = self._project.review(given.session).versions(given.path)
        binary = any(file and not (file.is_text or file.is_link) for file in versions)
        before, after = (None if file is None else "" if binary else file.text for file in versions)
        return messages.FileVersions(before=before, after=after, binary=binary)

    @_command("galley.apply")
    async def apply(self, given: messages.Apply) -> Report:
        return await self._project.review(given.session).apply(given.revision, given.hunks)

    @_command("galley.resolve")
    async def resolve(self, given: messages.Resolve) -> None:
        if given.take == "redo":
            self._project.load()
        self._project.review(given.session).resolve(given.hunk, given.take)

    @_command("galley.discard")
    async def discard(self, given: messages.Discard) -> None:
        self._project.review(given.session).discard(given.hunks, given.reason or "")

    @_command("galley.check")
    async def check(self, given: messages.Hunks) -> None:
        self._project.load()
        self._project.review(given.session).check(given.hunks)

    @_command("galley.revert")
    async def revert(self, given: messages.OfSession) -> Report:
        return await self._project.review(given.session).revert()

    @_command("galley.paths")
    async def paths(self, _: messages.Arguments) -> list[str]:
        return await self._project.require_app().paths()

    @_command("galley.sessions")
    async def sessions(self, _: messages.Arguments) -> list[SessionSummary]:
        return await self._project.app.sessions() if self._project.app else []

    @_command("galley.history")
    async def history(self, given: messages.OfSession) -> messages.PastEvents:
        if not (given.session or self._project.current):
            return messages.PastEvents()
        session = self._project.session(given.session)
        return messages.PastEvents(
            session=session.id, running=session.runner.running, events=session.journal.past()
        )

    @_command("galley.transcript")
    async def transcript(self, given: messages.OfSession) -> Update:
        if not (given.session or self._project.current):
            return Update(session="", seq=0, state=State())
        return self._project.session(given.session).transcript.snapshot()

    @_command("galley.rewind")
    async def rewind(self, given: messages.Rewind) -> None:
        self._project.session(given.session).rewind(given.run)

    @_command("galley.newSession")
    async def new_session(self, _: messages.Arguments) -> None:
        """The session is made with its first task, so that no empty one is stored."""
        self._project.require_client().current = None

    @_command("galley.deleteSession")
    async def delete_session(self, given: messages.DeleteSession) -> None:
        await self._project.require_app().delete_session(given.session)

    @_command("galley.open", "document")
    async def open(self, given: messages.Open) -> None:
        self._require_plain().open(given)

    @_command("galley.send", "document")
    async def send(self, given: messages.Send) -> None:
        with self._require_plain().sending(given.document) as typed:
            await (self.run(typed) if isinstance(typed, messages.Run) else self.answer(typed))

    def _require_plain(self) -> PlainInterface:
        if self._plain is None:
            raise UsageError("This command is for clients that do not ask for events.")
        return self._plain
