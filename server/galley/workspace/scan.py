"""What the disk itself tells about changes, and about the folders in which they can happen."""

import contextlib
import os
import sys
import time
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from galley.workspace.folders import SCRATCH
from galley.workspace.policy import is_internal

BARE_ENTRIES = 50
SAME_MOMENT_SECONDS = 0.1


def stamp_of(path: str) -> tuple[int, ...]:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()


def changed_at(path: str) -> float:
    """When `path` last changed. For one that is gone, the nearest folder above gives the latest possible time."""
    while True:
        try:
            status = os.lstat(path)
        except OSError:
            if path == (path := os.path.dirname(path)):
                return time.time()
        else:
            # A modification time can be set to anything, and one in the future says nothing.
            return max(status.st_ctime, status.st_mtime if status.st_mtime <= time.time() else 0)


def scan_changes(roots: Sequence[str], files: Collection[str], moment: float) -> set[str]:
    """Those of `files` that changed since `moment`.

    A deleted file leaves no name behind, so a folder whose entries changed for no other known reason stands for it.
    """
    changed = {path for path in files if changed_at(path) >= moment}
    holding = _folders_above(roots, files)
    touched = {
        each for each in folders_that_matter(roots, files, sys.maxsize)[0] if changed_at(each) >= moment
    }
    touched -= {os.path.dirname(path) for path in changed | (touched & holding)}
    # Another folder has only ignored files. Unless one of those is new, it may have just lost its last other one.
    return changed | {
        each for each in touched if not (_got_scratch(each) if each in holding else _got_file(each, moment))
    }


def _got_file(folder: str, moment: float) -> bool:
    with contextlib.suppress(OSError), os.scandir(folder) as found:
        return not _is_bare(folder) and any(changed_at(each.path) >= moment for each in found)
    return False


def _got_scratch(folder: str) -> bool:
    scratch = os.path.join(folder, SCRATCH)
    return os.path.isdir(scratch) and abs(changed_at(scratch) - changed_at(folder)) < SAME_MOMENT_SECONDS


def _is_bare(folder: str) -> bool:
    with contextlib.suppress(OSError), os.scandir(folder) as found:
        entries = list(islice(found, BARE_ENTRIES))
        return len(entries) < BARE_ENTRIES and not any(
            each.is_file(follow_symlinks=False) for each in entries
        )
    return False


def folders_that_matter(roots: Sequence[str], files: Iterable[str], limit: int) -> tuple[set[str], bool]:
    """The folders where a file that is not ignored may appear, from the top, and whether those are all."""
    holding = _folders_above(roots, files)
    if len(holding) > limit:
        return set(sorted(holding, key=lambda folder: (folder.count(os.sep), folder))[:limit]), False
    # No listed file says whether these are ignored. Unless they are nearly empty, they surely are.
    others = [each for folder in holding for each in _subfolders(folder) if each not in holding]
    folders = set(holding)
    while others and len(folders) < limit:
        folders.add(folder := others.pop())
        others += _subfolders(folder) if _is_bare(folder) else []
    return folders, not others


def _folders_above(roots: Sequence[str], files: Iterable[str]) -> set[str]:
    """The folders that hold `files`, and those between them and `roots`."""
    folders = set(roots)
    for folder in {path.rpartition(os.sep)[0] or os.sep for path in files}:
        while folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders


def _subfolders(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as found:
        folders = [each for each in found if each.is_dir(follow_symlinks=False)]
        return [each.path for each in folders if not is_internal(each.name) and os.access(each, os.R_OK)]
    return []
