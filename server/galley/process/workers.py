"""Worker processes that run pure functions under a time limit. One is kept idle, since starting is slow."""

import asyncio
import contextlib
import pickle
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from galley.errors import GalleyError
from galley.process.worker_main import LENGTH_BYTES

IDLE_SECONDS = 30.0
LONG_JOB_SECONDS = 0.5
"""A worker is not kept after a job this long, since it then holds much memory."""

# Without -P, Python would import from the current folder, which is the project.
_OPTIONS = ("-P", "-c", "from galley.process.worker_main import main; main()")

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


class JobError(Exception):
    """A job crashed or ran out of time, or no process could be started for it."""


class Pool:
    def __init__(self) -> None:
        self._started: list[Process] = []
        self._idle: tuple[Process, asyncio.TimerHandle] | None = None

    async def run(self, seconds: float, job: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
        """Return `job(*arguments)`, for a module-level function. A GalleyError that it raises is raised here."""
        process = (idle := self._take_idle()) or await self._start()
        assert process.stdin and process.stdout
        started = time.monotonic()
        try:
            process.stdin.write(pickle.dumps((seconds, job, arguments)))
            length = int.from_bytes(await process.stdout.readexactly(LENGTH_BYTES))
            answer: _T | GalleyError = pickle.loads(await process.stdout.readexactly(length))
        except asyncio.IncompleteReadError as error:
            await process.wait()
            # An idle worker may have been killed a moment ago, and a pure job can be run again.
            if idle and time.monotonic() - started < seconds:
                return await self.run(seconds, job, *arguments)
            raise JobError from error
        except BaseException:
            await _kill(process)
            raise
        if self._idle or process.stdin.is_closing() or time.monotonic() - started > LONG_JOB_SECONDS:
            _retire(process)
        else:
            self._idle = process, asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire_idle)
        if isinstance(answer, GalleyError):
            raise answer
        return answer

    async def close(self) -> None:
        """End the workers, after any job that is under way."""
        self._take_idle()
        for process in self._started:
            _retire(process)
            await process.wait()

    async def _start(self) -> Process:
        try:
            # In a session of its own, a Ctrl-C that only stops a run does not reach it.
            process = await asyncio.create_subprocess_exec(
                sys.executable, *_OPTIONS, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
            )
        except OSError as error:
            raise JobError from error
        self._started = [*(each for each in self._started if each.returncode is None), process]
        return process

    def _take_idle(self) -> Process | None:
        if not self._idle:
            return None
        (process, timer), self._idle = self._idle, None
        timer.cancel()
        return process if process.returncode is None else None

    def _retire_idle(self) -> None:
        if process := self._take_idle():
            _retire(process)


def _retire(process: Process) -> None:
    assert process.stdin
    process.stdin.close()


async def _kill(process: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    # It counts as ended only once its pipes are empty.
    await process.communicate()
