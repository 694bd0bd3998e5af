"""Runs commands on one back end, one at a time."""

import asyncio
import contextlib
import itertools
import os
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from typing import NamedTuple, TypeVar

from galley.errors import GalleyError
from galley.sandbox import leftovers
from galley.sandbox.confine.none import Unconfined
from galley.sandbox.confine.policy import Policy
from galley.sandbox.environment import host_environment, shell_command
from galley.sandbox.files.backend import dropped_notes
from galley.sandbox.obstacles import Attempt, find_obstacles
from galley.sandbox.output import Capture
from galley.sandbox.packages import Packages
from galley.sandbox.ports import exposed_ports, exposed_sockets, take_refusals
from galley.sandbox.probe import Opened, open_best
from galley.sandbox.process import disk_guard
from galley.sandbox.reads import Reads
from galley.sandbox.renames import MAX_ATTEMPTS, refused_folders, was_refused, with_renamable
from galley.sandbox.reports import collect, with_reporter
from galley.sandbox.scratch import Scratch, remove
from galley.sandbox.toolchain import with_project_tools
from galley.sandbox.types import Capabilities, Command, Launch, Result, Snapshot
from galley.sandbox.unfinished import unfinished_at
from galley.sandbox.writes import with_writes
from galley.settings import Settings
from galley.workspace.environ import environ
from galley.workspace.known_secrets import values_in_files, values_in_named_files, values_of
from galley.workspace.layout import command_folder
from galley.workspace.policy import is_within
from galley.workspace.workspace import Workspace

_T = TypeVar("_T")


class _Start(NamedTuple):
    opened: Opened
    launch: Launch
    policy: Policy | None
    """None on the host."""
    secrets: set[str]
    """Those that the command may use. The redactor knows them too."""
    is_clean: bool


class Executor:
    """One thread does all the work on files, in order. So a cancelled caller can leave without waiting for it."""

    def __init__(self, workspace: Workspace, settings: Settings, session: str = "") -> None:
        """With `session`, the first command finds the leftovers that are stored under that name."""
        self._session = self._to_restore = session
        self._looked = 0.0
        self._dropped: list[str] = []
        self._workspace = workspace
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "galley-sandbox")
        self._stop = threading.Event()
        self._turn = asyncio.Lock()
        self._opened: Opened | None = None
        self._reads = Reads()
        self.packages = Packages()
        self._has_command = self._needs_reset = False

    async def capabilities(self) -> Capabilities:
        if opened := self._current():
            return opened.capabilities
        async with self._turn:
            return (await self._do(self._open)).capabilities

    def prepare(self) -> None:
        """Start on the work that precedes a command."""

        def prepare() -> None:
            # A command that is under way must keep its files.
            if not self._has_command:
                self._open().backend.prepare()

        self._start(prepare)

    async def run(self, command: Command, snapshot: Snapshot, on_output: Callable[[str], None]) -> Result:
        async with self._turn:
            result = await self._run(command, snapshot, on_output)
            if result.leftovers or self.packages.leftovers:
                await self._do(lambda: self._find_packages(result.leftovers))
            return result

    async def call(self, work: Callable[[Opened], _T]) -> _T:
        """Do some work on the back end's files, in their thread. It does not wait for a command to end."""
        return await self._do(lambda: work(self._opened or self._open()))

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
        renamable: set[str] = set()
        numbers = itertools.count(1)
        while True:
            try:
                outcome = await self._attempt(
                    command, snapshot, on_output, renamable, next(numbers) < MAX_ATTEMPTS
                )
            finally:
                self._start(self._undo)
            if isinstance(outcome, Result):
                return outcome
            renamable |= outcome
            on_output("\n[Galley takes that back and runs it again, so that the rename works.]\n")

    async def _attempt(
        self,
        command: Command,
        snapshot: Snapshot,
        on_output: Callable[[str], None],
        renamable: set[str],
        may_repeat: bool,
    ) -> Result | set[str]:
        """The result; or the further folders to make renamable, if the command should run again."""
        line = with_renamable(renamable, command.line, self._workspace.policy.roots[0])
        start = await self._do(lambda: self._set_up(replace(command, line=line), snapshot))
        opened, redactor = start.opened, self._workspace.redactor
        launch = replace(start.launch, on_start=command.on_start)
        capture = Capture(opened.backend.real_paths, on_output)
        looking = asyncio.create_task(unfinished_at(command.timeout))
        try:
            if command.access == "host":
                code = await Unconfined().run(launch, command.timeout, capture.feed, keep_daemons=True)
            else:
                async with disk_guard(opened.scratch.path):
                    code = await opened.confinement.run(launch, command.timeout, capture.feed)
            unfinished = await looking if code is None else None
        finally:
            looking.cancel()
        capture.feed(b"", final=True)

        def conclude() -> Result | set[str]:
            policy = self._workspace.policy
            cwd = command_folder(policy, command.cwd)
            redactor.add(values_in_named_files(command.line, capture.start, cwd, policy))
            result = Result(code, *capture.finish(command.tail_chars, redactor), was_clean=start.is_clean)
            if not start.policy:
                return result
            attempt = Attempt(
                command, snapshot, result, self._reads.end(), take_refusals(start.policy.folder)
            )
            # Only a command that cannot have acted on anything outside can be taken back.
            is_sealed = not (
                start.policy.network or start.policy.ports or start.policy.sockets or command.shared
            )
            if (
                may_repeat
                and is_sealed
                and opened.capabilities.name == "overlay"
                and was_refused(attempt.output)
                and (more := refused_folders(attempt.output, cwd, opened.project, snapshot) - renamable)
            ):
                opened.backend.written_outside()
                return more
            result = replace(
                result, obstacles=tuple(find_obstacles(attempt, opened.project, opened.capabilities))
            )
            if command.on_start:
                return result
            if command.reporter:
                reports = collect(command.reporter, _reports_folder(opened), opened.backend.new_files())
                result = replace(
                    result, reports={name: capture.cleaned(each, redactor) for name, each in reports.items()}
                )
            return with_writes(result, command, snapshot, opened, start.secrets, unfinished)

        return await self._do(conclude)

    @contextlib.asynccontextmanager
    async def live(self, launch: Launch) -> AsyncIterator[Launch | None]:
        # Leftovers must hold still while they are linked. Without any, a running command is not waited for.
        await self.capabilities()
        async with self._turn if self.packages.leftovers or self._to_restore else contextlib.nullcontext():
            await self._do(self._restore)
            opened = self._opened
            policy = await self._do(lambda: self._live_policy(opened)) if opened else None
        if not (opened and policy):
            yield None
            return
        try:
            yield await self._do(lambda: opened.confinement.confine(launch, policy))
        finally:
            self._start(lambda: remove(policy.folder))

    async def share_leftovers(self, name: str) -> None:
        """Store a copy of the leftovers, for another executor that has `name` for its session."""
        async with self._turn:
            await self._do(self._restore)
            await self._do(lambda: self._save(name, move=False))

    async def close(self, *, keep_leftovers: bool = False) -> None:
        def shut() -> None:
            # Until a command has run, what was stored is still there.
            with contextlib.suppress(OSError):
                if keep_leftovers and not self._to_restore:
                    self._save(self._session, move=True)
            self._shut()

        if not self._stop.is_set():
            self._stop.set()
            closing = self._thread.submit(shut)
            self._thread.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(closing))

    def _start(self, job: Callable[[], None]) -> None:
        """Queue a job that nobody waits for. If it fails, the next command meets the same failure and reports it."""
        if not self._stop.is_set():
            self._thread.submit(copy_context().run, job)

    async def _do(self, job: Callable[[], _T]) -> _T:
        if self._stop.is_set():
            raise GalleyError("The session is closing.")
        try:
            return await asyncio.wrap_future(self._thread.submit(copy_context().run, job))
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
        threading.Thread(
            target=_sweep, args=[self._opened.scratch, self._session], name="galley-sweep"
        ).start()
        return self._opened

    def _set_up(self, command: Command, snapshot: Snapshot) -> _Start:
        self._renew_if_outdated()
        opened, policy = self._open(), self._workspace.policy
        folder = command_folder(policy, command.cwd)
        if not (
            os.path.isdir(folder) or any(snapshot[path] and is_within(path, folder) for path in snapshot)
        ):
            raise GalleyError(f"There is no folder {policy.display(folder)} to run the command in.")
        project, allowed = opened.project, None
        project.set_exposed([*self._settings.expose, *command.granted])
        if command.access == "host":
            variables = (
                with_project_tools(host_environment(), folder, project.mount_roots)
                if command.is_setup
                else host_environment()
            )
            launch = Launch(shell_command(command.line), variables, folder)
        else:
            self._has_command = True
            self._restore()
            dropped, self._dropped, self._looked = self._dropped, [], time.time()
            launch, allowed = opened.backend.set_up(replace(command, cwd=folder), snapshot)
            opened.backend.notes += dropped_notes(dropped, policy)
            if command.reporter:
                remove(reports := _reports_folder(opened))
                os.mkdir(reports)
                launch, allowed = with_reporter(launch, allowed, command.reporter, reports)
            allowed = replace(
                allowed, ports=(*exposed_ports(project.expose),), sockets=(*exposed_sockets(project.expose),)
            )
            launch = opened.confinement.confine(launch, replace(allowed, shared=command.shared))
            self._reads.begin(
                {path: opened.backend.laid_at(path) for path, mask in project.masked.items() if mask}
            )
        exposed = {f"{name}_TOKEN": environ().get(name, "") for name in opened.project.expose}
        secrets = {*values_of(exposed), *values_in_files(opened.project.exposed_files(), policy)}
        self._workspace.redactor.add(secrets)
        return _Start(opened, launch, allowed, secrets, self._has_command and opened.backend.is_clean())

    def _renew_if_outdated(self) -> None:
        """Open the back end again, with the same leftovers."""
        if not ((opened := self._current()) and opened.backend.is_outdated()):
            return
        if self._session and not self._to_restore:
            self._save(self._session, move=True)
            self._to_restore = self._session
        self._shut()
        # The command was approved as a confined one.
        if not (found := self._open().capabilities).confined:
            raise GalleyError(f"Commands can no longer be confined. {found.advice}")

    def _restore(self) -> None:
        """Take over the stored leftovers, once. The next command's result names those that are outdated."""
        opened, session, self._to_restore = self._open(), self._to_restore, ""
        folders = leftovers.stored_folders(session) if session else []
        self._looked = self._looked or time.time()
        self._dropped += [path for folder in folders for path in leftovers.restore(opened, folder)]
        if folders:
            self._find_packages(opened.backend.leftovers().sources)

    def _find_packages(self, written: Collection[str]) -> None:
        self.packages = self.packages.after(written, self._open().backend.leftovers().sources)

    def _save(self, name: str, *, move: bool) -> None:
        if opened := self._current():
            leftovers.save(opened, leftovers.folder_for(opened.scratch.place, name), self._looked, move=move)

    def _live_policy(self, opened: Opened) -> Policy | None:
        """What was granted to a command is not for language servers."""
        granted = opened.project.expose
        opened.project.set_exposed(self._settings.expose)
        try:
            return opened.backend.live_policy(self.packages.leftovers)
        finally:
            opened.project.set_exposed(granted)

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
        self._reads.close()
        if opened:
            opened.close()


def _sweep(scratch: Scratch, session: str) -> None:
    scratch.sweep()
    if session:
        leftovers.prune(scratch, session)


def _reports_folder(opened: Opened) -> str:
    return os.path.join(opened.scratch.path, "reports")
