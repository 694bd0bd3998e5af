"""inotify, read on demand. Unlike a watcher's thread, its queue holds every change made before the call."""

import contextlib
import os
import sys
from dataclasses import dataclass, field

from galley.workspace.mounts import Mounts


@dataclass
class News:
    folders: set[str] = field(default_factory=set)
    """Those to list again."""
    paths: set[str] = field(default_factory=set)
    """Those that were written or replaced."""
    came_or_went: set[str] = field(default_factory=set)
    left: set[str] = field(default_factory=set)
    """Watched folders that were moved or removed. For a top one, no folder above says so."""
    lost: bool = False
    """There was more than the queue holds."""


class Notifier:
    """Where there is no inotify, or none left, it watches nothing."""

    def __init__(self) -> None:
        self.watched: dict[str, int] = {}
        self._folders: dict[int, str] = {}
        self._mounts = Mounts()
        self._allowed = 0
        if sys.platform == "linux":
            from inotify_simple import INotify  # type: ignore[import-untyped]

            with contextlib.suppress(OSError), open("/proc/sys/fs/inotify/max_user_watches") as limit:
                self._queue = INotify()
                # The user's editor and tools draw on the same allowance.
                self._allowed = int(limit.read()) // 4

    @property
    def descriptor(self) -> int | None:
        """It is readable while there is news."""
        if sys.platform == "linux" and self._allowed:
            return int(self._queue.fileno())
        return None

    def watch(self, folder: str) -> bool:
        if sys.platform == "linux":
            from inotify_simple import flags

            if folder in self.watched or (
                len(self.watched) < self._allowed and self._mounts.is_local(folder)
            ):
                changes = flags.MODIFY | flags.ATTRIB | flags.CREATE | flags.DELETE
                moves = flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF | flags.DELETE_SELF
                with contextlib.suppress(OSError):
                    number = self._queue.add_watch(
                        folder, changes | moves | flags.ONLYDIR | flags.DONT_FOLLOW
                    )
                    self.watched[folder], self._folders[number] = number, folder
                    return True
        self.forget(folder)
        return False

    def forget(self, folder: str) -> None:
        number = self.watched.pop(folder, 0)
        # A folder that moved keeps its number, and may be known by its new name already.
        if sys.platform == "linux" and self._folders.get(number) == folder:
            del self._folders[number]
            with contextlib.suppress(OSError):
                self._queue.rm_watch(number)

    def read(self) -> News:
        news = News()
        if sys.platform == "linux" and self._allowed:
            from inotify_simple import flags

            folder_mode, in_place = flags.ISDIR | flags.ATTRIB, flags.MODIFY | flags.ATTRIB
            for number, mask, _, name in self._queue.read(timeout=0):
                news.lost |= number < 0
                if folder := self._folders.get(number):
                    news.folders.add(folder)
                    if mask & (flags.MOVE_SELF | flags.DELETE_SELF):
                        news.left.add(folder)
                    elif name and mask != folder_mode:
                        news.paths.add(path := os.path.join(folder, name))
                        if not mask & in_place:
                            news.came_or_went.add(path)
        return news

    def close(self) -> None:
        if sys.platform == "linux" and self._allowed:
            self._allowed = 0
            self._queue.close()
