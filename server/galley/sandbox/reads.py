"""Tells which masked files a command has read."""

import contextlib
import os
import sys
from collections.abc import Mapping
from typing import Any

if sys.platform == "linux":
    from inotify_simple import INotify, flags  # type: ignore[import-untyped]


class Reads:
    """Linux reports a read through an overlay since 6.5. Other systems leave the time of the last access."""

    def __init__(self) -> None:
        self._masks: Mapping[str, str] = {}
        self._watches: dict[int, str] = {}
        self._queue: Any = None
        """The `INotify`, on Linux."""

    def begin(self, masks: Mapping[str, str]) -> None:
        """`masks` gives the file that stands in for each secret path."""
        self._masks, self._watches = masks, {}
        for path, mask in masks.items():
            with contextlib.suppress(OSError):
                if sys.platform == "linux":
                    self._queue = self._queue or INotify()
                    self._watches[self._queue.add_watch(mask, flags.ACCESS | flags.DONT_FOLLOW)] = path
                else:
                    os.utime(mask, ns=(0, os.stat(mask).st_mtime_ns))
        if self._queue:
            self._queue.read(timeout=0)

    def end(self) -> set[str]:
        if sys.platform == "linux":
            events = self._queue.read(timeout=0) if self._queue else []
            return {
                self._watches[each.wd]
                for each in events
                if each.mask & flags.ACCESS and each.wd in self._watches
            }
        return {path for path, mask in self._masks.items() if os.path.isfile(mask) and os.stat(mask).st_atime}

    def close(self) -> None:
        if self._queue:
            self._queue.close()
        self._queue = None
