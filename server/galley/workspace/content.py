"""All that a check may depend on: the files that ripgrep lists, the links beside them, and what git tracks anyway."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from galley.workspace.git import ask_git
from galley.workspace.listing import list_files
from galley.workspace.scan import folders_that_matter, stamp_of


class Content(NamedTuple):
    paths: list[str]
    complete: bool
    indexes: dict[str, tuple[int, ...]]
    """Git's index files with their stamps. When one changes, git may be tracking another ignored file."""


async def list_content(roots: Sequence[str]) -> Content:
    listing = await list_files(roots)
    if not listing.complete:
        return Content(*listing, {})
    return await asyncio.to_thread(_completed, roots, listing.paths)


def _completed(roots: Sequence[str], files: list[str]) -> Content:
    indexes = {}
    for root in roots:
        for folder in ask_git(root, "rev-parse", "--absolute-git-dir", separator="\n"):
            index = os.path.join(folder, "index")
            indexes[index] = stamp_of(index)
            tracked = ask_git(root, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
            files += filter(os.path.lexists, (os.path.normpath(os.path.join(root, name)) for name in tracked))
    folders, _ = folders_that_matter(roots, files, sys.maxsize)
    files += (link for folder in folders for link in _links_in(folder))
    return Content(files, True, indexes)


def _links_in(folder: str) -> Iterator[str]:
    """Ignored ones too: they are few, and a needless doubt is the safe mistake."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        yield from (entry.path for entry in entries if entry.is_symlink())
