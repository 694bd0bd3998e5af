"""What Linux says about mounted file systems. Elsewhere the table is empty."""

import os
import re

from galley.workspace.policy import is_within

_TABLE = "/proc/self/mounts"
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}


def mount_table() -> list[bytes]:
    if not os.path.exists(_TABLE):
        return []
    with open(_TABLE, "rb") as table:
        return table.readlines()


class Mounts:
    def __init__(self) -> None:
        self.types: dict[str, str] = {}
        for _, point, kind, *_ in map(bytes.split, mount_table()):
            point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)
            self.types[os.fsdecode(point)] = os.fsdecode(kind)

    def inside(self, folder: str) -> list[str]:
        return [point for point in self.types if point != folder and is_within(point, folder)]

    def is_local(self, path: str) -> bool:
        """Whether every change there passes through this kernel, and so can be watched."""
        while path not in self.types and path != "/":
            path = path.rpartition("/")[0] or "/"
        return self.types.get(path) in _LOCAL
