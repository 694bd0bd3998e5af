"""Linux's inotify, read on demand. Unlike watchfiles' thread, its queue holds every change made before the call."""

import contextlib
import os
import sys
from collections.abc import Callable

from galley.workspace.mounts import Mounts

if sys.platform == "linux":
    from inotify_simple import INotify, flags  # type: ignore[import-untyped]


class Inotify:
    """Watches on single folders. Where there is no inotify, or no watch is left, `watch` returns False."""

    def __init__(self, in_use: Callable[[], int]) -> None:
        """`in_use` counts the watches that Galley holds, here and in its other trees."""
        self.watched: dict[str, int] = {}
        self.descriptor: int | None = None
        """Readable while events are waiting."""
        self._folders: dict[int, str] = {}
        self._mounts = Mounts()
        self._in_use = in_use
        self._allowed = 0
        if sys.platform == "linux":
            with contextlib.suppress(OSError), open("/proc/sys/fs/inotify/max_user_watches") as limit:
                self._queue = INotify()
                self.descriptor = self._queue.fileno()
                # The user's editor and tools draw on the same allowance.
                self._allowed = int(limit.read()) // 4

    def watch(self, folder: str) -> bool:
        if sys.platform == "linux" and (
            folder in self.watched or (self._in_use() < self._allowed and self._mounts.is_local(folder))
        ):
            changes = flags.MODIFY | flags.ATTRIB | flags.CREATE | flags.DELETE
            moves = flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF | flags.DELETE_SELF
            with contextlib.suppress(OSError):
                number = self._queue.add_watch(folder, changes | moves | flags.ONLYDIR | flags.DONT_FOLLOW)
                self.watched[folder], self._folders[number] = number, folder
                return True
        self.forget(folder)
        return False

    def forget(self, folder: str) -> None:
        number = self.watched.pop(folder, 0)
        # A folder that moved keeps its number, and may already be watched under its new name.
        if sys.platform == "linux" and self._folders.get(number) == folder:
            del self._folders[number]
            with contextlib.suppress(OSError):
                self._queue.rm_watch(number)

    def read(self) -> tuple[set[str], set[str], bool]:
        """The folders to list again, the paths that were written or replaced, and whether events were lost."""
        folders: set[str] = set()
        paths: set[str] = set()
        overflowed = False
        if sys.platform == "linux" and self.descriptor is not None:
            for number, mask, _, name in self._queue.read(timeout=0):
                overflowed |= number < 0
                if folder := self._folders.get(number):
                    folders.add(folder)
                    if mask & (flags.MOVE_SELF | flags.DELETE_SELF):
                        paths.add(folder)
                    elif name and mask != flags.ISDIR | flags.ATTRIB:
                        paths.add(os.path.join(folder, name))
        return folders, paths, overflowed

    def close(self) -> None:
        if sys.platform == "linux" and self.descriptor is not None:
            self.descriptor = None
            self._queue.close()
