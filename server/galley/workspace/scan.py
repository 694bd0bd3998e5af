"""What the disk itself tells about changes, and about the folders in which they can happen."""

import contextlib
import os
import time
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from galley.workspace.policy import is_internal

EMPTY_TREE_ENTRIES = 50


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
    explained = _folders_above((), changed)
    folders = _folders_above(roots, files) - explained
    return changed | {folder for folder in folders if changed_at(folder) >= moment}


def folders_that_matter(roots: Sequence[str], files: Iterable[str], limit: int) -> tuple[set[str], bool]:
    """The folders where a file that is not ignored may appear, from the top, and whether those are all."""
    holding = _folders_above(roots, files)
    if len(holding) > limit:
        return set(sorted(holding, key=lambda folder: (folder.count(os.sep), folder))[:limit]), False
    # No listed file says whether these are ignored. Unless they are nearly empty, they surely are.
    others = [each for folder in holding for each in _subfolders(folder, None) if each not in holding]
    folders = set(holding)
    while others and len(folders) < limit:
        folders.add(folder := others.pop())
        others += _subfolders(folder, EMPTY_TREE_ENTRIES)
    return folders, not others


def _folders_above(roots: Sequence[str], files: Iterable[str]) -> set[str]:
    """The folders that hold `files`, and those between them and `roots` if any are given."""
    folders = set(roots)
    for folder in {path.rpartition(os.sep)[0] or os.sep for path in files}:
        while folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder) if roots else folder
    return folders


def _subfolders(folder: str, bare_limit: int | None) -> list[str]:
    """With `bare_limit`, none unless the folder holds just folders, and fewer than that."""
    with contextlib.suppress(OSError), os.scandir(folder) as found:
        entries = list(islice(found, bare_limit))
        folders = [each for each in entries if each.is_dir(follow_symlinks=False)]
        if bare_limit is None or len(entries) == len(folders) < bare_limit:
            return [each.path for each in folders if not is_internal(each.name) and os.access(each, os.R_OK)]
    return []
