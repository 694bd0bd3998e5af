"""Tells displays and check results about changes on disk to files that are not ignored.

A check's freshness depends on it. No edit's safety does: content is compared again before an apply.
"""

import asyncio
import contextlib
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Iterable

from galley.errors import GalleyError
from galley.workspace.disk import stamp_of
from galley.workspace.folders import SCRATCH
from galley.workspace.layout import Layout
from galley.workspace.policy import folders_above, is_internal
from galley.workspace.tree import Changes, Trees
from galley.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_PACKAGE = re.compile(r"[/\\](node_modules|site-packages)($|[/\\](?!\.(?!pnpm|bin)))")

MAX_DISPLAY_FOLDERS = 8000
"""Until a check result needs the whole tree. The workspace may be someone's home folder."""
DEBOUNCE_SECONDS = 0.05
POLL_SECONDS = 0.5
USES_WATCHFILES = sys.platform != "linux"
"""Its events only say which folders to poll. On Linux it would set a second watch on every folder."""


class Watcher:
    def __init__(self, workspace: Workspace) -> None:
        self.own_outputs: list[os.stat_result] = []
        """Files that take Galley's own output, as in `galley run 2> log.txt`. Their changes do not count."""
        self._workspace = workspace
        self._record: _Record | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._updating = asyncio.Lock()
        self._woken = asyncio.Event()
        self._is_closed = False
        self._followed: dict[str, object] = {}
        self._hinted: set[str] = set()

    def start(self) -> None:
        if not (self._tasks or self._is_closed):
            self._tasks.append(asyncio.create_task(self._run(), name="watcher"))

    async def close(self) -> None:
        self._is_closed = True
        if self._record:
            self._record.cursor.stop.set()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._update(complete=False)

    def follow(self, paths: Iterable[str]) -> None:
        """Report changes to these files too, even if they are ignored or in a folder without a watch."""
        self._followed |= {path: stamp_of(path) for path in paths if path not in self._followed}
        self.wake()

    def wake(self) -> None:
        """Look again soon, as after the roots have changed."""
        self._woken.set()

    async def changed_since(self, moment: float, command: str = "") -> set[str]:
        """The files, not ignored, that were changed, created or deleted on disk since that `time.time()`.

        Ignored paths count if a check plainly needs them: installed packages, secret files such as `.env`, a
        folder that was removed as a whole, and those that `command` names.
        Where the names cannot be known, as for a file deleted before Galley started, a folder stands for them.
        """
        self.start()
        record = await asyncio.shield(self._update(complete=True))
        if not record:
            return set(self._workspace.policy.roots)
        changed = {path for path, changed_at in record.times.items() if changed_at >= moment}
        policy, words = self._workspace.policy, set(re.split(r"[^\w.@-]+", command))
        changed.update(
            path
            for path, changed_at in record.ignored_times.items()
            if changed_at >= moment and (os.path.basename(path) in words or policy.secrets.covers(path))
        )
        own = {status.st_ino for status in self.own_outputs}
        named = changed - set(map(os.path.dirname, changed))
        return {path for path in named if not (own and (stamp := stamp_of(path)) and stamp.inode in own)}

    async def _run(self) -> None:
        while True:
            began = time.monotonic()
            await asyncio.shield(self._update(complete=False))
            # A build that keeps making files must not keep a core busy with listing them.
            pause = 4 * min(POLL_SECONDS, time.monotonic() - began)
            await self._wait()
            await asyncio.sleep(max(DEBOUNCE_SECONDS, pause))

    async def _wait(self) -> None:
        """Until something may have changed. If inotify covers all that matters, there is no polling."""
        loop, inotify = asyncio.get_running_loop(), self._record and self._record.cursor.tree.inotify
        folders = {*self._workspace.policy.roots, *map(os.path.dirname, self._followed)}
        seconds = None if inotify and folders <= inotify.watched.keys() else POLL_SECONDS
        with contextlib.ExitStack() as stack, contextlib.suppress(TimeoutError):
            if inotify and inotify.descriptor is not None:
                # A duplicate, since the tree may be closed during the wait.
                stack.callback(os.close, descriptor := os.dup(inotify.descriptor))
                loop.add_reader(descriptor, self.wake)
                stack.callback(loop.remove_reader, descriptor)
            async with asyncio.timeout(seconds):
                await self._woken.wait()
        self._woken.clear()

    async def _update(self, *, complete: bool) -> "_Record | None":
        """Take in what has happened, and tell the listeners. None if the tree cannot be read."""
        async with self._updating:
            record, changed = await self._current_record(), set[str]()
            hinted, self._hinted = self._hinted, set()
            try:
                changed = await asyncio.to_thread(record.update, hinted, complete) if record else changed
            except GalleyError as error:
                log.debug("Changes on disk cannot be followed: %s", error)
                record = None
            stamps = await asyncio.to_thread(
                lambda paths: {each: stamp_of(each) for each in paths}, [*self._followed]
            )
            changed.update(path for path, _ in stamps.items() - self._followed.items())
            self._followed |= stamps
            for count, path in enumerate(changed, 1):
                self._workspace.changed(path)
                if count % 200 == 0:
                    await asyncio.sleep(0)
            return record

    async def _current_record(self) -> "_Record | None":
        """A new one whenever the roots have changed, and none after `close`."""
        roots, loop = self._workspace.policy.roots, asyncio.get_running_loop()
        if self._record and (self._is_closed or self._record.layout.roots != roots):
            self._record.cursor.stop.set()
            self._record.cursor.close()
            self._record = None
        if not (self._record or self._is_closed):
            self._record = await asyncio.to_thread(_Record, roots, self._workspace.trees)
            self._record.cursor.on_change = lambda: loop.call_soon_threadsafe(self.wake)
            if USES_WATCHFILES and not self._is_closed:
                self._tasks.append(asyncio.create_task(self._listen(roots, self._record.cursor.stop)))
            self.wake()
        return self._record

    async def _listen(self, roots: list[str], until: threading.Event) -> None:
        import watchfiles  # It takes 50 ms to import, and Linux does without it.

        try:
            async for events in watchfiles.awatch(*roots, watch_filter=None, stop_event=until):
                self._hinted.update(os.path.dirname(path) for _, path in events)
                self.wake()
        except (OSError, RuntimeError, UnicodeError) as error:
            log.warning("Changes outside the editor will not be shown at once: %s", error)


class _Record:
    def __init__(self, roots: list[str], trees: Trees) -> None:
        self.times: dict[str, float] = {}
        """When each path that counts for every check last changed; and each folder, up to the first listing."""
        self.ignored_times: dict[str, float] = {}
        """When anything last changed in each outermost ignored path."""
        self.layout = Layout(roots)
        self.cursor = trees.cursor(self.layout.mount_roots, self._enters, threading.Event())
        self._ignores = self.layout.ignores()
        self._indexes: list[object] = []
        self._wants_all = False

    def update(self, hinted: set[str], complete: bool) -> set[str]:
        """The files changed since the last call. With `complete`, folders without a watch are polled too."""
        is_first, widened = not self.times, complete and not self._wants_all
        self._wants_all |= complete
        changes = self.cursor.read(self._enters if complete else hinted.__contains__, rules_changed=widened)
        # Git ignores no file that it tracks, so its index is part of the rules.
        indexes: list[object] = [self.layout.repository_at(top).index_stamp() for top in self.layout.tops]
        rules = {".gitignore", ".git", "pyvenv.cfg"}.intersection(map(os.path.basename, changes))
        if not is_first and (rules or indexes != self._indexes):
            self._ignores = self.layout.ignores()
            changes |= self.cursor.read(hinted.__contains__, rules_changed=True)
        self._indexes = indexes
        if is_first:
            changes |= dict.fromkeys(self.layout.mount_roots, True)
            self.times = {path: _changed_at(path) for path in changes if self._counts(path, changes[path])}
            # Galley's own folder comes and goes with the editor.
            for root in self.layout.roots:
                scratch = stamp_of(os.path.join(root, SCRATCH))
                if scratch and abs(scratch.changed_ns / 1e9 - self.times.get(root, 0)) < 0.1:
                    self.times[root] = 0
            return set()
        files = {path for path in changes if not changes[path] and self._counts(path, False)}
        # A file that moved with its folder keeps its own time, so the folder's counts too.
        moved = {path: [each for each in folders_above(path) if each in changes] for path in files}
        self.times = _latest(
            self.times, {path: max(map(_changed_at, (path, *moved[path]))) for path in files}
        )
        return files | self._note_ignored(changes)

    def _note_ignored(self, changes: Changes) -> set[str]:
        """Record changes by their outermost ignored path. Gives those that count for every check."""
        ignored: dict[str, float] = {}
        needed: dict[str, float] = {}
        for path, is_folder in changes.items():
            is_implied = os.path.dirname(path) in changes or "__pycache__" in path
            if not is_implied and (top := self._ignores.outermost(path, is_folder)):
                # A hidden folder is most likely a tool's own, such as `.next`.
                is_lost = is_folder and path == top and not os.path.lexists(path)
                is_needed = _PACKAGE.search(path) or (
                    is_lost and not re.match(r"\.(?!venv)", os.path.basename(top))
                )
                times = needed if is_needed else ignored
                times[top] = max(times.get(top, 0), _changed_at(path))
        self.times, self.ignored_times = _latest(self.times, needed), _latest(self.ignored_times, ignored)
        return set(needed)

    def _enters(self, folder: str) -> bool:
        return (self._wants_all or len(self.cursor.folders) < MAX_DISPLAY_FOLDERS) and self._counts(
            folder, True
        )

    def _counts(self, path: str, is_folder: bool) -> bool:
        return not (is_internal(os.path.basename(path)) or self._ignores.outermost(path, is_folder))


def _latest(times: dict[str, float], more: dict[str, float]) -> dict[str, float]:
    """A new dictionary, since another thread may be reading the old one."""
    return times | {path: max(moment, times.get(path, 0)) for path, moment in more.items()} if more else times


def _changed_at(path: str) -> float:
    """When `path` last changed. For one that is gone, the nearest folder above gives the latest possible time."""
    stamp = next(filter(None, map(stamp_of, (path, *folders_above(path)))))
    # A modification time can be set to anything, and one in the future says nothing.
    return max(stamp.changed_ns, stamp.modified_ns if stamp.modified_ns <= time.time_ns() else 0) / 1e9
