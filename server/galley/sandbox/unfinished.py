"""Which files a command was still writing when its time ran out. Its other edits are whole, and can be kept."""

import asyncio
import contextlib
import os
import stat
import sys
import time

import psutil

QUIET_SECONDS = 0.25
"""A file that was written later than this before the time-out counts as unfinished."""


class Unfinished:
    def __init__(self) -> None:
        self._since = time.time()
        self._open = {path for pid in psutil.pids() for path in _open_for_writing(pid)}

    def includes(self, path: str, source: str | None) -> bool:
        """`source` is where the command's version of `path` is stored; None if it removed the file."""
        if source is None:
            return False
        return path in self._open or source in self._open or os.lstat(source).st_ctime >= self._since - 0.02


async def unfinished_at(timeout: float) -> Unfinished:
    """Start this with the command. It looks just before the time-out, since a killed process has no open files."""
    await asyncio.sleep(max(0, timeout - QUIET_SECONDS))
    return await asyncio.to_thread(Unfinished)


def _open_for_writing(pid: int) -> list[str]:
    paths: list[str] = []
    with contextlib.suppress(OSError, psutil.Error):
        if sys.platform != "linux":
            return [each.path for each in psutil.Process(pid).open_files()]
        # psutil leaves out a file that exists only in the process's own mounts.
        for link in list(os.scandir(f"/proc/{pid}/fd")):
            with contextlib.suppress(OSError):
                if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                    paths.append(os.readlink(link))
    return paths
