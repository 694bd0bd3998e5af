"""Keeps copies of projects between runs, within limits, since making one can take many seconds."""

import contextlib
import hashlib
import itertools
import marshal
import os
import time
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from galley.sandbox.scratch import remove, status_of

MAX_BYTES = 10 << 30
MAX_COPIES = 12
MAX_DAYS = 14
MIN_FILES = 1_000
"""A smaller copy is quick to make, and is not kept."""


class KeptCopy:
    """A folder for one project's copy, locked while in use, with a record of which entries match the project.

    The record has the status of both the real file and its copy. So whatever has touched either of them since,
    a command or a crash included, the file no longer matches and is copied again.
    """

    def __init__(self, place: str, mount_roots: Sequence[str]) -> None:
        self._store = os.path.join(place, "copies")
        name = hashlib.sha256(os.fsencode("\0".join(mount_roots))).hexdigest()[:8]
        for number in itertools.count():
            self.path = os.path.join(self._store, f"{name}-{number}")
            if lock := _try_lock(self.path):
                self._lock = lock
                break
        os.makedirs(self.path, 0o700, exist_ok=True)
        self._stamps: dict[str, int] = {}
        self._bytes = 0

    def matching(self, files: dict[str, str]) -> dict[str, int]:
        """The sizes of those real files that their copies still match. `files` maps each to its copy."""
        try:
            earlier = marshal.loads(Path(self.path + ".stamps").read_bytes())
        except (OSError, EOFError, ValueError, TypeError):
            earlier = {}
        sizes = {}
        for path, copy in files.items():
            try:
                if path in earlier and _stamp(status := os.lstat(path), os.lstat(copy)) == earlier[path]:
                    self._stamps[path], sizes[path] = earlier[path], status.st_size
            except OSError:
                continue
        self._bytes = sum(sizes.values())
        return sizes

    def record(self, path: str, status: os.stat_result, copy: str) -> None:
        """Note that `copy` was just made from `path`, which had this status before it was read."""
        if made := status_of(copy):
            self._bytes += 0 if path in self._stamps else status.st_size
            self._stamps[path] = _stamp(status, made)

    def close(self) -> None:
        """Leave the copy for the next run, and remove the oldest ones past the limits."""
        with contextlib.suppress(OSError):
            if len(self._stamps) >= MIN_FILES:
                Path(self.path + ".stamps").write_bytes(marshal.dumps(self._stamps))
                Path(self.path + ".size").write_text(str(self._bytes))
            elif self._stamps or not os.listdir(self.path):
                _discard(self.path)
        self._lock.release()
        with contextlib.suppress(OSError):
            _prune(self._store)
            os.rmdir(self._store)


def _stamp(real: os.stat_result, copy: os.stat_result) -> int:
    return hash(
        (
            *(real.st_ino, real.st_size, real.st_mode, real.st_mtime_ns, real.st_ctime_ns),
            *(copy.st_ino, copy.st_size, copy.st_mode, copy.st_mtime_ns, copy.st_ctime_ns),
        )
    )


def _try_lock(path: str) -> FileLock | None:
    lock = FileLock(path + ".lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        return None
    return lock


def _last_use(path: str) -> tuple[float, int]:
    """When a copy was last closed, and its size then. One that was never closed counts as ancient."""
    try:
        return os.path.getmtime(path + ".size"), int(Path(path + ".size").read_text())
    except (OSError, ValueError):
        return 0, 0


def _discard(path: str) -> None:
    """Remove a copy that the caller has locked. Windows keeps an open lock file, which is harmless."""
    for each in (path + ".size", path + ".stamps", path):
        remove(each)
    with contextlib.suppress(OSError):
        os.unlink(path + ".lock")


def _prune(store: str) -> None:
    with os.scandir(store) as entries:
        uses = {each.path: _last_use(each.path) for each in entries if each.is_dir()}
    count = total = 0
    for path in sorted(uses, key=uses.__getitem__, reverse=True):
        used, size = uses[path]
        if count < MAX_COPIES and total + size <= MAX_BYTES and time.time() - used < MAX_DAYS * 86_400:
            count, total = count + 1, total + size
        elif lock := _try_lock(path):
            try:
                _discard(path)
            finally:
                lock.release()
