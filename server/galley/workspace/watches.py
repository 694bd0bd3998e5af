"""The operating system's watches on a changing set of folders. Every method blocks, and needs one same thread."""

import logging
import os
import sys
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from watchfiles import Change

log = logging.getLogger(__name__)

# watchfiles holds the GIL while it sets up, for about 8 ms with this many folders.
BATCH = 500
# Linux needs a watch for each folder. Elsewhere one watch covers a tree, and one for each folder would be slow.
RECURSIVE = sys.platform != "linux"


class _Batch(NamedTuple):
    folders: set[str]
    changes: Generator[set[tuple["Change", str]], None, None]


class Watches:
    def __init__(self) -> None:
        self.folders: set[str] = set()
        self._batches: list[_Batch] = []
        self._pending: dict[str, bool] = {}
        self.failed = False
        """Whether changes may have been missed, since the system refused a watch."""

    def covers(self, path: str) -> bool:
        return bool(self.folders) if RECURSIVE else os.path.dirname(path) in self.folders

    def watch(self, folders: set[str]) -> bool:
        """Add the folders that are not watched yet, and say whether there were any."""
        if self.failed or not (fresh := folders - self.folders):
            return False
        # The system allows few batches, so those that have room are made again, together with the new folders.
        roomy = [batch for batch in self._batches if len(batch.folders & folders) < BATCH]
        wanted = sorted(fresh.union(*(batch.folders & folders for batch in roomy)), key=len)
        opened = [self._open(wanted[start : start + BATCH]) for start in range(0, len(wanted), BATCH)]
        if all(opened):
            for batch in roomy:
                self._drain(batch)
                batch.changes.close()
            self._batches = [batch for batch in self._batches if batch not in roomy]
        self.folders = {folder for batch in self._batches for folder in batch.folders}
        return True

    def poll(self) -> dict[str, bool]:
        """The files and folders that have changed since the last call, each with whether it came or went."""
        for batch in self._batches:
            self._drain(batch)
        paths, self._pending = self._pending, {}
        return paths

    def close(self) -> None:
        while self._batches:
            self._batches.pop().changes.close()

    def _open(self, folders: Sequence[str]) -> bool:
        import watchfiles  # It takes 50 ms to import, and no request waits for it.

        # The events gather in the library's own thread. These times make `next` a poll of one millisecond.
        changes = watchfiles.watch(
            *folders,
            watch_filter=None,
            debounce=5,
            step=1,
            rust_timeout=1,
            yield_on_timeout=True,
            force_polling=False,
            recursive=RECURSIVE,
            ignore_permission_denied=False,
        )
        batch = _Batch(set(folders), changes)
        if not self._drain(batch):
            return False
        self._batches.append(batch)
        return True

    def _drain(self, batch: _Batch) -> bool:
        try:
            changes = next(batch.changes, set())
        except (OSError, RuntimeError, UnicodeError) as error:
            log.debug("Cannot watch %d folders: %s", len(batch.folders), error)
            # A folder that has just vanished is no reason to give up: the next listing leaves it out.
            self.failed |= batch in self._batches or all(map(os.path.isdir, batch.folders))
            self._forget(set(batch.folders) if batch in self._batches else set())
            return False
        came_or_went = {path for change, path in changes if change.name != "modified"}
        self._pending = (
            {path: False for _, path in changes} | self._pending | dict.fromkeys(came_or_went, True)
        )
        # A watch goes with its folder, even if another takes the name.
        replaced = came_or_went & self.folders
        if replaced and not RECURSIVE:
            below = tuple(path + os.sep for path in replaced)
            self._forget(replaced | {folder for folder in self.folders if folder.startswith(below)})
        return True

    def _forget(self, folders: set[str]) -> None:
        self.folders = self.folders - folders
        for batch in self._batches:
            batch.folders.difference_update(folders)
