"""All that a terminal can ask of the application, as async calls on plain data.

The terminal has a `Service` of its own, or calls the one in an editor's server through `link.py`. Importing
this module does not load the application, so that a terminal that joins an editor starts quickly.
"""

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Protocol

from galley.app.items import Choices, Message, Prompt, Update
from galley.app.report import Report
from galley.app.wire import to_wire
from galley.errors import GalleyError, UsageError
from galley.events import Data, Event, ProposalChanged, RunFinished
from galley.proposal import Gate, Proposal
from galley.task import Task

if TYPE_CHECKING:
    from galley.app.client import Client
    from galley.app.review import Review
    from galley.app.session import Session


class Opening(Data, kw_only=True):
    """Which session a terminal starts on, and what it does first."""

    session: str | None = None
    resume: bool = False
    """Without `session`: take the latest one in place of a new one."""
    rewind: str | None = None
    task: str | None = None
    attach: list[str] = []
    """Absolute paths."""
    chosen: dict[str, Any] = {}
    """The flags that the session keeps."""
    events: bool = False
    """Whether the listener wants the raw events too."""
    follow: bool = False
    """Whether to go along, while idle, to a session in which another client starts a run."""


class Opened(Data, kw_only=True):
    """The session that the terminal is on from now, and what is wrong with its settings."""

    transcript: Update
    warnings: list[str] = []


class Attention(Data, kw_only=True):
    """Whether there is work to wait for, and the question that holds it up."""

    busy: bool
    running: bool
    prompt: Prompt | None


class Status(Data, kw_only=True):
    session: str
    choices: Choices
    has_checks: bool
    last_run: RunFinished | None
    hunks: int
    editor: str
    """The name of the editor whose server this is, if any."""


class Listener(Protocol):
    """What the terminal hears of its session."""

    def opened(self, opened: Opened) -> None: ...

    def update(self, update: Update) -> None: ...

    def event(self, event: dict[str, Any]) -> None: ...

    def proposal_changed(self) -> None: ...


@dataclasses.dataclass
class Host:
    """Where a service runs: in the terminal's own process, or in an editor's server."""

    reload: Callable[[], None]
    """Reads the client's settings again."""
    prepare: Callable[["Session", Task], Task] = lambda _, task: task
    """Called with each task. An editor adds its active file and selection."""
    editor: str = ""


class Service:
    def __init__(self, client: "Client", listener: Listener, host: Host) -> None:
        self._client = client
        self._listener = listener
        self._host = host
        self._opening = Opening()
        client.subscribe(self._event)
        client.follow(self._update)

    async def open(self, opening: Opening) -> None:
        from galley.app.attachments import attaching

        client, self._opening = self._client, opening
        task = None if opening.task is None else attaching(Task(opening.task), opening.attach, client.app)
        running = [each for each in client.app.open_sessions.values() if each.runner.running]
        if opening.session is not None:
            session = client.session(opening.session)
        elif opening.resume or opening.rewind is not None:
            session = client.latest_session()
        else:
            session = client.session(running[-1].id) if opening.follow and running else client.new_session()
        if opening.rewind is not None:
            runs = [run for run in session.runner.history.run_starts if run.startswith(opening.rewind)]
            if len(runs) != 1 or not opening.rewind:
                raise UsageError(
                    f"{opening.rewind!r} names no single run. `galley sessions {session.id}` lists them."
                )
            session.rewind(runs[0])
        if opening.chosen:
            client.choose(session, opening.chosen)
        self._listener.opened(
            Opened(transcript=session.transcript.snapshot(), warnings=[*client.configuration.warnings])
        )
        if task:
            client.run(session, self._host.prepare(session, task))

    async def warm_up(self) -> bool:
        """Get ready for a task that comes later. False if there is no key to ask the model with."""
        app = self._client.app
        app.watcher.start()
        return await self._client.model.has_credentials()

    async def lost(self) -> None:
        """Never returns. Through a link, it raises when the editor has gone."""
        await asyncio.Future()

    async def status(self) -> Status:
        session, hunks = self._session, 0
        with contextlib.suppress(GalleyError):
            hunks = len(await asyncio.to_thread(self._review.hunks, None))
        return Status(
            session=session.id,
            choices=self._client.choices(session),
            has_checks=bool(self._review.checks),
            last_run=session.runner.last_run,
            hunks=hunks,
            editor=self._host.editor,
        )

    async def attention(self, unlike: Attention | None = None) -> Attention:
        """Given an earlier result, this first waits until the question has changed or the work has ended."""
        session = self._session
        if unlike:
            await session.next_question(unlike.prompt)
        return Attention(busy=session.runner.busy, running=session.runner.running, prompt=session.question)

    async def wait(self) -> None:
        await self._session.runner.wait()

    async def send(self, task: Task) -> None:
        """Start a run, or steer the one under way."""
        self._host.reload()
        self._client.run(self._session, self._host.prepare(self._session, task))

    async def answer(self, question: str, answer: str) -> None:
        self._client.answer(self._session, question, answer)

    async def stop(self) -> None:
        await self._session.stop()

    async def commands(self) -> dict[str, str]:
        """The help for each word that can follow `/`."""
        from galley.app.commands import described

        return described(self._client.app)

    async def command(self, line: str) -> str | None:
        """Carry out a `/command`, and return what it says. None if the line is a task."""
        from galley.app.commands import perform

        self._host.reload()
        before = self._session
        said = await perform(self._review, line)
        if self._session is not before:
            self._listener.opened(Opened(transcript=self._session.transcript.snapshot()))
        return said

    async def paths(self) -> list[str]:
        return await self._client.app.paths()

    async def proposal(self, shown: bool = True) -> Proposal:
        return await self._review.proposal(shown=shown)

    async def gate(self, applies: bool = False) -> Gate:
        """A caller that `applies` also runs the set-up, if commands on the host are approved in advance."""
        return await self._review.gate(setup=applies and "host" in self._review.client.allowed)

    async def patch(self, hunks: list[str]) -> bytes:
        return self._review.patch(hunks)

    async def check(self, hunks: list[str] | None) -> None:
        self._review.check(hunks)

    async def apply(self, revision: int, hunks: list[str] | None, setup: bool = False) -> Report:
        return await self._review.apply(revision, hunks, setup=setup)

    async def revert(self) -> Report:
        return await self._review.revert()

    async def discard(self, hunks: list[str], reason: str) -> None:
        self._review.discard(hunks, reason)

    async def proposed_text(self, path: str) -> str:
        file = self._review.versions(path)[1]
        if not (file and file.is_text):
            raise GalleyError(f"{path} has no text to edit.")
        return file.text

    async def edit(self, path: str, text: str, base: str) -> None:
        self._review.edit(path, text, base)

    async def resolve(self, hunk: str, take: Literal["mine", "draft", "redo"]) -> None:
        self._review.resolve(hunk, take)

    async def close(self) -> None:
        """Leave. Only in an editor's server does the work go on."""
        if self._host.editor:
            self._client.close()
        else:
            await self._client.app.close()

    @property
    def _session(self) -> "Session":
        """Another client may have deleted the current one."""
        return self._client.current or self._client.new_session()

    @property
    def _review(self) -> "Review":
        return self._client.review(self._session)

    def _event(self, event: Event) -> None:
        if self._client.current and event.session == self._client.current.id:
            if isinstance(event, ProposalChanged):
                self._listener.proposal_changed()
            elif self._opening.events:
                self._listener.event(to_wire(event))

    def _update(self, update: Update) -> None:
        current = self._client.current
        starts_run = any(isinstance(item, Message) and item.starts_run for item in update.items)
        if current and update.session == current.id:
            self._listener.update(update)
        elif starts_run and self._opening.follow and not (current and current.runner.busy):
            self._listener.opened(
                Opened(transcript=self._client.session(update.session).transcript.snapshot())
            )
