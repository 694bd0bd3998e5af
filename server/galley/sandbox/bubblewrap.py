"""The command line that confines a program."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# bubblewrap before 0.11 cannot mount an overlay, so it is handed ones that are mounted already.
_MOUNT_FIRST = 'cd "$1" && shift && mount --no-mtab --no-canonicalize --all --fstab fstab && exec "$@"'
_APART = (
    "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
    "--die-with-parent", "--new-session", "--cap-drop", "ALL",
    "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
)  # fmt: skip


@dataclass(frozen=True)
class Mount:
    point: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Overlay:
    point: str
    upper: str
    layers: tuple[str, ...] = ()
    """What lies between the real folder and `upper`, from the bottom."""


def read_only(path: str) -> Mount:
    return Mount(path, ("--ro-bind-try", path))


def emptied(folder: str) -> Mount:
    return Mount(folder, ("--tmpfs",))


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    mounts_overlays: bool

    def argv(
        self, mounts: Iterable[Mount | Overlay], folder: str, options: Sequence[str], program: Sequence[str]
    ) -> list[str]:
        """`folder` is an empty one on the file system of the upper folders, for this one start."""
        argv, table = [self.program, *_APART], []
        # An outer mount would cover an inner one made before it. At the same point, the later one wins.
        for number, mount in enumerate(sorted(mounts, key=lambda mount: len(mount.point))):
            if isinstance(mount, Mount):
                argv += [*mount.options, mount.point]
                continue
            work = os.path.join(folder, f"work{number}")
            os.mkdir(work)
            lower = (mount.point, *mount.layers)
            if self.mounts_overlays:
                argv += [word for layer in lower for word in ("--overlay-src", layer)]
                argv += ["--overlay", mount.upper, work, mount.point]
                continue
            # Links spare the mount options every character that they would need escaped.
            names = [f"layer{number}-{depth}" for depth in range(len(lower) + 1)]
            for name, layer in zip(names, (mount.upper, *reversed(lower)), strict=True):
                os.symlink(layer, os.path.join(folder, name))
            os.mkdir(merged := os.path.join(folder, f"merged{number}"))
            layers = f"upperdir={names[0]},lowerdir={':'.join(names[1:])},workdir=work{number}"
            table.append(f"overlay merged{number} overlay userxattr,{layers} 0 0\n")
            argv += ["--bind", merged, mount.point]
        if self.mounts_overlays:
            return [*argv, *options, "--", *program]
        with open(os.path.join(folder, "fstab"), "w") as fstab:
            fstab.writelines(table)
        owner = os.stat(folder)
        argv += ["--uid", str(owner.st_uid), "--gid", str(owner.st_gid), *options, "--", *program]
        unshare = shutil.which("unshare") or "unshare"
        return [unshare, "--map-root-user", "--mount", "/bin/sh", "-c", _MOUNT_FIRST, "sh", folder, *argv]
