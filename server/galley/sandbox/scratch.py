"""A session's scratch space, and file operations that are safe on trees that a command wrote."""

import contextlib
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from galley.errors import GalleyError
from galley.workspace.disk import long_path
from galley.workspace.folders import cache_folder, make_private
from galley.workspace.policy import is_within

SHARED_MEMORY = "/dev/shm"


def scratch_places(outside: Sequence[str]) -> list[str]:
    """The folders that may hold scratch space, best first."""
    places = [str(cache_folder() / "sandbox")]
    if sys.platform == "win32":
        places.append(os.path.join(tempfile.gettempdir(), "galley"))
    else:
        shared = ("/var/tmp", tempfile.gettempdir(), SHARED_MEMORY)
        places += [f"{folder}/galley-{os.getuid()}" for folder in shared if os.path.isdir(folder)]
    real = [os.path.join(os.path.realpath(os.path.dirname(each)), os.path.basename(each)) for each in places]
    usable = [each for each in dict.fromkeys(real) if not any(is_within(each, top) for top in outside)]
    # A copy's path is put into command lines, where a space would split it.
    return sorted(usable, key=lambda place: bool(re.search(r"[^\w./:\\~+@-]", place)))


class Scratch:
    """A private, locked folder. The lock ends with the process, so a later one can tell what to sweep."""

    def __init__(self, place: str) -> None:
        status = make_private(Path(place)).lstat()
        if not stat.S_ISDIR(status.st_mode) or (sys.platform != "win32" and status.st_uid != os.getuid()):
            raise PermissionError(f"{place} belongs to someone else")
        self.place = place
        self.path = os.path.join(place, secrets.token_hex(5))
        self._lock = _lock_of(self.path)
        self._lock.acquire()
        os.mkdir(self.path, 0o700)

    def new(self, *names: str) -> str:
        folder = os.path.join(self.path, *names)
        os.makedirs(folder, exist_ok=True)
        return folder

    def sweep(self) -> None:
        """Remove what killed processes have left."""
        for name in os.listdir(self.place):
            path = os.path.join(self.place, name)
            if path != self.path and re.fullmatch("[0-9a-f]{10}", name):
                with contextlib.suppress(Timeout, OSError):
                    lock = _lock_of(path)
                    lock.acquire()
                    _discard(path, lock)

    def close(self) -> None:
        _discard(self.path, self._lock)


def scratches(places: Iterable[str]) -> Iterator[Scratch]:
    """A new scratch folder in each of the places that can hold one."""
    for place in places:
        try:
            yield Scratch(place)
        except OSError:
            continue


def short_scratch(outside: Sequence[str]) -> Scratch:
    """Scratch space with a short path, since that of a Unix socket is limited to about 100 bytes."""
    for scratch in scratches(
        sorted(scratch_places(outside), key=lambda each: (SHARED_MEMORY in each, len(each)))
    ):
        return scratch
    raise GalleyError("No temporary folder outside the workspace can be written. Set TMPDIR to one.")


def _lock_of(path: str) -> FileLock:
    return FileLock(path + ".lock", timeout=0, thread_local=False)


def _discard(path: str, lock: FileLock) -> None:
    with contextlib.suppress(OSError):
        remove(path)
    lock.release()
    with contextlib.suppress(OSError):
        os.unlink(lock.lock_file)


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(long_path(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_folder(path: str) -> bool:
    """Whether `path` is a real folder, and not a link or a junction to one."""
    status = status_of(path)
    return status is not None and stat.S_ISDIR(status.st_mode) and not getattr(status, "st_reparse_tag", 0)


def is_direct(path: str) -> bool:
    """Whether no link lies on the way to `path`."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder


def unlock(folder: str) -> None:
    """Give the owner back a folder that a command has closed, as `chmod -R 644` does."""
    status = status_of(folder)
    if status and stat.S_ISDIR(status.st_mode) and ~status.st_mode & 0o700 and is_direct(folder):
        os.chmod(folder, status.st_mode | 0o700)


def remove(path: str) -> None:
    """Delete a file or tree, whatever its permissions or depth. No link is followed, on the way or inside."""
    pending = [path] if is_direct(path) and status_of(path) else []
    folders = []
    while pending:
        each = pending.pop()
        if is_folder(each):
            os.chmod(long_path(each), 0o700)
            folders.append(each)
            pending += [os.path.join(each, name) for name in os.listdir(long_path(each))]
            continue
        try:
            os.unlink(long_path(each))
        except PermissionError:
            # Windows guards the file itself, and the others its folder.
            os.chmod(long_path(each) if sys.platform == "win32" else os.path.dirname(each), 0o700)
            os.unlink(long_path(each))
    for folder in reversed(folders):
        os.rmdir(long_path(folder))


def make_folders(base: str, folder: str) -> None:
    """Make `folder`, putting a real folder in place of anything else on the way from `base`."""
    for name in Path(folder).relative_to(base).parts:
        base = os.path.join(base, name)
        if not is_folder(base):
            if status_of(base):
                remove(base)
            os.mkdir(long_path(base))


def move_in(source: str, base: str, target: str) -> None:
    """Put `source` in the place of `target`, which lies in `base`. Without a source, the target is only removed."""
    make_folders(base, os.path.dirname(target))
    remove(target)
    if status_of(source):
        shutil.move(source, target)
