"""The `overlay` back end: the real project, the kept ignored paths, the snapshot, and on top one command's writes."""

import contextlib
import os
import tempfile
import time
from collections.abc import Collection, Iterable

from galley.changes import File
from galley.sandbox.confine.policy import Overlay, Policy
from galley.sandbox.environment import shell_command
from galley.sandbox.files.backend import Leftovers, WrittenPaths, dropped_notes, is_cache
from galley.sandbox.files.layer import Layer
from galley.sandbox.files.machine import Machine
from galley.sandbox.files.outside import OutsideWrites
from galley.sandbox.files.upper import is_opaque, merge, move_entries, new_upper
from galley.sandbox.packages import link_tree
from galley.sandbox.project import Project
from galley.sandbox.scratch import Scratch, is_direct, is_folder, make_folders, move_in, remove, status_of
from galley.sandbox.types import Command, Launch, Snapshot
from galley.workspace.git import Repository, has_repository, text_of
from galley.workspace.ignore import Ignores
from galley.workspace.mounts import Mounts
from galley.workspace.policy import folders_above, is_internal, is_within, outermost


class OverlayBackend:
    """Shows the draft at the project's real path, as a stack of overlay layers.

    A layer holds `/home/me/app/a.py` as `LAYER/home/me/app/a.py`, so one folder serves all roots. Every command
    gets a new upper folder, which then holds only what that command wrote.
    """

    def __init__(self, project: Project, scratch: Scratch, machine: Machine) -> None:
        self.real_paths: dict[str, str] = {}
        self.notes: list[str] = []
        self._project = project
        self._scratch = scratch
        self._machine = machine
        self._kept, self._draft = scratch.new("kept"), scratch.new("draft")
        self._layer = Layer(project, self._draft, lambda path: self._draft + path, whiteouts=True)
        self._kept_paths: set[str] = set()
        self._start = ""
        self._machine_uppers: list[str] = []
        self._uppers: dict[str, str] = {}
        self._git_uppers: dict[str, str] = {}
        self._outside = OutsideWrites(project.mount_roots)
        self._has_leftovers = False

    def prepare(self) -> None:
        # Until a command has run, nothing here can be outdated, and the first changes are the whole tree.
        (self._project.refresh if self._layer.last_used else self._project.take_changes)()
        self._machine.hidden.refresh()

    def set_up(self, command: Command, snapshot: Snapshot) -> tuple[Launch, Policy]:
        changed = self._project.take_changes()
        self._machine.hidden.refresh()
        earlier = set(self._kept_paths)
        self._drop_outdated(changed)
        self.notes = dropped_notes(earlier - self._kept_paths, self._project.policy)
        wanted = self._layer.wanted(snapshot, changed)
        self._layer.release(wanted)
        self._layer.lay(wanted, changed)
        launch = Launch(shell_command(command.line), self._project.variables(command.cwd), command.cwd)
        policy = self.policy(network=command.access == "network")
        self._outside.begin(self._outside_folders())
        return launch, policy

    def is_outdated(self) -> bool:
        """The kernel refuses a layer that has gained a mount inside, as /tmp does when an AppImage starts."""
        return any(map(Mounts().inside, self._machine.overlaid))

    def is_clean(self) -> bool:
        return self._layer.is_exact and not (self._has_leftovers or self._outside.written)

    def policy(self, *, network: bool = False) -> Policy:
        """The mounts for one start, with new upper folders."""
        # The kernel may still be unmounting the last ones, and would then refuse them.
        earlier, self._start = self._start, tempfile.mkdtemp(dir=self._scratch.path)
        uppers = self._new_machine_uppers(self._start)
        for old, new in zip(self._machine_uppers, uppers, strict=False):
            move_entries(old, new)
        self._machine_uppers = uppers
        if earlier:
            remove(earlier)
        mounts = self._machine.mounts(self._machine_uppers)
        self._uppers, self._git_uppers = {}, {}
        for mount_root in self._project.mount_roots:
            layers = self._kept + mount_root, self._draft + mount_root
            for layer in layers:
                os.makedirs(layer, exist_ok=True)
            self._uppers[mount_root] = new_upper(self._start, f"project{len(mounts)}", mount_root)
            mounts.append(Overlay(mount_root, self._uppers[mount_root], layers))
        for folder in self._outside_git_folders():
            self._git_uppers[folder] = new_upper(self._start, f"git{len(mounts)}", folder)
            mounts.append(Overlay(folder, self._git_uppers[folder]))
        return Policy(self._start, network, tuple(mounts))

    def live_policy(self, leftovers: Collection[str]) -> Policy:
        """The project gets an overlay only if it must show leftovers, since one may not show later changes."""
        self._project.refresh()
        self._machine.hidden.refresh()
        folder = tempfile.mkdtemp(dir=self._scratch.path)
        outside = self._new_machine_uppers(folder)
        roots = [
            root for root in self._project.mount_roots if any(is_within(each, root) for each in leftovers)
        ]
        inside = [
            Overlay(root, new_upper(folder, f"project{number}", root)) for number, root in enumerate(roots)
        ]
        points = [*self._machine.overlaid, *self._machine.replaced]
        uppers = [*((each.point, each.upper) for each in inside), *zip(points, outside, strict=True)]
        sources = self.leftovers().sources
        for path in sources.keys() & leftovers:
            point, upper = next(each for each in uppers if is_within(path, each[0]))
            link_tree(sources[path], upper + path[len(point) :])
        mounts = [*self._machine.mounts(outside, live=True), *inside]
        return Policy(folder, mounts=tuple(mounts))

    def read_rules(self, path: str) -> str:
        layers = [self._upper_of(path)] if self._project.contains(path) else []
        found = self._topmost(path, layers)
        return text_of(found) if found and not os.path.islink(found) else ""

    def laid_at(self, path: str) -> str:
        return self._draft + path

    def git_file(self, repository: Repository, name: str) -> str | None:
        path, uppers = repository.path_of(name), self._uppers | self._git_uppers
        found = (upper + path[len(top) :] for top, upper in uppers.items() if is_within(path, top))
        return next(filter(status_of, found), None)

    def written_paths(self, ignores: Ignores) -> WrittenPaths:
        paths = WrittenPaths(git=any(map(os.listdir, self._git_uppers.values())))
        paths.elsewhere += self._outside.sources
        pending = [(mount_root, upper, False) for mount_root, upper in self._uppers.items()]
        while pending:
            folder, upper, opaque = pending.pop()
            os.chmod(upper, 0o700)
            opaque = opaque or is_opaque(upper)
            entries = {entry.name: entry for entry in os.scandir(upper)}
            if not (entries or is_folder(folder) or is_folder(self._draft + folder)):
                paths.empty_folders.add(folder)
            for name in self._names_below(folder) - entries.keys() if opaque else ():
                self._add_removal(f"{folder}/{name}", ignores, paths)
            for name, entry in entries.items():
                path, is_dir = f"{folder}/{name}", entry.is_dir(follow_symlinks=False)
                if is_dir:
                    os.chmod(entry.path, entry.stat().st_mode | 0o700)
                if is_internal(name):
                    paths.git |= name == ".git" and (not is_dir or bool(os.listdir(entry.path)))
                    continue
                gone = not (is_dir or entry.is_symlink() or entry.is_file())
                if ignores.outermost(path, is_dir or (gone and not self._topmost(path))):
                    paths.ignored.add(path)
                    paths.elsewhere.append(entry.path)
                    if _has_more_than_caches(entry.path):
                        paths.notable.add(path)
                elif is_dir:
                    if self._topmost(path):
                        paths.files[path] = None
                    pending.append((path, entry.path, opaque))
                else:
                    self._add_removal(path, ignores, paths)
                    if not gone:
                        paths.files[path] = entry.path
                    elif is_folder(path) and not any(files for _, _, files in os.walk(path)):
                        # It held no file, so no write says that it is gone.
                        paths.ignored.add(path)
                        paths.notable.add(path)
        return paths

    def written_outside(self) -> set[str]:
        return self._outside.end()

    def new_files(self) -> Iterable[tuple[str, str]]:
        for mount_root, upper in self._uppers.items():
            for folder, _, names in os.walk(upper):
                yield from (
                    (f"{mount_root}{folder[len(upper) :]}/{name}", f"{folder}/{name}") for name in names
                )

    def as_real(self, path: str, file: File) -> File:
        return file

    def keep(self, paths: WrittenPaths, written: Snapshot, refused: Collection[str]) -> None:
        for path, file in written.items():
            if file and (source := paths.files[path]):
                self._layer.put(path, file, os.lstat(source).st_mtime_ns)
            else:
                self._layer.renew([path])
        self._layer.note_written(written, lambda folder: is_folder(self._upper_of(folder)))
        for path in paths.files:
            remove(self._kept + path)
        for path in paths.ignored:
            source = self._upper_of(path)
            if is_direct(source) and status_of(source):
                make_folders(self._kept, os.path.dirname(self._kept + path))
                merge(source, self._kept + path)
                self._kept_paths.add(path)
            else:
                remove(self._kept + path)
        # The draft has no place for an empty folder, but the next command expects to find it.
        for folder in paths.empty_folders:
            make_folders(self._kept, self._kept + folder)
            self._kept_paths.add(folder)
        self._has_leftovers |= bool(paths.notable or paths.empty_folders)

    def undo(self) -> None:
        self._layer.last_used = time.time()
        # These stay even if the command was stopped.
        self.written_outside()
        for upper in self._uppers.values():
            remove(upper)

    def leftovers(self) -> Leftovers:
        kept = {path: self._kept + path for path in outermost(self._kept_paths) if self._has_leftovers}
        return Leftovers(kept | self._outside.leftovers(), changed=self._layer.laid.keys())

    def adopt(self, leftovers: Leftovers) -> None:
        self._start = tempfile.mkdtemp(dir=self._scratch.path)
        self._machine_uppers = self._new_machine_uppers(self._start)
        self._kept_paths = set(filter(self._project.contains, leftovers.sources))
        for path in self._kept_paths:
            move_in(leftovers.sources[path], self._kept, self._kept + path)
        outside = {path: source for path, source in leftovers.sources.items() if path not in self._kept_paths}
        self._outside.adopt(self._outside_folders(), outside)
        self._layer.renew(leftovers.changed)
        self._has_leftovers, self._layer.last_used = bool(self._kept_paths), time.time()

    def reset(self) -> None:
        for folder in (self._kept, self._draft, *self._machine_uppers):
            remove(folder)
        self._kept, self._draft = self._scratch.new("kept"), self._scratch.new("draft")
        self._layer.forget()
        self._layer.last_used = 0
        self._kept_paths, self._machine_uppers, self._has_leftovers = set(), [], False
        self._outside = OutsideWrites(self._project.mount_roots)

    def close(self) -> None:
        self._machine.hidden.close()

    def _upper_of(self, path: str) -> str:
        return next(upper + path[len(top) :] for top, upper in self._uppers.items() if is_within(path, top))

    def _outside_folders(self) -> dict[str, str]:
        return dict(
            zip(self._machine_uppers, [*self._machine.overlaid, *self._machine.replaced], strict=True)
        )

    def _new_machine_uppers(self, folder: str) -> list[str]:
        points = [*self._machine.overlaid, *self._machine.replaced]
        return [new_upper(folder, f"machine{number}", point) for number, point in enumerate(points)]

    def _outside_git_folders(self) -> set[str]:
        """The git folders outside the project, as of a linked worktree or a submodule opened by itself."""
        found = (self._project.repository_at(top) for top in self._project.tops if has_repository(top))
        return {each.common for each in found if each.is_valid and not self._project.contains(each.common)}

    def _drop_outdated(self, changed: Collection[str]) -> None:
        """Drop each kept path that has changed for real. Two installs must not be mixed."""
        if self._kept_paths:
            touched = {each for path in changed for each in (path, *folders_above(path))}
            for path in list(self._kept_paths):
                if outdated := [each for each in (path, *folders_above(path)) if each in changed]:
                    remove(self._kept + outdated[-1])
                elif path in touched:
                    remove(self._kept + path)
                else:
                    continue
                self._kept_paths.remove(path)

    def _names_below(self, folder: str) -> set[str]:
        """The names in this folder in any layer. It may include some that a whiteout hid from the command."""
        names: set[str] = set()
        for each in (self._draft + folder, self._kept + folder, folder):
            if is_folder(each):
                with contextlib.suppress(OSError):
                    names.update(os.listdir(each))
            elif status_of(each):
                break
        return names

    def _topmost(self, path: str, above: Iterable[str] = ()) -> str | None:
        """Where the file or link at `path` is, in the highest layer that has anything there."""
        found = next(filter(status_of, (*above, self._draft + path, self._kept + path, path)), None)
        return (
            found if found and is_direct(found) and (os.path.islink(found) or os.path.isfile(found)) else None
        )

    def _add_removal(self, top: str, ignores: Ignores, paths: WrittenPaths) -> None:
        remove(self._kept + top)
        pending = [top]
        while pending:
            path = pending.pop()
            is_file = bool(self._topmost(path))
            if is_internal(os.path.basename(path)) or ignores.outermost(path, not is_file):
                continue
            if is_file:
                paths.files[path] = None
            else:
                pending += [f"{path}/{name}" for name in self._names_below(path)]


def _has_more_than_caches(upper: str) -> bool:
    for folder, folders, files in os.walk(upper):
        if not is_cache(folder) and (files or not folders):
            return True
        folders[:] = [name for name in folders if not is_cache(f"{folder}/{name}")]
    return not is_folder(upper)
