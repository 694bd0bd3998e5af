"""Tells displays and check results about changes on disk to files that are not ignored.

A check's freshness depends on it. No edit's safety does: content is compared again before an apply.
"""

import asyncio
import contextlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable

from galley.errors import GalleyError
from galley.workspace.disk import stamp_of
from galley.workspace.folders import SCRATCH
from galley.workspace.layout import Layout
from galley.workspace.policy import folders_above, is_internal
from galley.workspace.tree import Changes, Trees
from galley.workspace.workspace import Workspace

log = logging.getLogger(__name__)

MAX_DISPLAY_FOLDERS = 8000
"""Until a check result needs the whole tree. The workspace may be someone's home folder."""
DEBOUNCE_SECONDS = 0.05
POLL_SECONDS = 0.5
SAME_MOMENT_SECONDS = 0.1
USES_WATCHFILES = sys.platform != "linux"
"""Its events only say which folders to poll. On Linux it would set a second watch on every folder."""


class Watcher:
    def __init__(self, workspace: Workspace) -> None:
        self.started = asyncio.Event()
        """Set once the tree has been listed."""
        self._workspace = workspace
        self._record: _Record | None = None
        self._task: asyncio.Task[None] | None = None
        self._listening: asyncio.Task[None] | None = None
        self._updating = asyncio.Lock()
        self._woken = asyncio.Event()
        self._stop = threading.Event()
        self._followed: dict[str, object] = {}
        self._hinted: set[str] = set()

    def start(self) -> None:
        if not (self._task or self._stop.is_set()):
            self._task = asyncio.create_task(self._run(), name="watcher")

    async def close(self) -> None:
        self._stop.set()
        await _cancel(self._task)
        async with self._updating:
            await self._release()

    def follow(self, paths: Iterable[str]) -> None:
        """Report changes to these files too, even if they are ignored or in a folder without a watch."""
        self._followed |= {path: stamp_of(path) for path in paths if path not in self._followed}
        self.wake()

    def wake(self) -> None:
        """Look again soon, as after the roots have changed."""
        self._woken.set()

    async def changed_since(self, moment: float) -> set[str]:
        """The files, not ignored, that were changed, created or deleted on disk since that `time.time()`.

        Where the names cannot be known, as for a file deleted before Galley started, a folder stands for them.
        """
        self.start()
        if record := await asyncio.shield(self._update(complete=True)):
            return await asyncio.to_thread(record.changed_since, moment)
        return set(self._workspace.policy.roots)

    async def _run(self) -> None:
        while True:
            began = time.monotonic()
            await asyncio.shield(self._update(complete=False))
            self.started.set()
            # A build that keeps making files must not keep a core busy with listing them.
            pause = min(POLL_SECONDS * 4, 4 * (time.monotonic() - began))
            await self._wait()
            await asyncio.sleep(max(DEBOUNCE_SECONDS, pause))

    async def _wait(self) -> None:
        """Until something may have changed. If inotify covers all that matters, there is no polling."""
        loop, inotify = asyncio.get_running_loop(), self._record and self._record.cursor.inotify
        folders = {*self._workspace.policy.roots, *map(os.path.dirname, self._followed)}
        with contextlib.ExitStack() as stack, contextlib.suppress(TimeoutError):
            if inotify and inotify.descriptor is not None:
                # A duplicate, since the tree may be closed during the wait.
                stack.callback(os.close, descriptor := os.dup(inotify.descriptor))
                loop.add_reader(descriptor, self.wake)
                stack.callback(loop.remove_reader, descriptor)
            async with asyncio.timeout(
                None if inotify and folders <= inotify.watched.keys() else POLL_SECONDS
            ):
                await self._woken.wait()
        self._woken.clear()

    async def _update(self, *, complete: bool) -> "_Record | None":
        """Take in what has happened, and tell the listeners. None if the tree cannot be read."""
        async with self._updating:
            try:
                record = await self._current_record()
                hinted, self._hinted = self._hinted, set()
                changed = await asyncio.to_thread(record.update, hinted, complete)
            except GalleyError as error:
                log.debug("Changes on disk cannot be followed: %s", error)
                record, changed = None, set()
            stamps = await asyncio.to_thread(list, map(stamp_of, paths := list(self._followed)))
            for path, stamp in zip(paths, stamps, strict=True):
                if stamp != self._followed[path]:
                    self._followed[path] = stamp
                    changed.add(path)
            for count, path in enumerate(changed, 1):
                self._workspace.changed(path)
                if count % 200 == 0:
                    await asyncio.sleep(0)
            return record

    async def _current_record(self) -> "_Record":
        if self._stop.is_set():
            raise GalleyError("The workspace is closing.")
        roots, loop = self._workspace.policy.roots, asyncio.get_running_loop()
        if not self._record or self._record.layout.roots != roots:
            await self._release()
            self._record = await asyncio.to_thread(_Record, roots, self._workspace.trees, self._stop)
            self._record.cursor.on_change = lambda: loop.call_soon_threadsafe(self.wake)
            self._listening = (
                asyncio.create_task(self._listen(roots, self._record.closed)) if USES_WATCHFILES else None
            )
            self.wake()
        return self._record

    async def _release(self) -> None:
        if record := self._record:
            self._record = None
            record.cursor.close()
            record.closed.set()
            await _cancel(self._listening)

    async def _listen(self, roots: list[str], stop: threading.Event) -> None:
        import watchfiles  # It takes 50 ms to import, and Linux does without it.

        try:
            async for events in watchfiles.awatch(
                *roots, watch_filter=None, force_polling=False, stop_event=stop
            ):
                self._hinted.update(os.path.dirname(path) for _, path in events)
                self.wake()
        except (OSError, RuntimeError, UnicodeError) as error:
            log.warning("Changes outside the editor will not be shown at once: %s", error)


class _Record:
    """When each file that is not ignored last changed. Its methods block."""

    def __init__(self, roots: list[str], trees: Trees, stop: threading.Event) -> None:
        self.layout = Layout(roots)
        self.cursor = trees.cursor(self.layout.mount_roots, self._enters, stop)
        self.closed = threading.Event()
        self._ignores = self.layout.ignores()
        self._indexes: list[object] = []
        self._times: dict[str, float] = {}
        self._complete_since = 0.0
        self._wants_all = self._is_partial = False
        self._scans: dict[float, set[str]] = {}

    def update(self, hinted: set[str], complete: bool) -> set[str]:
        """The files changed since the last call. With `complete`, folders without a watch are polled too."""
        is_first, widened = not self._complete_since, complete and self._is_partial
        self._wants_all |= complete
        polls: Callable[[str], bool] = self._enters if complete else hinted.__contains__
        changes = self.cursor.read(polls, rules_changed=widened)
        # Git ignores no file that it tracks, so its index is part of the rules.
        indexes: list[object] = [self.layout.repository_at(top).index_stamp() for top in self.layout.tops]
        rules = {".gitignore", ".git", "pyvenv.cfg"}.intersection(map(os.path.basename, changes))
        if not is_first and (rules or indexes != self._indexes):
            self._ignores = self.layout.ignores()
            changes |= self.cursor.read(hinted.__contains__, rules_changed=True)
        self._indexes = indexes
        if is_first or widened:
            self._complete_since, self._is_partial = time.time(), self._is_partial and not complete
        files = [path for path in changes if not (is_first or changes[path]) and self._counts(path, False)]
        # A file that moved with its folder keeps its own time, so the folder's counts too.
        self._times = self._times | {
            path: max(_changed_at(each) for each in (path, *folders_above(path)) if each in changes)
            for path in files
        }
        return set(files)

    def changed_since(self, moment: float) -> set[str]:
        if moment < self._complete_since and moment not in self._scans:
            self._scans[moment] = self._scan(moment)
        return self._scans.get(moment, set()) | {path for path, at in self._times.items() if at >= moment}

    def _scan(self, moment: float) -> set[str]:
        """What file times say about a moment before the record began.

        A deleted file leaves no name behind, so a folder that changed for no other known reason stands for it.
        """
        entries = self.cursor.entries() | dict.fromkeys(self.layout.mount_roots, True)
        changed = {
            path
            for path, is_folder in entries.items()
            if _changed_at(path) >= moment
            and self._counts(path, is_folder)
            and not (is_folder and self._is_explained(path, moment, entries))
        }
        return changed - set(map(os.path.dirname, changed))

    def _is_explained(self, folder: str, moment: float, entries: Changes) -> bool:
        """Whether Galley made its own folder there just then, or it holds only ignored files, some of them new."""
        paths = [os.path.join(folder, name) for name in self.cursor.folders.get(folder, ())]
        if (scratch := os.path.join(folder, SCRATCH)) in paths:
            return abs(_changed_at(scratch) - _changed_at(folder)) < SAME_MOMENT_SECONDS
        is_ignored = not any(self._counts(path, entries.get(path, False)) for path in paths)
        return is_ignored and any(_changed_at(path) >= moment for path in paths)

    def _enters(self, folder: str) -> bool:
        is_full = not self._wants_all and len(self.cursor.folders) >= MAX_DISPLAY_FOLDERS
        self._is_partial |= is_full
        return not is_full and self._counts(folder, True)

    def _counts(self, path: str, is_folder: bool) -> bool:
        return not (is_internal(os.path.basename(path)) or self._ignores.outermost(path, is_folder))


def _changed_at(path: str) -> float:
    """When `path` last changed. For one that is gone, the nearest folder above gives the latest possible time."""
    for each in (path, *folders_above(path)):
        with contextlib.suppress(OSError):
            status = os.lstat(each)
            # A modification time can be set to anything, and one in the future says nothing.
            return max(status.st_ctime, status.st_mtime if status.st_mtime <= time.time() else 0)
    return time.time()


async def _cancel(task: asyncio.Task[None] | None) -> None:
    if task:
        task.cancel()
        await asyncio.wait([task])
