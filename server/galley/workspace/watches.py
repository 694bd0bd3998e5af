"""The operating system's watches on a changing set of folders. Every method blocks, and needs one same thread."""

import logging
import os
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

from galley.workspace.notifier import Notifier

if TYPE_CHECKING:
    from watchfiles import Change

log = logging.getLogger(__name__)

# Linux needs a watch for each folder. Elsewhere one watch covers a tree, and one for each folder would be slow.
RECURSIVE = sys.platform != "linux"


class FolderWatches:
    """For Linux. There watchfiles also asks for every `open`, which makes a search of the project twice as slow."""

    def __init__(self) -> None:
        self.folders: set[str] = set()
        self.failed = False
        """Whether changes may be missed, since the system refused a watch."""
        self.overflowed = False
        """Whether the last poll missed changes, since they came too fast."""
        self._notifier: Notifier | None = None

    def covers(self, path: str) -> bool:
        """A folder that is not there yet announces itself in the one above."""
        while (folder := os.path.dirname(path)) not in self.folders:
            if folder == path or os.path.lexists(folder):
                return False
            path = folder
        return True

    @property
    def descriptor(self) -> int | None:
        """It is readable when a poll is worth while. Without one, every poll is."""
        return self._notifier.descriptor if self._notifier else None

    def watch(self, folders: set[str]) -> bool:
        """Add the folders that are not watched yet, and say whether there were any."""
        if self.failed or not (fresh := folders - self.folders):
            return False
        notifier = self._notifier = self._notifier or Notifier()
        refused = {folder for folder in sorted(fresh, key=len) if not notifier.watch(folder)}
        self.folders = self.folders | (fresh - refused)
        # A folder that has just vanished is no reason to give up: the next listing leaves it out.
        self.failed = any(map(os.path.isdir, refused))
        return True

    def poll(self) -> dict[str, bool]:
        """The files and folders that have changed since the last call, each with whether it came or went."""
        if not self._notifier:
            return {}
        news = self._notifier.read()
        self.overflowed = news.lost
        # A watch goes with its folder, even if another takes the name.
        gone = news.came_or_went | news.left
        self._forget(self.folders if news.lost else gone & self.folders)
        return {path: path in gone for path in news.paths | news.left}

    def reset(self) -> None:
        self._forget(self.folders)

    def _forget(self, replaced: set[str]) -> None:
        if replaced and self._notifier:
            below = tuple(path + os.sep for path in replaced)
            self.folders = {each for each in self.folders - replaced if not each.startswith(below)}
            for folder in self._notifier.watched.keys() - self.folders:
                self._notifier.forget(folder)

    def close(self) -> None:
        if self._notifier:
            self._notifier.close()


class TreeWatches:
    """The same through watchfiles, for the systems where one watch covers a tree."""

    overflowed = False
    descriptor = None

    def __init__(self) -> None:
        self.folders: set[str] = set()
        self.failed = False
        self._streams: list[Generator[set[tuple[Change, str]], None, None]] = []
        self._pending: set[tuple[Change, str]] = set()

    def covers(self, path: str) -> bool:
        return bool(self.folders) and not self.failed

    def watch(self, folders: set[str]) -> bool:
        if self.failed or not (fresh := folders - self.folders):
            return False
        import watchfiles  # It takes 50 ms to import, and no request waits for it.

        # The events gather in the library's own thread. These times make `next` a poll of one millisecond.
        self._streams.append(
            watchfiles.watch(
                *fresh,
                watch_filter=None,
                yield_on_timeout=True,
                force_polling=False,
                debounce=5,
                step=1,
                rust_timeout=1,
            )
        )
        self.folders = self.folders | fresh
        self._drain()
        return True

    def poll(self) -> dict[str, bool]:
        self._drain()
        changes, self._pending = self._pending, set()
        came_or_went = {path for change, path in changes if change.name != "modified"}
        return {path: path in came_or_went for _, path in changes}

    def reset(self) -> None:
        self.close()
        self.folders, self.failed = set(), False

    def close(self) -> None:
        while self._streams:
            self._streams.pop().close()

    def _drain(self) -> None:
        try:
            for stream in self._streams:
                self._pending |= next(stream, set())
        except (OSError, RuntimeError, UnicodeError) as error:
            log.debug("Cannot watch the workspace: %s", error)
            self.failed = True
