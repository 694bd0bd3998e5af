"""Ends all the processes that a program started: when it is done, and when Galley is killed.

On Windows a job object does both. Elsewhere this file also runs as a script for the second case. It waits for
its input to end, which happens however Galley dies.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator

import psutil

if sys.platform == "win32":
    from galley.process.job_object import JobObject

MARK = "GALLEY_COMMAND"
"""A variable that daemons still have after they have left the program's process group."""
START_FLAGS = 4 if sys.platform == "win32" else 0
"""The `creationflags` that start a program suspended, so that it has no child before it is in the job object."""


class Reaper:
    """Enter it before starting the program, start that with `variables`, then call `follow`."""

    def __init__(self) -> None:
        self._mark = os.urandom(8).hex()
        self.variables = {MARK: self._mark}
        self._older = psutil.pids()
        self._leaders: list[int] = []

    def __enter__(self) -> "Reaper":
        if sys.platform == "win32":
            self._job = JobObject()
        else:
            self._script = subprocess.Popen(
                [sys.executable, "-P", __file__, self._mark],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return self

    def __exit__(self, *_: object) -> None:
        if sys.platform == "win32":
            self._job.close()
        else:
            self._script.kill()
            self._script.communicate()

    def follow(self, leader: int) -> None:
        """Name the program's process, which leads its group. One that was started with `START_FLAGS` then runs."""
        self._leaders.append(leader)
        if sys.platform == "win32":
            self._job.add(leader)
            with contextlib.suppress(psutil.Error):
                psutil.Process(leader).resume()
        elif self._script.stdin:
            with contextlib.suppress(OSError):
                self._script.stdin.write(b"%d\n" % leader)

    def find_leader(self) -> psutil.Process | None:
        """Follow a program that a library has started without giving its id. None if it has ended already."""
        for process in _marked(self._mark, set(self._older)):
            with contextlib.suppress(psutil.Error):
                if process.ppid() == os.getpid():
                    self.follow(process.pid)
                    return process
        return None

    def kill(self, *, daemons: bool = True) -> None:
        for leader in self._leaders:
            signal_group(leader)
        if daemons:
            if sys.platform == "win32":
                self._job.kill()
            _kill_marked(self._mark, self._older)


def signal_group(leader: int, *, gently: bool = False) -> None:
    if sys.platform == "win32":
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(leader)
            for each in (*process.children(recursive=True), process):
                with contextlib.suppress(psutil.Error):
                    each.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGTERM if gently else signal.SIGKILL)


def _marked(mark: str, seen: set[int]) -> Iterator[psutil.Process]:
    """The processes that carry the mark. It skips those in `seen`, and adds the others to it."""
    for pid in set(psutil.pids()) - seen:
        seen.add(pid)
        with contextlib.suppress(psutil.Error, OSError):
            if (process := psutil.Process(pid)).environ().get(MARK) == mark:
                yield process


def _kill_marked(mark: str, older: Collection[int] = ()) -> None:
    """It looks again after each round, since a process may start another before it dies."""
    seen = set(older)
    while found := list(_marked(mark, seen)):
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    for line in sys.stdin.readlines():
        signal_group(int(line))
    _kill_marked(sys.argv[1])
