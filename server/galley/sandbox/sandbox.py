"""A session's way to run commands on a snapshot of its draft."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from galley.errors import GalleyError
from galley.sandbox.environment import (
    environment,
)
from galley.sandbox.executor import Executor
from galley.sandbox.jobs.job import Job
from galley.sandbox.jobs.namespace import Namespace
from galley.sandbox.packages import Packages
from galley.sandbox.ports import port_entry
from galley.sandbox.types import Capabilities, Command, Launch, Obstacle, Result, SharedLoopback, Snapshot
from galley.settings import Settings
from galley.workspace.policy import require_passable
from galley.workspace.saving import as_saved
from galley.workspace.workspace import Workspace

MAX_LINE_BYTES = 100_000


class Sandbox:
    def __init__(self, workspace: Workspace, settings: Settings, session: str = "") -> None:
        """`session` is the name under which leftovers are stored between processes."""
        self._settings = settings
        self._workspace = workspace
        self._working = Executor(workspace, settings, session)
        """For the agent's commands, each of which sees what the earlier ones left."""
        self._clean = Executor(workspace, settings)
        self._jobs: list[Job] = []
        self._shared: SharedLoopback | None = None
        self._namespace: Namespace | None = None

    async def capabilities(self) -> Capabilities:
        return await self._working.capabilities()

    @property
    def packages(self) -> Packages:
        return self._working.packages

    def warm_up(self) -> None:
        """Get ready behind the model's first reply."""
        self._working.prepare()
        if self._settings.check:
            self._clean.prepare()

    async def run(self, command: Command, snapshot: Snapshot, on_output: Callable[[str], None]) -> Result:
        _require_runnable(command)
        if jobs := self._running_jobs():
            await asyncio.gather(*(job.follow(snapshot) for job in jobs if command.access != "host"))
            command = replace(command, shared=self._shared)
        result = await self._working.run(command, snapshot, on_output)
        try:
            is_as_saved = await asyncio.to_thread(as_saved, snapshot, self._workspace) == snapshot
        except GalleyError:
            is_as_saved = False
        return replace(result, was_clean=result.was_clean and is_as_saved and not jobs)

    async def new_job(self, command: Command) -> Job:
        """A job that has yet to be run. It starts from a copy of what the agent's commands have left."""
        _require_runnable(command)
        capabilities = await self._working.capabilities()
        if capabilities.confinement == "bubblewrap" and not self._namespace:
            self._namespace = await asyncio.to_thread(Namespace)
        folder = await self._working.call(lambda opened: opened.scratch.path)
        self._shared = SharedLoopback(folder, self._namespace.pid if self._namespace else 0)
        await self._working.share_leftovers(name := f"job-{os.urandom(6).hex()}")
        executor = Executor(self._workspace, self._settings, name)
        try:
            # Approvals go by the working executor.
            if (found := await executor.capabilities()).confinement != capabilities.confinement:
                raise GalleyError(f"Jobs cannot be confined as commands are. {found.advice}")
        except BaseException:
            await executor.close()
            raise
        self._jobs = [*self._running_jobs(), job := Job(executor, replace(command, shared=self._shared))]
        return job

    async def run_clean(
        self, commands: Sequence[Command], snapshot: Snapshot, on_output: Callable[[str], None]
    ) -> list[Result]:
        """Run commands in turn on exactly what the user would have after accepting, until one fails.

        Each sees what those before it wrote. None sees anything else that a command left, and nothing is kept.
        """
        for command in commands:
            _require_runnable(command)
        # Approvals go by the working executor.
        if (await self._working.capabilities()).confined and not (
            found := await self._clean.capabilities()
        ).confined:
            raise GalleyError(f"Checks can no longer be confined. {found.advice}")
        saved = await asyncio.to_thread(as_saved, snapshot, self._workspace)
        jobs = self._running_jobs()
        results = await self._clean.run_clean(commands, saved, on_output)
        if not jobs:
            return results
        confinement = (await self._clean.capabilities()).confinement
        exposed = {*self._settings.expose, *commands[0].granted}
        return [_beside(jobs, result, confinement, exposed) for result in results]

    def confined(
        self, argv: Sequence[str], cwd: str
    ) -> contextlib.AbstractAsyncContextManager[Launch | None]:
        """How to start a long-lived program confined, on the real files and `packages`; None where nothing confines."""
        variables = environment(self._settings.expose) | {"CARGO_TARGET_DIR": "/tmp/galley-target"}
        return self._working.live(Launch([*argv], variables, cwd))

    async def close(self, *, keep_leftovers: bool = False) -> None:
        await asyncio.gather(self._working.close(keep_leftovers=keep_leftovers), self._clean.close())
        if self._namespace:
            await asyncio.to_thread(self._namespace.close)

    def _running_jobs(self) -> list[Job]:
        return [job for job in self._jobs if not job.has_ended]


def _beside(jobs: Sequence[Job], result: Result, confinement: str, exposed: set[str]) -> Result:
    """A clean result that says what the running jobs had to do with it.

    Without a private loopback, a job looks like the user's own service. Its port is never offered as a grant.
    """
    obstacles = result.obstacles
    for job in jobs if confinement != "bubblewrap" else ():
        ports, name = set(map(port_entry, job.urls)), f"the job `{job.command.line}`, which you will not have"
        if confinement == "none" or ports & exposed:
            obstacles = (*obstacles, Obstacle(f"It could reach {name}."))
        elif any(each.grant in ports for each in obstacles):
            others = (each for each in obstacles if each.grant not in ports)
            obstacles = (*others, Obstacle(f"It was kept from {name}."))
    return replace(result, obstacles=obstacles)


def _require_runnable(command: Command) -> None:
    require_passable(command.line, "A command")
    if len(command.line.encode()) > MAX_LINE_BYTES:
        raise GalleyError(
            f"A command cannot hold more than {MAX_LINE_BYTES:,} bytes. Write a script to a file, and run that."
        )
