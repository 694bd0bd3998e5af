"""Notices changes made outside the editor. It keeps displays current; no edit's safety depends on it."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from typing import TypeVar

from galley.errors import GalleyError
from galley.workspace.content import list_content
from galley.workspace.policy import is_internal
from galley.workspace.scan import changed_at, folders_that_matter, scan_changes, stamp_of
from galley.workspace.watches import RECURSIVE, FolderWatches, TreeWatches
from galley.workspace.workspace import Workspace

log = logging.getLogger(__name__)

MAX_FOLDERS = 8000
MAX_IGNORED = 100_000
BUSY_SECONDS = 0.05
IDLE_SECONDS = 0.5
LISTING_ROUNDS = 5

T = TypeVar("T")
_Stamps = dict[str, tuple[int, ...]]


class Watcher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._roots = workspace.policy.roots
        self._watches = TreeWatches() if RECURSIVE else FolderWatches()
        self._thread = ThreadPoolExecutor(1, "galley-watcher")
        self._task: asyncio.Task[None] | None = None
        self._updating = asyncio.Lock()
        self._files: set[str] = set()
        self._ignored: set[str] = set()
        self._followed: _Stamps = {}
        self._indexes: _Stamps = {}
        self._root_numbers: _Stamps = {}
        self._record: dict[str, float] = {}
        self._complete_since = math.inf
        self._scans: dict[tuple[float, float], set[str]] = {}
        """What changed before the record was complete, by the moment asked for and that time."""
        self._too_large = False
        self._must_poll = True
        self._woken = asyncio.Event()
        self.started = asyncio.Event()
        """Set once the watches are in place, or the system has refused them."""

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._run(), name="watcher")

    async def close(self) -> None:
        self._complete_since = math.inf
        if task := self._task:
            self._task = None
            task.cancel()
            await asyncio.wait([task])
            async with self._updating:
                await self._off_loop(self._watches.close)
        self._thread.shutdown(wait=False)

    def follow(self, paths: Iterable[str]) -> None:
        """Report changes to these files too, even if they are ignored or lie past a limit."""
        for path in paths:
            if path not in self._followed:
                self._followed[path] = stamp_of(path)
                self.wake()

    def wake(self) -> None:
        """There is something else to watch, such as another root."""
        self._woken.set()

    async def changed_since(self, moment: float) -> set[str]:
        """The files, not ignored, that were changed, created or deleted on disk since that `time.time()`.

        Where the name of a deleted file cannot be known, its folder stands for it.
        """
        if self._complete_since < math.inf:
            # Half an update would lose its events.
            await asyncio.shield(self._update())
            if self._must_poll:
                self.wake()
        since = self._complete_since
        recorded = {path for path, changed in self._record.items() if changed >= moment}
        if since <= moment:
            return recorded
        if (scanned := self._scans.get((moment, since))) is not None:
            return scanned | recorded
        listing = await list_content(roots := self._workspace.policy.roots)
        scanned = await asyncio.to_thread(scan_changes, roots, listing.paths, moment)
        if since < math.inf:
            self._scans[moment, since] = scanned
        return scanned | recorded

    async def _run(self) -> None:
        try:
            await self._list(afresh=True)
            await self._update(thorough=True)
            self.started.set()
            pause = BUSY_SECONDS
            while True:
                await self._rest()
                await asyncio.sleep(pause)
                self._woken.clear()
                began = time.monotonic()
                if await self._update():
                    # A build that keeps making files must not keep a core busy with listing them.
                    pause = max(BUSY_SECONDS, 4 * (time.monotonic() - began))
                else:
                    pause = min(IDLE_SECONDS, pause * 1.2) if self._must_poll else BUSY_SECONDS
        except GalleyError as error:
            log.warning("Changes outside the editor will not be noticed at once: %s", error)
        finally:
            self._complete_since = math.inf
            self.started.set()

    async def _rest(self) -> None:
        """Where the system tells of every change, an idle watcher does nothing at all."""
        if self._must_poll or (descriptor := self._watches.descriptor) is None:
            return
        loop = asyncio.get_running_loop()
        loop.add_reader(descriptor, self.wake)
        try:
            await self._woken.wait()
        finally:
            loop.remove_reader(descriptor)

    async def _update(self, *, thorough: bool = False) -> bool:
        """Take in what has happened, and say whether anything has."""
        async with self._updating:
            if self._task is None:
                return False
            events, followed = await self._off_loop(self._poll, dict(self._followed), thorough)
            if self._root_numbers != self._numbers_now():
                await self._begin_again()
            if self._watches.failed or self._watches.overflowed:
                self._complete_since = math.inf
            if self._watches.overflowed:
                await self._list(afresh=True)
            is_restaged = any(stamp_of(index) != stamp for index, stamp in self._indexes.items())
            if not (events or followed or is_restaged):
                return False
            self._followed.update(followed)
            await self._report(events & self._files, followed, changed_at)
            if not self._too_large and (is_restaged or await self._off_loop(self._needs_listing, events)):
                await self._report(await self._list(), (), lambda path: _arrived_at(path, events))
                unlisted = await self._off_loop(lambda: {*filter(os.path.isfile, events - self._files)})
                self._ignored = unlisted | (self._ignored if len(self._ignored) < MAX_IGNORED else set())
            return True

    async def _begin_again(self) -> None:
        """The roots are other ones, or other folders have taken their names. A watch stays with its folder."""
        self._complete_since, self._must_poll, earlier = math.inf, True, self._root_numbers
        await self._off_loop(self._watches.reset)
        await self._list(afresh=True)
        replaced = {
            root for root, number in self._root_numbers.items() if earlier.get(root, number) != number
        }
        await self._report(replaced, self._followed, lambda root: time.time())

    def _numbers_now(self) -> _Stamps:
        return {root: stamp_of(root)[:1] for root in self._workspace.policy.roots}

    def _poll(self, followed: _Stamps, thorough: bool) -> tuple[set[str], _Stamps]:
        polled = self._watches.poll()
        if any(map(polled.get, self._roots)):
            # A new folder can get the number of one that was just removed.
            self._root_numbers = dict.fromkeys(self._roots, (-1,))
        # A file may have been missing from a listing only because it was being saved.
        self._ignored.difference_update(path for path, came_or_went in polled.items() if came_or_went)
        events = {path for path in polled if not self._is_internal(path)}
        uncovered = [path for path in followed if not self._watches.covers(path)]
        self._must_poll = (
            bool(uncovered) or self._watches.descriptor is None or () in self._root_numbers.values()
        )
        doubtful = followed if thorough or events else uncovered
        return events, {path: stamp for path in doubtful if (stamp := stamp_of(path)) != followed[path]}

    def _is_internal(self, path: str) -> bool:
        return any(map(is_internal, path[len(self._workspace.policy.root_of(path) or "") :].split(os.sep)))

    def _needs_listing(self, events: set[str]) -> bool:
        return any(
            os.path.basename(path) == ".gitignore"
            or os.path.isdir(path)
            or (not os.path.isfile(path) if path in self._files else path not in self._ignored)
            for path in events
        )

    async def _list(self, *, afresh: bool = False) -> set[str]:
        """Bring the files and the watches up to date, and give the files that came or went."""
        if afresh:
            self._roots = self._workspace.policy.roots
            self._root_numbers = self._numbers_now()
        before, complete = self._files, False
        changed: set[str] = set()
        for _ in range(LISTING_ROUNDS):
            listing = await list_content(self._roots)
            self._indexes = listing.indexes
            self._too_large = not listing.complete
            if self._too_large:
                # As with a home folder for a root: only the followed files are worth the effort.
                self._complete_since = math.inf
                return set()
            self._files = await self._off_loop(_as_set, listing.paths)
            whole, added = await self._off_loop(self._watch)
            # Files may have appeared in a new folder before its watch did.
            if not (added and whole):
                complete = whole and not self._watches.failed
                break
            changed |= await self._off_loop(self._in_folders, added)
        self._complete_since = min(self._complete_since, time.time()) if complete else math.inf
        if afresh:
            return set()
        return changed | await self._off_loop(before.symmetric_difference, self._files)

    def _watch(self) -> tuple[bool, set[str]]:
        """Whether every folder that matters was named, and those that were new."""
        if RECURSIVE:
            folders, whole = set(self._roots), True
        else:
            folders, whole = folders_that_matter(self._roots, self._files, MAX_FOLDERS)
        fresh = set(filter(os.path.isdir, folders - self._watches.folders))
        return whole, fresh if self._watches.watch(fresh | (folders & self._watches.folders)) else set()

    def _in_folders(self, folders: set[str]) -> set[str]:
        """A folder that was swapped for another has files with the same names, and no event for them."""
        return {path for path in self._files if path.rpartition(os.sep)[0] in folders}

    async def _report(self, files: set[str], followed: Iterable[str], when: Callable[[str], float]) -> None:
        self._record.update(await self._off_loop(lambda: {path: when(path) for path in files}))
        for count, path in enumerate(files.union(followed), 1):
            self._workspace.changed(path)
            if count % 200 == 0:
                await asyncio.sleep(0)

    async def _off_loop(self, function: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)


def _arrived_at(path: str, events: set[str]) -> float:
    """A file that moved with a folder keeps its own time, so that folder's counts too."""
    return max(
        changed_at(each)
        for each in (path, *map(str, PurePath(path).parents))
        if each in events or each == path
    )


def _as_set(paths: list[str]) -> set[str]:
    """A loop in Python lets go of the GIL now and then, which `set(paths)` does not."""
    return {path for path in paths}  # noqa: C416
