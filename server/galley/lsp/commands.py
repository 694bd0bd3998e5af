"""The commands of `workspace/executeCommand`, which docs/protocol.md describes. None waits for the model."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from lsprotocol import types as lsp
from msgspec.structs import asdict, replace

from galley.app.items import Choices, State, Update
from galley.app.report import Report
from galley.app.wire import to_wire
from galley.errors import GalleyError, UsageError, what_is_invalid
from galley.events import AnyEvent, Data, JobStatus
from galley.lsp.plain.document import DocumentKind
from galley.lsp.plain.interface import PlainInterface
from galley.lsp.project import Project
from galley.lsp.tasks import Answer, Run, task_from
from galley.proposal import Proposal, ProposedFile
from galley.settings import Effort, Mode
from galley.store.sessions import SessionSummary
from galley.text.notebook import as_cells

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[object]])


class Started(Data, kw_only=True):
    session: str


class FileVersions(Data, kw_only=True):
    """A file now and with all its hunks: None where there is no file, and empty if it is binary."""

    before: str | None
    after: str | None
    binary: bool


class PastEvents(Data, kw_only=True):
    session: str | None
    running: bool
    events: list[AnyEvent]


class LocatedFile(ProposedFile, kw_only=True):
    """A proposed file, with its paths as the client's URIs."""

    uri: str
    old_uri: str


class LocatedProposal(Proposal, kw_only=True):
    files: list[LocatedFile] = []  # type: ignore[assignment]


class Command(NamedTuple):
    handler: Callable[..., Awaitable[object]]
    argument: type[msgspec.Struct]
    result: Any
    shorthand: str
    """The key that a plain string stands for, if the command takes one in place of an object."""


COMMANDS: dict[str, Command] = {}


def _command(name: str, shorthand: str = "", argument: Any = None) -> Callable[[Handler], Handler]:
    """List a method in `COMMANDS`. Its parameters are the keys of the argument, unless `argument` gives them."""

    def register(handler: Handler) -> Handler:
        signature = inspect.signature(handler)
        fields = [
            (each.name, each.annotation, msgspec.NODEFAULT if each.default is each.empty else each.default)
            for each in list(signature.parameters.values())[1:]
        ]
        # An unknown key is an error: ignoring a misspelt `hunks` would apply them all.
        keys = argument or msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)
        COMMANDS[name] = Command(handler, keys, signature.return_annotation, shorthand)
        return handler

    return register


class Commands:
    def __init__(self, project: Project, plain: PlainInterface | None) -> None:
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
        return await command.handler(self, **asdict(given))

    @_command("galley.run", "task", Run)
    async def run(self, **keys: Any) -> Started:
        project, given = self._project, Run(**keys)
        if given.new and given.session:
            raise UsageError("Give galley.run either `session` or `new`, not both.")
        project.load(project.peer.documents.path_of(given.uri) if given.uri else None)
        client = project.client
        task, previous = task_from(given, project.peer.documents, client.app), client.current
        is_new = given.new or not (given.session or previous)
        session = project.session(client.new_session().id if is_new else given.session)
        try:
            client.run(session, task)
        except GalleyError:
            client.current = previous
            raise
        return Started(session=session.id)

    @_command("galley.cancel")
    async def cancel(self, session: str | None = None) -> None:
        self._project.session(session).runner.cancel()

    @_command("galley.answer", argument=Answer)
    async def answer(self, question: str, answer: str, session: str | None, **attached: Any) -> None:
        project = self._project
        task = task_from(Run(task=answer, **attached), project.peer.documents, project.client.app)
        project.client.answer(project.session(session), question, answer, task)

    @_command("galley.choose")
    async def choose(
        self,
        session: str | None = None,
        model: str | None = None,
        effort: Effort | Literal["default"] | None = None,
        mode: Mode | None = None,
    ) -> Choices:
        self._project.load()
        client = self._project.client
        found = self._project.session(session) if session else client.current
        given = {"model": model, "effort": effort, "mode": mode}
        if values := {key: value for key, value in given.items() if value is not None}:
            found = found or client.new_session()
            client.choose(found, values | {"effort": None} if effort == "default" else values)
        return client.choices(found)

    @_command("galley.compact")
    async def compact(self, session: str | None = None) -> None:
        self._project.load()
        self._project.session(session).runner.compact(self._project.client)

    @_command("galley.proposal")
    async def proposal(self, session: str | None = None, shown: bool = True) -> LocatedProposal:
        if not (session or self._project.current):
            return LocatedProposal(evidence="There is no session yet.")
        proposal, uri = await self._project.review(session).proposal(shown=shown), self._project.uri_of
        files = [LocatedFile(**asdict(f), uri=uri(f.path), old_uri=uri(f.old_path)) for f in proposal.files]
        return replace(LocatedProposal(**asdict(proposal)), files=files)

    @_command("galley.file")
    async def file(self, path: str, session: str | None = None, cells: bool = False) -> FileVersions:
        versions = self._project.review(session).versions(path)
        binary = any(file and not (file.is_text or file.is_link) for file in versions)
        before, after = (None if file is None else "" if binary else file.text for file in versions)
        if cells:
            before, after = (text and as_cells(path, text) for text in (before, after))
        return FileVersions(before=before, after=after, binary=binary)

    @_command("galley.edit")
    async def edit(
        self, path: str, text: str, base: str | None = None, session: str | None = None
    ) -> FileVersions:
        self._project.review(session).edit(path, text, base)
        return await self.file(path, session)

    @_command("galley.apply")
    async def apply(
        self,
        session: str | None = None,
        hunks: list[str] | None = None,
        revision: int | None = None,
        setup: bool = False,
    ) -> Report:
        return await self._project.review(session).apply(revision, hunks, setup=setup)

    @_command("galley.resolve")
    async def resolve(
        self, hunk: str, take: Literal["mine", "draft", "redo"], session: str | None = None
    ) -> None:
        if take == "redo":
            self._project.load()
        self._project.review(session).resolve(hunk, take)

    @_command("galley.discard")
    async def discard(
        self, session: str | None = None, hunks: list[str] | None = None, reason: str | None = None
    ) -> None:
        self._project.review(session).discard(hunks, reason or "")

    @_command("galley.undoDiscard")
    async def undo_discard(self, session: str | None = None) -> None:
        self._project.review(session).undo_discard()

    @_command("galley.check")
    async def check(self, session: str | None = None, hunks: list[str] | None = None) -> None:
        self._project.load()
        self._project.review(session).check(hunks)

    @_command("galley.revert")
    async def revert(self, session: str | None = None) -> Report:
        return await self._project.review(session).revert()

    @_command("galley.jobs")
    async def jobs(self, session: str | None = None) -> list[JobStatus]:
        return (
            [*self._project.session(session).jobs.statuses.values()]
            if session or self._project.current
            else []
        )

    @_command("galley.stopJob")
    async def stop_job(self, job: str, session: str | None = None) -> None:
        await self._project.session(session).jobs.stop(job)

    @_command("galley.paths")
    async def paths(self) -> list[str]:
        return await self._project.client.app.paths()

    @_command("galley.sessions")
    async def sessions(self) -> list[SessionSummary]:
        return await self._project.app.sessions() if self._project.app else []

    @_command("galley.history")
    async def history(self, session: str | None = None) -> PastEvents:
        if not (session or self._project.current):
            return PastEvents(session=None, running=False, events=[])
        found = self._project.session(session)
        return PastEvents(session=found.id, running=found.runner.running, events=found.journal.past())

    @_command("galley.transcript")
    async def transcript(self, session: str | None = None) -> Update:
        if not (session or self._project.current):
            return Update(session="", seq=0, state=State())
        return self._project.session(session).transcript.snapshot()

    @_command("galley.rewind")
    async def rewind(self, run: str, session: str | None = None) -> None:
        self._project.session(session).rewind(run)

    @_command("galley.newSession")
    async def new_session(self) -> None:
        """The session is made with its first task, so that no empty one is stored."""
        self._project.client.current = None

    @_command("galley.deleteSession")
    async def delete_session(self, session: str) -> None:
        await self._project.client.app.delete_session(session)

    @_command("galley.open", "document")
    async def open(self, document: DocumentKind = "review", session: str | None = None) -> None:
        self._require_plain().open(document, session)

    @_command("galley.send", "document")
    async def send(self, document: Literal["review", "transcript"] = "review") -> None:
        own = self._require_plain().documents[document]
        await self._execute(*own.typed_command())
        own.drop_notes()

    def _require_plain(self) -> PlainInterface:
        if self._plain is None:
            raise UsageError("This command is for clients that do not ask for events.")
        return self._plain
