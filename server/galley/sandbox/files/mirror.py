"""Copies the project's files, folders and links into the copy, one at a time."""

import contextlib
import os
import shutil
import stat
import subprocess
from collections.abc import Mapping
from pathlib import Path

from galley.changes import File
from galley.errors import GalleyError
from galley.sandbox.files.clone import clone
from galley.sandbox.files.kept_copies import KeptCopy
from galley.sandbox.files.relocation import Relocation
from galley.sandbox.project import Project
from galley.sandbox.scratch import make_folders, remove, status_of
from galley.workspace.disk import long_path
from galley.workspace.ignore import Ignores
from galley.workspace.policy import is_internal
from galley.workspace.programs import windows_shell
from galley.workspace.tree import dependency_folder

MAX_IGNORED_BYTES = 1 << 30
"""Of ignored files other than dependencies, where they cannot be cloned."""
MAX_RELOCATED_BYTES = 8 << 20
MIN_FREE_BYTES = 256 << 20
_JUNCTION = 0xA0000003


class Mirror:
    def __init__(self, project: Project, paths: Relocation, stored: KeptCopy) -> None:
        self.left_out: set[str] = set()
        """The ignored files that were too large."""
        self._project = project
        self._paths = paths
        self._stored = stored
        self._can_clone = True
        self._ignored_bytes = 0

    def reuse(self, found: Mapping[str, Mapping[str, int]], due: set[str], ignores: Ignores) -> None:
        """Take over an earlier run's copy, with the folders `found`. Only what differs stays `due`."""
        real_folders, files = self._project.cursor.folders, {}
        for folder, entries in found.items():
            inside, real = os.path.join(folder, ""), os.path.join(self._paths.to_real(folder), "")
            for name, stamp in entries.items():
                if (path := real + name) not in due:
                    due.add(path)
                elif stamp >= 0:
                    files[path] = inside + name
                elif path in real_folders:
                    due.remove(path)
        sizes = self._stored.matching(files)
        due.difference_update(sizes)
        self._ignored_bytes = sum(size for path, size in sizes.items() if _is_bulk(path, size, ignores))

    def update(self, path: str, ignores: Ignores, *, is_first: bool, renews_time: bool) -> None:
        """Make one entry of the copy what it is in the project.

        With `is_first`, nothing can be in its way. `renews_time` gives a source file the present time, to outdate
        what was built from its content before.
        """
        copy, folder, name = self._paths.to_copy(path), *os.path.split(path)
        known = name in self._project.cursor.folders.get(folder, ())
        status = status_of(path) if known and not is_internal(name) else None
        if status and path in self._project.cursor.folders:
            make_folders(os.path.dirname(copy) if is_first else self._stored.path, copy)
            return
        if not is_first:
            remove(copy)
            if status:
                make_folders(self._stored.path, os.path.dirname(copy))
        # A file that vanishes or cannot be read is as absent for the user's own commands.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if status and (stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION):
                _link(self._paths.link_to_copy(path, os.readlink(long_path(path))), copy, os.path.isdir(path))
            elif status and stat.S_ISREG(status.st_mode):
                self._copy_file(path, copy, status, ignores)
                if renews_time and not ignores.outermost(path):
                    os.utime(long_path(copy))
                else:
                    self._stored.record(path, status, copy)

    def _copy_file(self, path: str, copy: str, status: os.stat_result, ignores: Ignores) -> None:
        ignored, is_dependency = ignores.outermost(path), bool(dependency_folder(path))
        self._can_clone = self._can_clone and clone(path, copy)
        if not self._can_clone:
            if _is_bulk(path, status.st_size, ignores):
                if self._ignored_bytes + status.st_size > MAX_IGNORED_BYTES:
                    self.left_out.add(path)
                    return
                self._ignored_bytes += status.st_size
            if (
                status.st_size > 1 << 20
                and shutil.disk_usage(self._stored.path).free < status.st_size + MIN_FREE_BYTES
            ):
                raise GalleyError(
                    f"There is no room in {os.path.dirname(self._stored.path)} for a copy of the project."
                )
            shutil.copy2(long_path(path), long_path(copy))
        if ignored and status.st_size <= MAX_RELOCATED_BYTES and (not is_dependency or _may_hold_paths(path)):
            file = File.from_bytes(Path(long_path(copy)).read_bytes())
            if file.is_text and (text := self._paths.text_to_copy(file.text)) != file.text:
                remove(copy)
                Path(long_path(copy)).write_bytes(File(text).to_bytes())
                shutil.copystat(long_path(path), long_path(copy))


def _is_bulk(path: str, size: int, ignores: Ignores) -> bool:
    """Whether a file counts against `MAX_IGNORED_BYTES`."""
    return size > 1 << 20 and not dependency_folder(path) and bool(ignores.outermost(path))


def _link(target: str, path: str, to_folder: bool) -> None:
    try:
        os.symlink(target, long_path(path), to_folder)
    except OSError:
        if os.name != "nt":
            raise
        # Windows lets few users make links, but anyone a junction.
        target = os.path.join(os.path.dirname(path), target)
        if to_folder:
            argv = [windows_shell(), "/d", "/c", "mklink", "/J", path, os.path.normpath(target)]
            subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        else:
            shutil.copy2(target, path)


def _may_hold_paths(path: str) -> bool:
    """Whether this file of an installed package may hold absolute paths: a launcher or an editable install."""
    folder = os.path.basename(os.path.dirname(path))
    return folder in (".bin", "site-packages", "node_modules") or path.endswith("direct_url.json")
