"""A session's jobs, as the model and the user know them: by number."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterator

from galley.draft.transaction import DraftTransaction
from galley.errors import GalleyError, UsageError
from galley.events import DraftChanged, Emit, Event, JobChanged, JobStatus, ReplyDropped
from galley.sandbox.jobs.job import Job
from galley.sandbox.output import plain
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.types import Command, Obstacle, Result, Snapshot

MAX_RUNNING = 4
KEPT_ENDED = 4
START_SECONDS = 5
"""How long the call that starts a job waits for a port, or for its end."""
FOLLOW_SECONDS = 0.1
TOLD_CHARACTERS = 2000

_CONTROL = re.compile(r"\s*(kill|wait)\s+(?:-\w+\s+)?%(\d{1,9})\s*")


class Jobs:
    def __init__(self, files: DraftTransaction, emit: Emit, watch_disk: Callable[[], None]) -> None:
        self._watch_disk = watch_disk
        self.statuses: dict[str, JobStatus] = {}
        """Of every job that the session has had. They are derived from events, so no number is used twice."""
        self._files = files
        self._emit = emit
        self._jobs: dict[str, Job] = {}
        self._running: dict[str, asyncio.Task[tuple[Obstacle, ...]]] = {}
        self._awaited: set[str] = set()
        self._results: dict[str, str] = {}
        """How each job ended, or why it is being stopped."""
        self._following: asyncio.Task[None] | None = None
        self._is_outdated = False

    @property
    def any_running(self) -> bool:
        return bool(self._running)

    def observe(self, event: Event) -> None:
        if isinstance(event, JobChanged):
            self.statuses[event.job.id] = event.job
        elif isinstance(event, DraftChanged | ReplyDropped):
            self.files_changed()

    def end_interrupted(self) -> None:
        """Record the end of the jobs that ran when Galley was killed."""
        for status in [each for each in self.statuses.values() if each.running]:
            ended = JobStatus(id=status.id, command=status.command, running=False, urls=[])
            self._emit(JobChanged(job=ended, result="Galley stopped"))

    def files_changed(self) -> None:
        """Bring the jobs' files up to date soon."""

        async def keep_up() -> None:
            while self._is_outdated:
                await asyncio.sleep(FOLLOW_SECONDS)
                self._is_outdated = False
                await self.follow()

        self._is_outdated = self.any_running
        if self._is_outdated and (self._following is None or self._following.done()):
            self._following = asyncio.create_task(keep_up())

    async def follow(self) -> None:
        if self._running:
            with contextlib.suppress(GalleyError):
                snapshot = self._files.view.overlay()
                await asyncio.gather(*(self._jobs[number].follow(snapshot) for number in self._running))

    async def start(self, sandbox: Sandbox, command: Command) -> Result:
        """Start a job, and wait until it listens, has ended, or has had some time. `tail` is what the model is told."""
        if len(self._running) >= MAX_RUNNING:
            names = ", ".join(f"%{number}" for number in self._running)
            raise GalleyError(
                f"{MAX_RUNNING} jobs are running, which is the most. First `kill` one of {names}."
            )
        self._watch_disk()
        snapshot = self._files.view.overlay()
        job = await sandbox.new_job(command)
        for old in [each for each in self._jobs if each not in self._running][:-KEPT_ENDED]:
            del self._jobs[old]
        self._jobs[number := str(len(self.statuses) + 1)] = job
        self._running[number] = task = asyncio.create_task(self._run(number, job, snapshot))
        self._announce(number)
        with self._awaiting(number):
            await job.started.wait()
            deadline = asyncio.get_running_loop().time() + min(START_SECONDS, command.timeout)
            while not (job.urls or task.done()) and asyncio.get_running_loop().time() < deadline:
                await asyncio.wait([task], timeout=0.05)
        self.files_changed()
        usage = (
            f"It follows your edits, and what it writes stays out of the draft. read_file job:{number} shows its "
            f"output. The commands `kill %{number}` and `wait %{number}`, each by itself, stop it and wait for it."
        )
        if not task.done():
            return Result(None, f"{self._report(number)}\n{usage}")
        return Result(None, self._report(number), obstacles=task.result())

    async def control(self, line: str, seconds: float) -> str | None:
        """Carry out `kill %1` or `wait %1`, as a shell would. None for any other line."""
        if not (found := _CONTROL.fullmatch(line)):
            return None
        verb, number = found.groups()
        self.output(number)
        with self._awaiting(number):
            if verb == "kill":
                await self.stop(number, "stopped by the agent")
            elif task := self._running.get(number):
                await asyncio.wait([task], timeout=seconds)
        return self._report(number)

    def output(self, number: str, most: int | None = None) -> str:
        """What a job has printed so far, redacted, or the last `most` characters of that."""
        if not (job := self._jobs.get(number)):
            raise GalleyError(f"There is no job {number}, or its output is no longer kept.")
        redactor, text = self._files.workspace.redactor, plain(job.output)
        end = redactor.unfinished_from(text) if number in self._running else len(text)
        return redactor.excerpt(text, max(0, end - most) if most else 0, end)

    async def stop(self, number: str, reason: str = "stopped by the user") -> None:
        if number not in self.statuses:
            raise UsageError(f"This session has no job {number!r}.")
        if task := self._running.get(number):
            # A second cancel would interrupt the clean-up, and one before its first line would skip that.
            if number not in self._results:
                self._results[number] = reason
                asyncio.get_running_loop().call_soon(task.cancel)
            await asyncio.wait([task])

    async def stop_all(self, reason: str) -> None:
        await asyncio.gather(*(self.stop(number, reason) for number in self._running))

    async def _run(self, number: str, job: Job, snapshot: Snapshot) -> tuple[Obstacle, ...]:
        obstacles: tuple[Obstacle, ...] = ()
        try:
            ended = await job.run(snapshot, lambda: self._announce(number))
            obstacles = ended.obstacles
            result = ". ".join(
                [f"exit status {ended.exit_code}", *(each.text.rstrip(".") for each in obstacles)]
            )
        except asyncio.CancelledError:
            result = self._results.get(number, "Galley stopped")
        except (GalleyError, OSError) as error:
            result = str(error).rstrip(".")
        del self._running[number]
        self._results[number] = result
        self._announce(number, result)
        return obstacles

    def _announce(self, number: str, result: str = "") -> None:
        job = self._jobs[number]
        status = JobStatus(id=number, command=job.command.line, running=not result, urls=[*job.urls.values()])
        output = self.output(number, TOLD_CHARACTERS) if result else ""
        self._emit(JobChanged(job=status, result=result, output=output, awaited=number in self._awaited))

    @contextlib.contextmanager
    def _awaiting(self, number: str) -> Iterator[None]:
        self._awaited.add(number)
        try:
            yield
        finally:
            self._awaited.discard(number)

    def _report(self, number: str) -> str:
        job = self._jobs[number]
        lines = [self.output(number, TOLD_CHARACTERS).rstrip("\n")]
        if number not in self._running:
            lines.append(f"Job {number} has ended: {self._results[number]}.")
        else:
            lines.append(f"Job {number} is running.")
            who = 'Commands with access "network"' if job.command.access == "network" else "Commands"
            lines += [
                f"{who} reach it on port {port}, and the user at {url}" for port, url in job.urls.items()
            ]
        return "\n".join(filter(None, lines))
