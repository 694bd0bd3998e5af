"""Copies that share their blocks with the original, on file systems that have them."""

import os
import shutil
import sys

_FICLONE = 0x40049409


def clone(source: str, target: str) -> bool:
    """Whether it worked. If not, there is nothing at `target`."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    if sys.platform == "linux":
        import fcntl

        with open(source, "rb") as original, open(target, "xb") as copy:
            try:
                fcntl.ioctl(copy, _FICLONE, original.fileno())
            except OSError:
                os.unlink(target)
                return False
        shutil.copystat(source, target)
        return True
    return False
