"""The mounted file systems."""

import psutil

from galley.workspace.policy import folders_above, is_within

_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}


class Mounts:
    def __init__(self) -> None:
        self.types = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}

    def inside(self, folder: str) -> list[str]:
        return [point for point in self.types if point != folder and is_within(point, folder)]

    def is_local(self, path: str) -> bool:
        """Whether every change there passes through this kernel, and so can be watched."""
        return next(filter(None, map(self.types.get, (path, *folders_above(path)))), "") in _LOCAL
