"""What has changed in a tree since the last look, at a cost that follows the changes where the system allows."""

import contextlib
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from galley.errors import GalleyError
from galley.sandbox.scratch import unlock
from galley.workspace.notifier import Notifier

MAX_ENTRIES = 1_000_000
TICK_NS = 20_000_000
"""File times come from a coarse clock. Two writes within one tick can leave the same time."""

_DEPENDENCIES = re.compile(r"[/\\](node_modules|site-packages)[/\\]")


def dependency_folder(path: str) -> str:
    """The folder of installed packages that `path` lies in, if any."""
    found = _DEPENDENCIES.search(path)
    return path[: found.end(1)] if found else ""


class Survey:
    """Folders that cannot be watched are listed at every look, and their files compared by status."""

    def __init__(
        self, tops: Sequence[str], enters: Callable[[str], bool], stop: threading.Event, *, own: bool = False
    ) -> None:
        """In a tree that is Galley's `own`, a closed folder is opened instead of counting as empty."""
        self.folders: dict[str, dict[str, int]] = {}
        """The stamp of each entry by name. A folder's is negative."""
        self._tops = tops
        self._enters = enters
        self._stop = stop
        self._own = own
        self._notifier = Notifier()
        self._polled: set[str] = set()
        self._entries = self._looked = self._newest = 0

    def changes(self, only: Iterable[str] | None = None) -> set[str]:
        """The paths added, changed or removed; at first, all. With `only`, no other folder is polled."""
        since, self._looked = self._looked - TICK_NS, time.time_ns()
        news = self._notifier.read()
        for top in self._tops:
            number = self._notifier.watched.get(top)
            if number and not (self._notifier.watch(top) and self._notifier.watched[top] == number):
                news.lost, since = True, 0
        polled = self._polled if only is None else self._polled.intersection(only)
        # Installers replace whole packages, so their insides are polled only when the list of them changes.
        resting = {each for each in polled if dependency_folder(each)} if only is None else set()
        due = set(self.folders) if news.lost else news.folders | (polled - resting)
        due.update(top for top in self._tops if top not in self.folders)
        changed = set(news.paths)
        self._visit(due, changed, since if news.lost else None)
        if resting:
            installs = set(map(dependency_folder, changed))
            self._visit({each for each in resting if dependency_folder(each) in installs}, changed, None)
        # Whatever is read from here on is either final, or will have another stamp at the next look.
        if 0 < (wait := self._newest + TICK_NS - time.time_ns()) <= TICK_NS:
            time.sleep(wait / 1e9)
        return changed

    def close(self) -> None:
        self._notifier.close()

    def _visit(self, folders: set[str], changed: set[str], since: int | None) -> None:
        pending = deque((folder, False) for folder in sorted(folders))
        while pending:
            if self._stop.is_set():
                raise GalleyError("The session is closing.")
            if self._entries > MAX_ENTRIES:
                raise GalleyError(
                    f"Commands cannot run in a workspace of over {MAX_ENTRIES:,} files. Open a smaller folder."
                )
            folder, is_new = pending.popleft()
            if not (self._enters(folder) if is_new else folder in self.folders or folder in self._tops):
                continue
            old = self.folders.get(folder, {})
            self.folders[folder] = new = self._list(folder, changed, since)
            self._entries += len(new) - len(old)
            if new == old and folder in self._polled:
                continue
            prefix = os.path.join(folder, "")
            for name in old.keys() | new.keys():
                path, before, after = prefix + name, old.get(name), new.get(name)
                if before == after and path not in changed:
                    continue
                changed.add(path)
                if before is not None and before < 0:
                    self._forget(path, changed)
                if after is not None and after < 0:
                    pending.append((path, True))

    def _list(self, folder: str, changed: set[str], since: int | None) -> dict[str, int]:
        if self._own:
            with contextlib.suppress(OSError):
                unlock(folder)
        watched = self._notifier.watch(folder)
        (self._polled.discard if watched else self._polled.add)(folder)
        stamps = {}
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError:
            return {}
        for entry in entries:
            try:
                if entry.is_dir(follow_symlinks=False) and not _is_junction(entry):
                    stamps[entry.name] = -1 - entry.inode()
                elif watched:
                    stamps[entry.name] = 0
                    if since is not None and entry.stat(follow_symlinks=False).st_ctime_ns >= since:
                        changed.add(entry.path)
                else:
                    status = entry.stat(follow_symlinks=False)
                    times = status.st_mtime_ns, status.st_ctime_ns
                    stamps[entry.name] = abs(hash((status.st_ino, status.st_size, status.st_mode, times)))
                    if self._newest < times[1] <= time.time_ns():
                        self._newest = times[1]
            except OSError:
                continue
        return stamps

    def _forget(self, top: str, changed: set[str]) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            self._notifier.forget(folder)
            self._polled.discard(folder)
            for name, stamp in self.folders.pop(folder, {}).items():
                self._entries -= 1
                changed.add(path := os.path.join(folder, name))
                if stamp < 0:
                    pending.append(path)


def _is_junction(entry: os.DirEntry[str]) -> bool:
    return os.name == "nt" and bool(getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0))
