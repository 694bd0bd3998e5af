"""Keeping a running job's files in step with the draft, by writes that its own file watchers notice."""

import contextlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from galley.changes import File
from galley.errors import GalleyError
from galley.sandbox.project import Project
from galley.sandbox.scratch import is_direct, is_folder
from galley.sandbox.types import Snapshot
from galley.workspace.disk import read_file
from galley.workspace.policy import is_internal

Locate = Callable[[str], tuple[str, str]]
"""For a real path: a folder that the job cannot replace, and the way from there to the job's version of the file."""


class Mirror:
    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        self._project = project
        self._shown = dict(snapshot)

    def update(self, snapshot: Snapshot, locate: Locate) -> None:
        """Write what has changed in the snapshot, and in the real files that are not ignored. It blocks."""
        project, wanted = self._project, dict[str, File | None]()
        changed = {path for path in project.take_changes() if not any(map(is_internal, Path(path).parts))}
        ignores = project.ignores() if changed else None
        masks = project.mask_secrets() if changed & project.secrets else {}
        for path in (changed | self._shown.keys()) - snapshot.keys():
            if project.policy.secrets.covers(path):
                wanted |= {path: masks[path]} if masks.get(path) else {}
            elif path in self._shown or not (is_folder(path) or (ignores and ignores.outermost(path))):
                with contextlib.suppress(GalleyError):
                    wanted[path] = read_file(path) if is_direct(path) and not is_folder(path) else None
        wanted |= snapshot
        # Removals come first, since a folder may take the place of a file.
        for path, file in sorted(wanted.items(), key=lambda each: each[1] is not None):
            if path not in self._shown or self._shown[path] != file:
                # The job may have put something in the way. That is its own affair.
                with contextlib.suppress(OSError):
                    _put(*locate(path), file)
        self._shown = dict(snapshot)


def _put(base: str, way: str, file: File | None) -> None:
    """Replace or remove one file. No link is followed, since the job could point one at the user's real files."""
    *folders, name = Path(way).parts
    if os.name == "nt":
        # Nothing confines a job on Windows, so a link gains it nothing.
        Path(base, *folders).mkdir(parents=True, exist_ok=True)
        _replace(os.path.join(base, way), file, None)
        return
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, folder := os.open(base, os.O_RDONLY))
        for each in folders:
            if file:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(each, dir_fd=folder)
            flags = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0) | getattr(os, "O_NOFOLLOW", 0)
            stack.callback(os.close, folder := os.open(each, flags, dir_fd=folder))
        _replace(name, file, folder)


def _replace(name: str, file: File | None, folder: int | None) -> None:
    if file is None:
        os.unlink(name, dir_fd=folder)
        return
    # File watchers skip a name that ends in a tilde.
    new = f"{name}.{os.urandom(4).hex()}~"
    if file.is_link:
        os.symlink(file.text, new, dir_fd=folder)
    else:
        mode = stat.S_IMODE(file.mode)
        with open(new, "xb", opener=lambda path, flags: os.open(path, flags, mode, dir_fd=folder)) as stream:
            stream.write(file.to_bytes())
            stream.flush()
            # Python's cache would miss a change of the same size within the same second.
            with contextlib.suppress(OSError, TypeError):
                before = int(os.lstat(name, dir_fd=folder).st_mtime)
                if before >= int(os.fstat(stream.fileno()).st_mtime):
                    os.utime(stream.fileno(), (before + 1, before + 1))
    os.replace(new, name, src_dir_fd=folder, dst_dir_fd=folder)
