"""Ending all that an unconfined command started.

As a program, it is told of each command on its input. That input ends when Galley does, however it does.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Collection

MARK = "GALLEY_COMMAND"
"""A variable that daemons still have after they have left the command's process group."""


def signal_group(leader: int, *, gently: bool = False) -> None:
    if sys.platform == "win32":
        import psutil

        with contextlib.suppress(psutil.Error):
            process = psutil.Process(leader)
            for each in (*process.children(recursive=True), process):
                with contextlib.suppress(psutil.Error):
                    each.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGTERM if gently else signal.SIGKILL)


def kill_marked(mark: str, older: Collection[int] = ()) -> None:
    """`older` are processes from before the command, which need no look."""
    import psutil

    seen = set(older)
    found = True
    while found:
        found = False
        for pid in set(psutil.pids()) - seen:
            seen.add(pid)
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.environ().get(MARK) == mark:
                    found = True
                    process.kill()


def main() -> None:
    """Each line is a command's mark, its mark and its process, or empty once it has ended."""
    running: list[str] = []
    for line in sys.stdin:
        running = line.split()
    for leader in running[1:]:
        signal_group(int(leader))
    if running:
        kill_marked(running[0])


if __name__ == "__main__":
    main()
