"""The paths that a confined program must not reach: secret files, and the sockets of running programs."""

import contextlib
import glob
import os
import stat
from collections.abc import Callable, Iterable

from galley.sandbox.project import Project
from galley.sandbox.scratch import is_folder
from galley.workspace.folders import home_folder
from galley.workspace.git import text_of
from galley.workspace.mounts import Mounts
from galley.workspace.policy import folders_above, outermost

MAX_NEARBY_FOLDERS = 1_000


class HiddenPaths:
    """Other projects have `.env` files too. The whole machine cannot be searched, but the nearby folders are."""

    def __init__(self, project: Project, is_covered: Callable[[str], bool]) -> None:
        """`is_covered` tells the folders that programs cannot see anyway, which need no search."""
        self._project = project
        self._is_covered = is_covered
        self._mounts = Mounts()
        self._system = _system_secrets()
        self._wide = {home_folder(), *map(os.path.dirname, project.mount_roots)} - {"/"}
        above = {folder for mount_root in project.mount_roots for folder in folders_above(mount_root)}
        tops = [each for each in self._wide | above if not project.contains(each)]
        self._nearby = project.trees.cursor(
            [*filter(self._mounts.is_local, tops)], self._is_nearby, project.stop
        )
        self._nearby_secrets: set[str] = set()

    def refresh(self) -> None:
        for path in self._nearby.read():
            self._project.sort_secret(path, self._nearby_secrets)

    def paths(self) -> list[str]:
        return outermost([*self.secrets(), *_sockets()])

    def close(self) -> None:
        self._nearby.close()

    def secrets(self) -> Iterable[str]:
        project = self._project
        pending = [*project.policy.secrets.places, *project.secrets, *self._nearby_secrets]
        for pattern in map(os.path.expanduser, project.policy.secrets.patterns):
            pending += (
                glob.glob(pattern, recursive=True, include_hidden=True) if os.path.isabs(pattern) else []
            )
        yield from self._system
        while pending:
            path = pending.pop()
            if not os.access(path, os.F_OK):
                continue
            real = os.path.realpath(path)
            if not project.is_hidden(path):
                pending += [entry.path for entry in os.scandir(path)] if is_folder(path) else []
            elif real == path or not (project.contains(real) or real.startswith("/dev/")):
                yield real

    def _is_nearby(self, folder: str) -> bool:
        parent = os.path.dirname(folder)
        return (
            (parent in self._wide or os.path.dirname(parent) in self._wide)
            and len(self._nearby.folders) < MAX_NEARBY_FOLDERS
            and not os.path.basename(folder).startswith(".")
            and self._mounts.is_local(folder)
            and not (self._project.contains(folder) or self._is_covered(folder))
        )


def _system_secrets() -> list[str]:
    """The system's keys and password files that this user can read, which only root usually can."""
    accounts = [*glob.glob("/etc/shadow*"), *glob.glob("/etc/gshadow*")]
    keys = [*glob.glob("/etc/ssl/private/*"), *glob.glob("/etc/ssh/ssh_host_*_key")]
    found = [*keys, *(path for path in accounts if "$" in text_of(path))]
    return [path for path in found if os.access(path, os.R_OK)]


def _sockets() -> Iterable[str]:
    """The sockets that programs have bound in the file system. Being read-only does not stop a connection."""
    with open("/proc/net/unix", "rb") as table:
        names = {name for line in table if (name := line.rstrip(b"\n").split(None, 7)[-1]).startswith(b"/")}
    for path in map(os.fsdecode, names):
        with contextlib.suppress(OSError):
            if not path.startswith("/run/") and stat.S_ISSOCK(os.stat(path).st_mode):
                yield os.path.realpath(path)
