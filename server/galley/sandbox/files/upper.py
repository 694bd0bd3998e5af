"""Upper folders, where an overlay keeps what is written to it, in the kernel's own notation."""

import os
import stat
import sys
from collections.abc import Iterator

from galley.sandbox.scratch import is_folder, remove

OPAQUE = "user.overlay.opaque"


def white_out(path: str) -> None:
    """Make the entry by which an overlay's layer hides what lies below it."""
    if sys.platform == "linux":
        os.mknod(path, stat.S_IFCHR, 0)


def new_upper(folder: str, name: str, point: str) -> str:
    """Make an upper folder for `point`. It gets that folder's mode, which the overlay then shows."""
    upper = os.path.join(folder, name)
    os.mkdir(upper)
    os.chmod(upper, stat.S_IMODE(os.stat(point).st_mode) | 0o700)
    return upper


def is_opaque(folder: str) -> bool:
    """Whether it was removed and made again, and so hides the one below."""
    return sys.platform == "linux" and OPAQUE in os.listxattr(folder) and os.getxattr(folder, OPAQUE) == b"y"


def _entries(folder: str) -> Iterator[str]:
    """The folder's names, each made movable first: moving a folder needs permission to write to it."""
    os.chmod(folder, os.lstat(folder).st_mode | 0o700)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False) and not os.access(entry.path, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(entry.path, entry.stat().st_mode | 0o700)
        yield entry.name


def move_entries(folder: str, to: str) -> None:
    for name in _entries(folder):
        os.rename(f"{folder}/{name}", f"{to}/{name}")


def merge(source: str, target: str) -> None:
    """Move a part of an upper folder into the layer below, so that the overlay shows the same."""
    pending = [(source, target)]
    while pending:
        source, target = pending.pop()
        if is_folder(source) and is_folder(target) and not is_opaque(source):
            os.chmod(target, os.lstat(source).st_mode | 0o700)
            pending += [(f"{source}/{name}", f"{target}/{name}") for name in _entries(source)]
        else:
            if is_folder(source) or is_folder(target):
                remove(target)
            os.rename(source, target)
