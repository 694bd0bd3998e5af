"""Reading and writing real files."""

import contextlib
import glob
import os
import shutil
import stat
import sys
import threading
import time
from collections import OrderedDict
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from galley.changes import File
from galley.errors import GalleyError
from galley.workspace.case import is_misspelt

MAX_FILE_BYTES = 64 << 20
CACHED_BYTES = 16 << 20
# A file can change again within one tick of its clock, and the coarsest clocks tick every two seconds.
SETTLED_SECONDS = 2
HELD_OPEN_SECONDS = 1.0
TEMPORARY = ".galley-"


class Stamp(NamedTuple):
    """The part of a file's status that changes when the file does."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def stamp_of(path: str) -> Stamp | None:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return None


def read_file(path: str) -> File | None:
    """The file or link at `path`; None if there is nothing, a folder, or only a name in other case."""
    try:
        status = os.lstat(path)
        if is_misspelt(path):
            return None
        if stat.S_ISLNK(status.st_mode):
            return File(os.readlink(path), stat.S_IFLNK)
        if stat.S_ISDIR(status.st_mode):
            return None
        if not stat.S_ISREG(status.st_mode):
            raise GalleyError(f"{path} is a pipe, a socket or a device, not a file.")
        if status.st_size > MAX_FILE_BYTES:
            raise GalleyError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for one file.")
        with open(path, "rb") as file:
            return File.from_bytes(file.read(), status.st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise GalleyError(f"Cannot read {path}: {error.strerror}.") from error


def is_obstructed(path: str) -> bool:
    """Whether a file cannot be put at `path` yet: a folder is there, or a file is in the place of one above."""
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except OSError:
        above = next(each for each in Path(path).parents if os.path.lexists(each) or each == each.parent)
        return not above.is_dir()


class DiskCache:
    """Recently read files. An unchanged one costs only a `stat`, and comes back as the same object."""

    def __init__(self) -> None:
        self._files: OrderedDict[str, tuple[Stamp | None, File]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def read(self, path: str) -> File | None:
        stamp = stamp_of(path)
        is_settled = stamp and time.time() - max(stamp.modified_ns, stamp.changed_ns) / 1e9 > SETTLED_SECONDS
        with self._lock:
            known_stamp, known = self._files.pop(path, (None, None))
            self._size -= len(known.text) if known else 0
            if file := known if stamp and stamp == known_stamp else read_file(path):
                file = known if known and known == file and known.mode == file.mode else file
                self._files[path] = stamp if is_settled else None, file
                self._size += len(file.text)
            while self._size > CACHED_BYTES and len(self._files) > 1:
                self._size -= len(self._files.popitem(last=False)[1][1].text)
            return file


def write_file(path: str, file: File) -> None:
    """Replace `path` in one step, keeping its owner, its other names and its extended attributes."""
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    old = os.lstat(path) if os.path.isfile(path) and not os.path.islink(path) else None
    if old and not file.is_link and _must_stay(path, old):
        _overwrite(path, file.to_bytes())
        if old.st_mode != file.mode:
            os.chmod(path, stat.S_IMODE(file.mode))
        return
    temporary = os.path.join(folder, TEMPORARY + os.urandom(8).hex())
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.write(file.to_bytes())
            stream.flush()
            os.fsync(stream.fileno())
        if file.is_link:
            os.unlink(temporary)
            os.symlink(file.text, temporary)
        else:
            if old:
                _copy_identity(path, old, temporary)
            os.chmod(temporary, stat.S_IMODE(file.mode))
        if not _replace(temporary, path):
            _overwrite(path, file.to_bytes())
            os.unlink(temporary)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


def _replace(new: str, path: str) -> bool:
    """Rename `new` over `path`. False if another program keeps `path` open, which on Windows prevents that.

    Virus scanners and indexers do so for a moment, so it is tried for a second.
    """
    deadline = time.monotonic() + HELD_OPEN_SECONDS
    while True:
        try:
            os.replace(new, path)
        except PermissionError:
            if (
                sys.platform != "win32"
                or os.path.islink(new)
                or os.path.islink(path)
                or not os.path.isfile(path)
            ):
                raise
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        else:
            return True


def long_path(path: str) -> str:
    """The same absolute path in the form that Windows needs for one of over about 250 characters."""
    if sys.platform != "win32" or len(path) < 248 or path.startswith("\\\\?\\"):
        return path
    return f"\\\\?\\UNC{path[1:]}" if path.startswith("\\\\") else f"\\\\?\\{path}"


def with_umask(file: File) -> File:
    # The mask can only be read by setting it. The stricter one in between is safe for other threads.
    mask = os.umask(0o077)
    os.umask(mask)
    return File(file.text, file.mode & ~mask)


def remove_temporaries(folder: str) -> None:
    """Remove the temporary files that a process left when it was killed in `write_file`."""
    for name in glob.glob(TEMPORARY + "[0-9a-f]" * 16, root_dir=folder):
        with contextlib.suppress(OSError):
            os.unlink(os.path.join(folder, name))


def finish_torn_write(path: str, old: File, new: File) -> None:
    """Complete the write of `new` over `old`, if it was made in place and a crash stopped it halfway.

    The file then starts as `new` does, and goes on with the old bytes and perhaps some of the added ones.
    """
    with contextlib.suppress(OSError, GalleyError):
        if (
            os.lstat(path).st_nlink == 1
            or (file := read_file(path)) is None
            or file.text in (old.text, new.text)
        ):
            return
        now, before, data = file.to_bytes(), old.to_bytes(), new.to_bytes()
        written = Prefix.similarity(now, data)
        if len(now) >= len(before) and now[written:] == (before + data[len(before) :])[written : len(now)]:
            _overwrite(path, data)


def _overwrite(path: str, data: bytes) -> None:
    """Write in place. The part past the old end goes first, so that a full disk costs no old byte."""
    with open(path, "r+b") as stream:
        size = os.path.getsize(path)
        try:
            with open(path, "ab") as tail:
                tail.write(data[size:])
        except OSError:
            stream.truncate(size)
            raise
        stream.write(data)
        stream.truncate()


def _must_stay(path: str, status: os.stat_result) -> bool:
    """Whether to write in place, since a new file would break hard links or bypass a read-only mode."""
    return status.st_nlink > 1 or not os.access(path, os.W_OK)


def _copy_identity(path: str, status: os.stat_result, copy: str) -> None:
    shutil.copystat(path, copy)
    os.utime(copy)
    made = os.stat(copy)
    if (made.st_uid, made.st_gid) != (status.st_uid, status.st_gid):
        with contextlib.suppress(PermissionError):
            shutil.chown(copy, status.st_uid, status.st_gid)
