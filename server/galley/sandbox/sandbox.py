"""A session's way to run commands on a snapshot of its draft."""

import asyncio
import contextlib
import itertools
import os
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from galley.errors import GalleyError, UsageError
from galley.sandbox.environment import host_environment, secret_values, secret_variables, shell_command
from galley.sandbox.output import BLANK, Capture
from galley.sandbox.process import Unconfined, disk_guard
from galley.sandbox.types import Backend, Command, Launch, Result, Snapshot
from galley.settings import Settings
from galley.workspace.policy import is_within, require_passable
from galley.workspace.workspace import Workspace

if TYPE_CHECKING:
    from galley.sandbox.backend import Stage
    from galley.sandbox.overlay import OverlayBackend
    from galley.sandbox.project import Project
    from galley.sandbox.scratch import Scratch

MAX_LINE_BYTES = 100_000
WARM_UP_DELAY = 0.25
"""Long enough for the first request to have left."""

_T = TypeVar("_T")


@dataclass(frozen=True)
class _Opened:
    backend: Backend
    project: "Project"
    scratch: "Scratch"
    stage: "Stage"
    overlay: "OverlayBackend | None" = None


class Sandbox:
    """All work on files is done in order by one thread, so a cancelled caller need not wait for its share."""

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace = workspace
        self._settings = settings
        self._worker = ThreadPoolExecutor(1, "galley-sandbox")
        self._stop = threading.Event()
        self._turn = asyncio.Lock()
        self._opened: _Opened | None = None
        self._is_staged = False
        self._timer: asyncio.TimerHandle | None = None
        self._host = Unconfined()
        self._numbers = itertools.count(1)

    async def backend(self) -> Backend:
        if opened := self._current():
            return opened.backend
        async with self._turn:
            return (await self._do(self._open)).backend

    def warm_up(self) -> None:
        """Get ready behind the first reply. A copy is costly, and is not made until a command is in sight."""

        def prepare() -> None:
            if not self._is_staged and (overlay := self._open().overlay):
                overlay.prepare()

        self._timer = asyncio.get_running_loop().call_later(WARM_UP_DELAY, self._start, prepare)

    def rest(self) -> None:
        if self._timer:
            self._timer.cancel()

    def expect_command(self) -> None:
        """Get ready while the user reads a question."""
        self._start(lambda: self._prepare(self._opened.stage) if self._opened else None)

    async def run(self, command: Command, snapshot: Snapshot, on_output: Callable[[str], None]) -> Result:
        require_passable(command.line, "A command")
        if len(command.line.encode()) > MAX_LINE_BYTES:
            raise GalleyError(
                f"A command cannot hold more than {MAX_LINE_BYTES:,} bytes. Write a script to a file, and run that."
            )
        async with self._turn:
            if command.access == "host":
                return await self._run_on_host(command, on_output)
            try:
                opened, launch, secrets = await self._do(lambda: self._set_up(command, snapshot))
                capture = Capture(opened.stage.real_paths | dict.fromkeys(secrets, BLANK), on_output)
                async with disk_guard(opened.scratch.path):
                    code = await opened.stage.run(launch, command.timeout, capture.feed)
                capture.feed(b"", final=True)

                def conclude() -> Result:
                    from galley.sandbox.writes import with_writes

                    tail, file = capture.finish(command.tail_chars, self._output_file(opened))
                    result = Result(code, tail, file, notes=tuple(opened.stage.notes))
                    return with_writes(result, command, snapshot, opened.stage, opened.project, secrets)

                return await self._do(conclude)
            finally:
                self._start(self._undo)

    @contextlib.asynccontextmanager
    async def confined(self, argv: Sequence[str], cwd: str) -> AsyncIterator[Launch | None]:
        """How to start a long-lived program confined, on the real files; None where nothing confines."""
        await self.backend()
        overlay = self._opened and self._opened.overlay
        if not overlay:
            yield None
            return
        from galley.sandbox.scratch import remove

        launch, folder = await self._do(lambda: overlay.launch_live(argv, cwd))
        try:
            yield launch
        finally:
            self._start(lambda: remove(folder))

    async def close(self) -> None:
        if self._stop.is_set():
            return
        self._stop.set()
        self.rest()
        closing = self._worker.submit(self._shut)
        self._worker.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closing))

    async def _run_on_host(self, command: Command, on_output: Callable[[str], None]) -> Result:
        opened = await self._do(self._open)
        # `AUTH_ENABLED=true` must not blank every "true".
        variables = {name for name in secret_variables(os.environ) if len(os.environ[name]) >= 8}
        secrets = await self._do(lambda: self._secrets(opened, variables))
        capture = Capture(dict.fromkeys(secrets, BLANK), on_output)
        launch = Launch(shell_command(command.line), host_environment(), self._folder_of(command, {}))
        code = await self._host.run(launch, command.timeout, capture.feed, keep_daemons=True)
        capture.feed(b"", final=True)
        return Result(
            code, *await self._do(lambda: capture.finish(command.tail_chars, self._output_file(opened)))
        )

    def _start(self, job: Callable[[], None]) -> None:
        """Nobody waits for it. If it fails, the next command meets the same failure, and reports it."""
        if not self._stop.is_set():
            self._worker.submit(job)

    async def _do(self, job: Callable[[], _T]) -> _T:
        if self._stop.is_set():
            raise GalleyError("The session is closing.")
        try:
            return await asyncio.wrap_future(self._worker.submit(job))
        except OSError as error:
            raise GalleyError(f"The command's files could not be handled: {error}.") from error

    def _open(self) -> _Opened:
        from galley.sandbox.probe import copy_stage, overlay_stage
        from galley.sandbox.project import Project

        if opened := self._current():
            return opened
        self._shut()
        project = Project(self._workspace, self._settings.expose, self._stop)
        choice = self._settings.sandbox
        found = 'The settings say `sandbox = "copy"`.' if choice == "copy" else overlay_stage(project)
        if not isinstance(found, str):
            self._opened = _Opened(Backend("overlay", True), project, found[1], found[0], found[0])
        elif choice == "overlay":
            project.cursor.close()
            raise UsageError(f'`sandbox = "overlay"` cannot work here. {found}')
        else:
            stage, scratch = copy_stage(project)
            self._opened = _Opened(Backend("copy", False, found), project, scratch, stage)
        threading.Thread(target=self._opened.scratch.sweep, name="galley-sweep").start()
        return self._opened

    def _current(self) -> _Opened | None:
        """None too once the editor has opened or closed a folder, or other files have become secret."""
        opened, now = self._opened, self._workspace.policy
        then = opened and opened.project.policy
        return (
            opened
            if then and (then.roots, then.secrets.patterns) == (now.roots, now.secrets.patterns)
            else None
        )

    def _prepare(self, stage: "Stage") -> None:
        # A command that is under way has been prepared for, and must keep its files.
        if not self._is_staged:
            stage.prepare()

    def _undo(self) -> None:
        self._is_staged = False
        if self._opened:
            self._opened.stage.undo()

    def _shut(self) -> None:
        opened, self._opened = self._opened, None
        self._host.close()
        if opened:
            opened.stage.close()
            opened.project.cursor.close()
            opened.scratch.close()

    def _set_up(self, command: Command, snapshot: Snapshot) -> tuple[_Opened, Launch, set[str]]:
        opened, self._is_staged = self._open(), True
        placed = Command(command.line, self._folder_of(command, snapshot), command.timeout, command.access)
        return opened, opened.stage.set_up(placed, snapshot), self._secrets(opened, set())

    def _secrets(self, opened: _Opened, variables: set[str]) -> set[str]:
        return secret_values(variables.union(self._settings.expose), opened.project.exposed_files())

    def _folder_of(self, command: Command, snapshot: Snapshot) -> str:
        folder = self._workspace.policy.resolve(command.cwd)
        if not (
            os.path.isdir(folder) or any(snapshot[path] and is_within(path, folder) for path in snapshot)
        ):
            raise GalleyError(
                f"There is no folder {self._workspace.policy.display(folder)} to run the command in."
            )
        return folder

    def _output_file(self, opened: _Opened) -> Path:
        return Path(opened.scratch.path, f"output{next(self._numbers)}.txt")
