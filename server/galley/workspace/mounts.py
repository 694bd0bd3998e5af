"""What Linux says about mounted file systems. Elsewhere the table is empty."""

import os
import re
from pathlib import Path

from galley.workspace.policy import is_within

_TABLE = Path("/proc/self/mounts")
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}


class Mounts:
    def __init__(self) -> None:
        self.types: dict[str, str] = {}
        table = _TABLE.read_bytes() if _TABLE.exists() else b""
        for _, point, kind, *_ in map(bytes.split, table.splitlines()):
            point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)
            self.types[os.fsdecode(point)] = os.fsdecode(kind)

    def inside(self, folder: str) -> list[str]:
        return [point for point in self.types if point != folder and is_within(point, folder)]

    def is_local(self, path: str) -> bool:
        """Whether every change there passes through this kernel, and so can be watched."""
        while path not in self.types and path != "/":
            path = path.rpartition("/")[0] or "/"
        return self.types.get(path) in _LOCAL
