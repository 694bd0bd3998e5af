"""Runs commands on one back end, one at a time."""

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, TypeVar

from galley.errors import GalleyError
from galley.sandbox.confine.none import Unconfined
from galley.sandbox.environment import host_environment, shell_command
from galley.sandbox.output import Capture
from galley.sandbox.probe import Opened, open_best
from galley.sandbox.process import disk_guard
from galley.sandbox.reports import collect, with_reporter
from galley.sandbox.scratch import remove
from galley.sandbox.types import Capabilities, Command, Launch, Result, Snapshot
from galley.sandbox.writes import with_writes
from galley.settings import Settings
from galley.workspace.known_secrets import values_in_files, values_of
from galley.workspace.policy import is_within
from galley.workspace.workspace import Workspace

_T = TypeVar("_T")


class _Start(NamedTuple):
    opened: Opened
    launch: Launch
    secrets: set[str]
    """Those that the command may use. The redactor knows them too."""
    is_clean: bool


class Executor:
    """One thread does all the work on files, in order. So a cancelled caller can leave without waiting for it."""

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace = workspace
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "galley-sandbox")
        self._stop = threading.Event()
        self._turn = asyncio.Lock()
        self._opened: Opened | None = None
        self._has_command = self._needs_reset = False

    async def capabilities(self) -> Capabilities:
        if opened := self._current():
            return opened.capabilities
        async with self._turn:
            return (await self._do(self._open)).capabilities

    def prepare(self, *, costly: bool) -> None:
        """Start on the work that precedes a command. A copy is made only if `costly`."""

        def prepare() -> None:
            # A command that is under way must keep its files.
            if not self._has_command and (costly or self._open().capabilities.name != "copy"):
                self._open().backend.prepare()

        self._start(prepare)

    async def run(self, command: Command, snapshot: Snapshot, on_output: Callable[[str], None]) -> Result:
        async with self._turn:
            return await self._run(command, snapshot, on_output)

    async def run_clean(
        self, commands: Sequence[Command], snapshot: Snapshot, on_output: Callable[[str], None]
    ) -> list[Result]:
        results = []
        async with self._turn:
            # This does nothing, unless the reset after the last run failed.
            await self._do(self._reset)
            self._needs_reset = True
            try:
                for command in commands:
                    results.append(result := await self._run(command, snapshot, on_output))
                    if result.check_status != 0 or result.held_back:
                        break
                    snapshot = {**snapshot, **{write.path: write.after for write in result.writes}}
            finally:
                self._start(self._reset)
        return results

    async def _run(self, command: Command, snapshot: Snapshot, on_output: Callable[[str], None]) -> Result:
        try:
            start = await self._do(lambda: self._set_up(command, snapshot))
            opened, launch, redactor = start.opened, start.launch, self._workspace.redactor
            capture = Capture(opened.backend.real_paths, on_output)
            if command.access == "host":
                code = await Unconfined().run(launch, command.timeout, capture.feed, keep_daemons=True)
            else:
                async with disk_guard(opened.scratch.path):
                    code = await opened.confinement.run(launch, command.timeout, capture.feed)
            capture.feed(b"", final=True)

            def conclude() -> Result:
                result = Result(code, *capture.finish(command.tail_chars, redactor), was_clean=start.is_clean)
                if command.access == "host":
                    return result
                if command.reporter:
                    reports = collect(command.reporter, _reports_folder(opened), opened.backend.new_files())
                    result = replace(
                        result,
                        reports={name: capture.cleaned(each, redactor) for name, each in reports.items()},
                    )
                return with_writes(result, command, snapshot, opened, start.secrets)

            return await self._do(conclude)
        finally:
            self._start(self._undo)

    @contextlib.asynccontextmanager
    async def live(self, launch: Launch) -> AsyncIterator[Launch | None]:
        await self.capabilities()
        opened = self._opened
        policy = await self._do(opened.backend.live_policy) if opened else None
        if not (opened and policy):
            yield None
            return
        try:
            yield await self._do(lambda: opened.confinement.confine(launch, policy))
        finally:
            self._start(lambda: remove(policy.folder))

    async def close(self) -> None:
        if not self._stop.is_set():
            self._stop.set()
            closing = self._thread.submit(self._shut)
            self._thread.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(closing))

    def _start(self, job: Callable[[], None]) -> None:
        """Queue a job that nobody waits for. If it fails, the next command meets the same failure and reports it."""
        if not self._stop.is_set():
            self._thread.submit(job)

    async def _do(self, job: Callable[[], _T]) -> _T:
        if self._stop.is_set():
            raise GalleyError("The session is closing.")
        try:
            return await asyncio.wrap_future(self._thread.submit(job))
        except OSError as error:
            raise GalleyError(f"The command's files could not be handled: {error}.") from error

    def _current(self) -> Opened | None:
        """What is open, unless the editor has since opened or closed a folder, or other files have become secret."""
        opened, now = self._opened, self._workspace.policy
        then = opened and opened.project.policy
        is_same = then and (then.roots, then.secrets.patterns) == (now.roots, now.secrets.patterns)
        return opened if is_same else None

    def _open(self) -> Opened:
        if opened := self._current():
            return opened
        self._shut()
        self._opened = open_best(self._workspace, self._settings, self._stop)
        threading.Thread(target=self._opened.scratch.sweep, name="galley-sweep").start()
        return self._opened

    def _set_up(self, command: Command, snapshot: Snapshot) -> _Start:
        opened, policy = self._open(), self._workspace.policy
        folder = policy.resolve(command.cwd)
        if not (
            os.path.isdir(folder) or any(snapshot[path] and is_within(path, folder) for path in snapshot)
        ):
            raise GalleyError(f"There is no folder {policy.display(folder)} to run the command in.")
        if command.access == "host":
            launch = Launch(shell_command(command.line), host_environment(), folder)
        else:
            self._has_command = True
            launch, allowed = opened.backend.set_up(replace(command, cwd=folder), snapshot)
            if command.reporter:
                remove(reports := _reports_folder(opened))
                os.mkdir(reports)
                launch, allowed = with_reporter(launch, allowed, command.reporter, reports)
            launch = opened.confinement.confine(launch, allowed)
        exposed = {f"{name}_TOKEN": os.environ.get(name, "") for name in opened.project.expose}
        secrets = {*values_of(exposed), *values_in_files(opened.project.exposed_files(), policy)}
        self._workspace.redactor.add(secrets)
        return _Start(opened, launch, secrets, self._has_command and opened.backend.is_clean())

    def _undo(self) -> None:
        had_command, self._has_command = self._has_command, False
        if had_command and self._opened:
            self._opened.backend.undo()

    def _reset(self) -> None:
        if self._needs_reset and self._opened:
            self._opened.backend.reset()
        self._needs_reset = False

    def _shut(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            opened.close()


def _reports_folder(opened: Opened) -> str:
    return os.path.join(opened.scratch.path, "reports")
