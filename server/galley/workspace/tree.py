"""The one record of what is on disk. The watcher and every sandbox read its changes, each through a cursor.

A folder with an inotify watch is listed again only after an event. Any other folder is polled: it is listed
when a reader asks, and its files are compared by their status.
"""

import contextlib
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from galley.errors import GalleyError
from galley.workspace.disk import long_path
from galley.workspace.inotify import Inotify

MAX_ENTRIES = 1_000_000
TICK_NS = 20_000_000
"""File times come from a coarse clock. Two writes within one tick can leave the same time."""

Changes = dict[str, bool]
"""Paths that were added, changed or removed. True marks a folder."""
FolderTest = Callable[[str], bool]

_DEPENDENCIES = re.compile(r"[/\\](node_modules|site-packages)[/\\]")


def dependency_folder(path: str) -> str:
    """The folder of installed packages that `path` lies in, if any."""
    found = _DEPENDENCIES.search(path)
    return path[: found.end(1)] if found else ""


class Trees:
    """Shares one tree among all who name the same folders, and one allowance of watches among all trees."""

    def __init__(self) -> None:
        self.open: dict[frozenset[str], Tree] = {}
        self.lock = threading.Lock()

    def cursor(self, tops: Iterable[str], enters: FolderTest, stop: threading.Event) -> "Cursor":
        """The tree holds each folder that any of its cursors `enters`. Setting `stop` ends a long read."""
        with self.lock:
            if (key := frozenset(tops)) not in self.open:
                self.open[key] = Tree(key, Inotify(self._count_watches))
            self.open[key].cursors += (cursor := Cursor(self, self.open[key], enters, stop),)
            return cursor

    def _count_watches(self) -> int:
        return sum(len(tree.inotify.watched) for tree in list(self.open.values()))


@dataclass(eq=False)
class Cursor:
    """One reader's place in a tree's changes. Cursors may be on different threads."""

    trees: Trees
    tree: "Tree"
    enters: FolderTest
    stop: threading.Event
    on_change: Callable[[], object] = lambda: None
    """Called on another reader's thread when that one has found changes."""
    before_listing: Callable[[str], None] = lambda folder: None
    unread: Changes | None = None
    """None until the first read."""

    @property
    def folders(self) -> dict[str, dict[str, int]]:
        return self.tree.folders

    def read(self, polls: FolderTest | None = None, *, rules_changed: bool = False) -> Changes:
        """What has changed since the last read; the first time, every path. It blocks.

        `polls` limits which unwatched folders are listed. `rules_changed` says that `enters` has new answers.
        """
        with self.tree.lock:
            if self.unread is None:
                self.unread, rules_changed = dict(self.tree.entries()), True
            self.tree.refresh(self, polls, rules_changed)
            changes, self.unread = self.unread, {}
            return changes

    def close(self) -> None:
        with self.trees.lock:
            if self.tree.cursors == (self,):
                self.trees.open.pop(self.tree.tops).inotify.close()
            self.tree.cursors = tuple(each for each in self.tree.cursors if each is not self)


class Tree:
    """Unfinished work is kept here, so that a read that is stopped loses nothing for the other cursors."""

    def __init__(self, tops: frozenset[str], inotify: Inotify) -> None:
        self.tops = tops
        self.inotify = inotify
        self.folders: dict[str, dict[str, int]] = {}
        """Each folder's entries by name, with a stamp that is negative for a folder."""
        self.cursors: tuple[Cursor, ...] = ()
        self.lock = threading.Lock()
        self._inodes: dict[str, int | None] = {}
        self._polled: set[str] = set()
        self._to_list: set[str] = set()
        self._to_enter: deque[str] = deque()
        self._written: set[str] = set()
        self._changes: Changes = {}
        self._lost_since: int | None = None
        """After inotify's queue has overflowed: the time from which files count as written."""
        self._size = self._refreshed = self._newest = 0

    def entries(self) -> Iterable[tuple[str, bool]]:
        for folder, stamps in self.folders.items():
            prefix = os.path.join(folder, "")
            yield from ((prefix + name, stamp < 0) for name, stamp in stamps.items())

    def refresh(self, reader: Cursor, polls: FolderTest | None, rules_changed: bool) -> None:
        self._take_events()
        polled = set(filter(polls, self._polled))
        # Installers replace whole packages, so their insides are polled only when the list of them changes.
        installed = set(filter(dependency_folder, self._polled))
        self._to_list |= polled if polls else polled - installed
        if rules_changed:
            self._to_enter += (
                path for path, is_folder in self.entries() if is_folder and path not in self.folders
            )
        self._work(reader)
        installs = set(map(dependency_folder, self._changes)) if installed else ()
        self._to_list.update(each for each in installed if dependency_folder(each) in installs)
        self._work(reader)
        changes, self._changes, self._written, self._lost_since = self._changes, {}, set(), None
        for cursor in self.cursors:
            if changes and cursor.unread is not None:
                _merge(cursor.unread, changes.items())
                if cursor is not reader:
                    cursor.on_change()
        # After this wait, whatever is read from a polled file is final or has another stamp at the next poll.
        if 0 < (wait := self._newest + TICK_NS - time.time_ns()) <= TICK_NS:
            time.sleep(wait / 1e9)

    def _take_events(self) -> None:
        since, self._refreshed = self._refreshed - TICK_NS, time.time_ns()
        folders, written, overflowed = self.inotify.read()
        self._to_list |= self.folders.keys() if overflowed else folders
        self._written |= written
        if overflowed:
            self._lost_since = self._lost_since or since
        # No folder above a top reports that another has taken its name.
        for top in self.tops:
            inode = os.lstat(top).st_ino if os.path.isdir(top) else None
            if top in written or top not in self.folders or inode != self._inodes.get(top):
                self._forget(top)
                self._inodes[top], self._changes[top], self.folders[top] = inode, True, {}
                self._to_list.add(top)

    def _work(self, reader: Cursor) -> None:
        for folder in filter(self.folders.__contains__, sorted(self._to_list)):
            self._compare(folder, reader)
        self._to_list.clear()
        while self._to_enter:
            if reader.stop.is_set():
                raise GalleyError("The session is closing.")
            if self._size > MAX_ENTRIES:
                raise GalleyError(
                    f"Commands cannot run in a workspace of over {MAX_ENTRIES:,} files. Open a smaller folder."
                )
            parent, name = os.path.split(folder := self._to_enter.popleft())
            is_there = self.folders.get(parent, {}).get(name, 0) < 0
            if is_there and any(each.unread is not None and each.enters(folder) for each in self.cursors):
                self._compare(folder, reader)

    def _compare(self, folder: str, reader: Cursor) -> None:
        with contextlib.suppress(OSError):
            reader.before_listing(folder)
        old = self.folders.get(folder, {})
        self.folders[folder] = new = self._list(folder)
        self._size += len(new) - len(old)
        if new == old and folder in self._polled:
            return
        prefix = os.path.join(folder, "")
        for name in old.keys() | new.keys():
            path, before, after = prefix + name, old.get(name), new.get(name)
            if before != after or path in self._written:
                _merge(self._changes, [(path, stamp < 0) for stamp in (before, after) if stamp is not None])
                if before is not None and before < 0:
                    self._forget(path)
                if after is not None and after < 0:
                    self._to_enter.append(path)

    def _list(self, folder: str) -> dict[str, int]:
        watched = self.inotify.watch(folder)
        (self._polled.discard if watched else self._polled.add)(folder)
        stamps = {}
        with contextlib.suppress(OSError), os.scandir(long_path(folder)) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    stamps[entry.name] = self._stamp(entry, watched)
        return stamps

    def _stamp(self, entry: os.DirEntry[str], watched: bool) -> int:
        if entry.is_dir(follow_symlinks=False) and not _is_junction(entry):
            return -1 - entry.inode()
        if watched:
            if self._lost_since and entry.stat(follow_symlinks=False).st_ctime_ns >= self._lost_since:
                self._written.add(entry.path)
            return 0
        status = entry.stat(follow_symlinks=False)
        if self._newest < status.st_ctime_ns <= time.time_ns():
            self._newest = status.st_ctime_ns
        return abs(
            hash((status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns))
        )

    def _forget(self, top: str) -> None:
        pending = [top]
        while pending:
            self.inotify.forget(folder := pending.pop())
            self._polled.discard(folder)
            entries = [
                (os.path.join(folder, name), n < 0) for name, n in self.folders.pop(folder, {}).items()
            ]
            self._size -= len(entries)
            _merge(self._changes, entries)
            pending += [path for path, is_folder in entries if is_folder]


def _merge(changes: Changes, more: Iterable[tuple[str, bool]]) -> None:
    """A path that was a file at any point counts as one."""
    for path, is_folder in more:
        changes[path] = is_folder and changes.get(path, True)


def _is_junction(entry: os.DirEntry[str]) -> bool:
    return os.name == "nt" and bool(getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0))
