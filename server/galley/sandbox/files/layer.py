"""The snapshot as files, with times that make build tools notice every change of content."""

import os
import time
from collections.abc import Callable, Collection, Iterable

from galley.changes import File
from galley.errors import GalleyError
from galley.sandbox.files.upper import white_out
from galley.sandbox.project import Project
from galley.sandbox.scratch import is_direct, is_folder, make_folders, remove, status_of
from galley.sandbox.types import Snapshot
from galley.workspace.disk import read_file
from galley.workspace.policy import folders_above

SECOND = 1_000_000_000
# Their caches know a source by its size and its modification time in whole seconds.
_SCRIPTS = (".py", ".pyi", ".rb", ".php")


class Layer:
    """Keeps the snapshot's files written out under `base`.

    A path that leaves the snapshot stays, with the real content and a new time. For example: the draft edits a.c,
    `make` builds a.o, and the edit is discarded. The real a.c is older than a.o, so `make` would keep that a.o.
    """

    def __init__(self, project: Project, base: str, locate: Callable[[str], str], whiteouts: bool) -> None:
        self.laid: dict[str, File | None] = {}
        self.stale: set[str] = set()
        """Paths whose file here may not be what `laid` says."""
        self._project = project
        self._base = base
        self._locate = locate
        self._whiteouts = whiteouts
        self._real: dict[str, File | None] = {}
        self._seconds: dict[str, int] = {}
        self._standing: set[str] = set()
        self.last_used = 0.0
        """When a command last ended."""
        self.is_exact = True
        """Whether files and folders are as accepting would leave them, with nothing kept for earlier commands."""

    def wanted(self, snapshot: Snapshot, changed: Collection[str]) -> dict[str, File | None]:
        """The snapshot, with the secrets hidden and the paths that need a time of their own."""
        # A draft keeps its files when the editor closes their folder. They have no place here.
        snapshot = {path: file for path, file in snapshot.items() if self._project.contains(path)}
        self._real = {path: file for path, file in self._real.items() if path not in changed}
        hasty = filter(self._changed_within_a_second, changed) if self.last_used else ()
        wanted: dict[str, File | None] = {}
        filled = {folder for path, file in snapshot.items() if file for folder in folders_above(path)}
        for path in {*self.laid, *hasty}.difference(snapshot, filled, self._project.secrets):
            if path not in self._real:
                self._real[path] = _readable(path)
            if self._real[path] and not self._is_newest(path):
                wanted[path] = self._real[path]
        has_extras = bool(wanted)
        wanted |= snapshot
        emptied = self._emptied(wanted, self._standing)
        self.is_exact = not has_extras and emptied == self._emptied(wanted, ())
        wanted = dict.fromkeys(emptied) | wanted
        wanted |= self._project.mask_secrets()
        # What lies in a removed or replaced folder is gone with it. A removed file may make way for a folder.
        ends = {path for path, file in wanted.items() if file or path not in filled}
        return {path: wanted[path] for path in ends if ends.isdisjoint(folders_above(path))}

    def release(self, wanted: Snapshot) -> set[str]:
        """Remove what is no longer wanted, and give its paths."""
        released = self.laid.keys() - wanted.keys()
        self.stale.update(
            path for path in wanted if released and not released.isdisjoint(folders_above(path))
        )
        for path in released:
            del self.laid[path]
            remove(self._locate(path))
            self._prune(path)
        return released

    def lay(self, wanted: Snapshot, changed: Collection[str]) -> list[str]:
        """Write what is not there yet, and give its paths."""
        # The user may have built meanwhile, and what they built must not pass for a product of the draft.
        outdated = any(path not in wanted and path not in self._project.secrets for path in changed)
        due = [
            path
            for path, file in wanted.items()
            if path in self.stale or path not in self.laid or self.laid[path] != file or (outdated and file)
        ]
        for path in due:
            self.put(path, wanted[path], self._new_time(path))
        self.stale.clear()
        return due

    def put(self, path: str, file: File | None, time_ns: int) -> None:
        target = self._locate(path)
        self.laid[path] = file
        self.stale.add(path)
        if file or self._whiteouts:
            make_folders(self._base, os.path.dirname(target))
        remove(target)
        if file is None:
            if self._whiteouts:
                white_out(target)
        elif file.is_link:
            os.symlink(file.text, target)
        else:
            with open(target, "xb") as stream:
                stream.write(file.to_bytes())
            os.utime(target, ns=(time_ns, time_ns))
            os.chmod(target, file.mode & 0o777)
        self.stale.discard(path)

    def note_written(self, written: Snapshot, has_folder: Callable[[str], bool]) -> None:
        """Record a command's writes: the seconds that caches may know them by, and which emptied folders stay."""
        for path in written:
            self._seconds[path] = max(self._seconds.get(path, 0), int(time.time()))
        emptier = {folder for path, file in written.items() if not file for folder in folders_above(path)}
        self._standing -= emptier
        self._standing.update(filter(has_folder, filter(self._project.contains, emptier)))

    def renew(self, paths: Iterable[str]) -> None:
        """Give these real files a new time, since commands have built something from other content of theirs."""
        for path in filter(self._project.contains, paths):
            if path not in self.laid:
                self.laid[path] = None
                self.stale.add(path)

    def forget(self) -> None:
        """Start again from no files. The caller removes or restores those in `laid`."""
        self.laid, self.stale, self._standing = {}, set(), set()

    def _is_newest(self, path: str) -> bool:
        """Whether the real file's own time outdates all that commands built, as it does after an accept."""
        status = status_of(path)
        taken = max(int(self.last_used), self._seconds.get(path, 0))
        return status is not None and int(status.st_mtime) > taken

    def _new_time(self, path: str) -> int:
        now = time.time_ns()
        if not path.endswith(_SCRIPTS):
            return now
        real = status_of(path)
        taken = max(self._seconds.get(path, 0), int(real.st_mtime) if real else 0)
        self._seconds[path] = max(now // SECOND, taken + 1)
        return max(now, self._seconds[path] * SECOND)

    def _changed_within_a_second(self, path: str) -> bool:
        status = status_of(path) if path.endswith(_SCRIPTS) else None
        return status is not None and int(status.st_mtime) == int(self.last_used)

    def _emptied(self, wanted: Snapshot, standing: Collection[str]) -> set[str]:
        """The folders that hold only deleted files. As in git, they go with the last one."""
        gone = {path for path, file in wanted.items() if file is None}
        candidates = {folder for path in gone for folder in folders_above(path)}
        emptied = set()
        for folder in sorted(candidates.difference(self._project.policy.roots, standing), reverse=True):
            names = self._project.cursor.folders.get(folder, {}).keys() - {"__pycache__"}
            if names and all(os.path.join(folder, name) in gone for name in names):
                gone.add(folder)
                emptied.add(folder)
        return emptied

    def _prune(self, path: str) -> None:
        for folder in folders_above(path):
            if folder in self._project.mount_roots or (not self._whiteouts and is_folder(folder)):
                return
            target = self._locate(folder)
            if not (is_direct(target) and is_folder(target)) or os.listdir(target):
                return
            os.rmdir(target)


def _readable(path: str) -> File | None:
    try:
        return read_file(path) if is_direct(path) else None
    except GalleyError:
        return None
