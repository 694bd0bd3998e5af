"""The `copy` back end: a private copy of the project, kept in step with it."""

import contextlib
import functools
import os
import re
import tempfile
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from galley.changes import File
from galley.errors import GalleyError
from galley.sandbox.confine.policy import Policy
from galley.sandbox.environment import shell_command
from galley.sandbox.files.backend import Leftovers, WrittenPaths, dropped_notes, is_cache
from galley.sandbox.files.git_copy import GitCopy
from galley.sandbox.files.kept_copies import KeptCopy
from galley.sandbox.files.layer import Layer
from galley.sandbox.files.mirror import Mirror
from galley.sandbox.files.outside import OutsideWrites
from galley.sandbox.files.relocation import Relocation
from galley.sandbox.files.surroundings import Surroundings
from galley.sandbox.harmless import is_listed, system_variables
from galley.sandbox.project import Project
from galley.sandbox.scratch import (
    Scratch,
    is_direct,
    is_folder,
    make_folders,
    move_in,
    remove,
    status_of,
    unlock,
)
from galley.sandbox.toolchain import PNPM_RECORD, move_pnpm_store
from galley.sandbox.types import Command, Launch, Snapshot, listed
from galley.workspace.folders import home_folder
from galley.workspace.git import Repository, text_of
from galley.workspace.ignore import Ignores
from galley.workspace.policy import folders_above, is_internal, is_within, outermost

_HOOK = os.path.join(os.path.dirname(__file__), "python_hook")
# The copy lacks the user's own, and every check would otherwise start cold. Their tools validate each entry.
_SLOW_CACHE = re.compile(
    r"[/\\](\.mypy_cache|target([/\\][^/\\]+){1,2}[/\\](?P<cargo>deps|build|\.fingerprint|incremental))($|[/\\])"
)


class CopyBackend:
    """Runs commands in a copy. It includes dependencies and build folders, since a build writes through links."""

    def __init__(self, project: Project, scratch: Scratch, *, confined: bool = False) -> None:
        self._project = project
        self._scratch = scratch
        self._stored = KeptCopy(scratch.place, project.mount_roots)
        self._base = self._stored.path
        self._products = scratch.new("products")
        """Takes what tools would otherwise build outside the project."""
        self._paths = Relocation(project.mount_roots, self._base)
        self._outside = Surroundings(project, scratch, self._paths.copies) if confined else None
        self.real_paths = self._paths.spelt_back | (self._outside.real_paths if self._outside else {})
        self.notes: list[str] = []
        project.skips = _is_cache
        self._layer = Layer(project, self._base, self._paths.to_copy, whiteouts=False)
        self._cursor = project.trees.cursor(self._paths.originals, _is_content, project.stop)
        self._cursor.before_listing = unlock
        self._gits: dict[str, GitCopy] = {}
        self._kept: dict[str, set[str]] = {}
        """What commands wrote under each outermost ignored path."""
        self._written: set[str] | None = set()
        """What the last command wrote and is not kept; None until that has been looked up."""
        self._ignored_in: dict[str, str] = {}
        self._touched: set[str] = set()
        """All that commands wrote since the last reset."""
        self._folders: set[str] = set()
        """The folders among those that are not ignored."""
        self._has_leftovers = False
        self._outside_writes = OutsideWrites(project.mount_roots)
        self._renews_times = True
        """Whether a file that goes back to its real content needs a new time, to outdate what was built."""
        self._due: set[str] = set()
        """What has to be copied again."""
        self._mirror = Mirror(project, self._paths, self._stored)
        self._made = False

    def prepare(self) -> None:
        if not self._made:
            self._sync({})

    def set_up(self, command: Command, snapshot: Snapshot) -> tuple[Launch, Policy]:
        self._sync(snapshot)
        variables = self._project.variables(command.cwd, () if self._outside else snapshot)
        env = {name: self._paths.text_to_copy(value) for name, value in variables.items()}
        if not self._outside and is_listed(command.line):
            env = system_variables(self._project.contains)
        env |= {
            "GIT_CEILING_DIRECTORIES": self._base,
            "GALLEY_COPIES": "\n".join(path for pair in self._paths.copies.items() for path in pair),
            "PYTHONPATH": os.pathsep.join(filter(None, [_HOOK, env.get("PYTHONPATH")])),
            # Otherwise an environment outside the project would get new bytecode.
            "PYTHONPYCACHEPREFIX": os.path.join(self._products, "bytecode"),
        }
        for name in ("CARGO_TARGET_DIR", "UV_PROJECT_ENVIRONMENT"):
            if os.path.isabs(env.get(name, "")) and not is_within(env[name], self._base):
                env[name] = os.path.join(self._products, name.lower())
        self._written = None
        line = self._paths.text_to_copy(command.line)
        policy = Policy(self._scratch.path, network=command.access == "network")
        if self._outside:
            env = self._outside.variables(env)
            policy = self._outside.limit(
                replace(policy, writable=(self._base, self._products), readable=(_HOOK,))
            )
            home, temporary = self._outside.folders
            store = env["pnpm_config_store_dir"] = os.path.join(home, ".local", "share", "pnpm", "store")
            # pnpm would otherwise keep its locks in /tmp.
            env.setdefault("XDG_RUNTIME_DIR", temporary)
            for record in (os.path.join(each, PNPM_RECORD) for each in self._paths.originals):
                if move_pnpm_store(record, store):
                    self._cursor.read(os.path.dirname(record).__eq__)
            self._outside_writes.begin(self._outside_folders())
            if re.search(r"(?<![\w.])/tmp\b", line.replace(self._base, "")):
                self.notes.append("Here /tmp is read-only. Use $TMPDIR.")
        return Launch(shell_command(line), env, self._paths.to_copy(command.cwd)), policy

    def is_outdated(self) -> bool:
        return False

    def is_clean(self) -> bool:
        laid = self._layer.laid
        filled = {folder for path, file in laid.items() if file for folder in folders_above(path)}

        def belongs(folder: str) -> bool:
            is_removed = not laid.keys().isdisjoint((folder, *folders_above(folder)))
            return folder in filled or (is_folder(folder) and not is_removed)

        is_exact = all(is_folder(self._paths.to_copy(each)) == belongs(each) for each in self._folders)
        return is_exact and self._layer.is_exact and not (self._has_leftovers or self._outside_writes.written)

    def live_policy(self, leftovers: Collection[str]) -> None:
        return None

    def read_rules(self, path: str) -> str:
        return text_of(self._paths.to_copy(path))

    def laid_at(self, path: str) -> str:
        return self._paths.to_copy(path)

    def git_file(self, repository: Repository, name: str) -> str | None:
        is_copied = repository.top in self._gits
        return os.path.join(self._paths.to_copy(repository.top), ".git", name) if is_copied else None

    def written_paths(self, ignores: Ignores) -> WrittenPaths:
        written = self._look()
        paths = WrittenPaths(git=any([git.was_written() for git in self._gits.values()]))  # noqa: C419
        paths.elsewhere += self._outside_writes.sources
        self._ignored_in = {}
        for path in written:
            copy = self._paths.to_copy(path)
            present = is_direct(copy) and status_of(copy) is not None
            was_folder = is_folder(path) or path in self._kept
            is_dir = is_folder(copy) if present else was_folder
            if ignored := ignores.outermost(path, is_dir):
                self._ignored_in[path] = ignored
                paths.ignored.add(ignored)
                paths.elsewhere += [copy] * (not is_dir)
                if not is_cache(path):
                    paths.notable.add(ignored)
            elif is_internal(os.path.basename(path)):
                paths.git = True
            elif present and not is_dir:
                paths.files[path] = copy
            elif self._layer.laid.get(path) or (status_of(path) and not was_folder):
                paths.files[path] = None
            if is_dir and not (ignored or is_internal(os.path.basename(path))):
                self._folders.add(path)
                if present != is_folder(path) and not os.listdir(copy if present else path):
                    paths.empty_folders.add(path)
        return paths

    def written_outside(self) -> set[str]:
        return self._outside_writes.end()

    def new_files(self) -> Iterable[tuple[str, str]]:
        return [(path, self._paths.to_copy(path)) for path in self._look()]

    def as_real(self, path: str, file: File) -> File:
        text = file.text
        for seen, real in self.real_paths.items() if file.is_text or file.is_link else ():
            text = text.replace(seen, real)
        return File(text, file.mode)

    def keep(self, paths: WrittenPaths, written: Snapshot, refused: Collection[str]) -> None:
        dropped = {path for path, ignored in self._ignored_in.items() if ignored not in paths.ignored}
        self._ignored_in = {path: self._ignored_in[path] for path in self._ignored_in.keys() - dropped}
        for path, ignored in self._ignored_in.items():
            self._kept.setdefault(ignored, set()).add(path)
            if path in self._layer.laid:
                self._layer.stale.add(path)
        # A file that was only touched keeps its new time, which a build tool may notice.
        self._has_leftovers |= bool(paths.notable or paths.files.keys() - {*written, *refused})
        self._layer.laid.update(written)
        self._layer.note_written(written, lambda folder: is_folder(self._paths.to_copy(folder)))
        internal = {path for path in self._written or () if is_internal(os.path.basename(path))}
        self._written = (internal - self._ignored_in.keys()).union(refused, dropped)

    def undo(self) -> None:
        self._outside_writes.end()
        written = self._look()
        self._due |= written
        self._layer.stale |= written
        self._written = set()
        self._layer.last_used = time.time()
        for git in self._gits.values():
            git.was_written()

    def leftovers(self) -> Leftovers:
        written = (
            outermost(path for paths in self._kept.values() for path in paths) if self._has_leftovers else []
        )
        empty = [
            each
            for each in self._folders
            if is_folder(copy := self._paths.to_copy(each)) and not os.listdir(copy)
        ]
        sources = {
            path: self._paths.to_copy(path) for path in (*written, *empty)
        } | self._outside_writes.leftovers()
        return Leftovers(sources, [self._base, *self._outside_folders()], self._layer.laid.keys())

    def adopt(self, leftovers: Leftovers) -> None:
        inside = set(filter(self._project.contains, leftovers.sources))
        for path in inside:
            move_in(leftovers.sources[path], self._base, self._paths.to_copy(path))
        outside = {path: source for path, source in leftovers.sources.items() if path not in inside}
        self._outside_writes.adopt(self._outside_folders(), outside)
        # From here on it is as if a command had written them.
        self._written = None
        paths = self.written_paths(self._project.ignores(self.read_rules))
        self._ignored_in |= {path: path for path in paths.files}
        paths.ignored.update(paths.files)
        self.keep(paths, {}, ())
        self.undo()
        self._layer.renew(leftovers.changed)

    def reset(self) -> None:
        is_tagged = functools.cache(lambda folder: _is_cache(self._paths.to_copy(folder)))
        named = {path: found for path in self._touched if (found := _SLOW_CACHE.search(path))}
        caches = {path: found for path, found in named.items() if any(map(is_tagged, folders_above(path)))}
        staying = {each for path in caches for each in (path, *folders_above(path))}
        self._due |= self._touched - staying
        self._drop_bytecode(self._touched)
        remove(os.path.join(self._products, "uv_project_environment"))
        self._outside_writes.clear()
        # Only Cargo compares times by their order. Without its cache, every file can have its real time.
        self._renews_times = is_folder(os.path.join(self._products, "cargo_target_dir")) or any(
            found["cargo"] for found in caches.values()
        )
        above = self._folders_above(self._layer.laid)
        self._due |= self._layer.laid.keys() | {each for each in above - staying if not is_folder(each)}
        self._layer.forget()
        self._touched, self._kept, self._folders, self._has_leftovers = {*caches}, {}, set(), False
        self._sync({})

    def close(self) -> None:
        self._cursor.close()
        if self._outside:
            self._outside.close()
        # What stays in the cache is only the project's own content, without its secrets.
        written = [path for paths in self._kept.values() for path in paths]
        with contextlib.suppress(OSError):
            for path in outermost([*written, *self._due, *self._layer.laid, *self._project.secrets]):
                remove(self._paths.to_copy(path))
        self._stored.close()

    def _outside_folders(self) -> dict[str, str]:
        return dict(
            zip(
                self._outside.folders if self._outside else (),
                (home_folder(), tempfile.gettempdir()),
                strict=False,
            )
        )

    def _look(self) -> set[str]:
        if self._written is None:
            self._written = set(map(self._paths.to_real, self._cursor.read().keys() - self._paths.originals))
            self._touched |= self._written
        return self._written

    def _folders_above(self, paths: Iterable[str]) -> set[str]:
        """Only those in the project. For any other, `to_copy` gives the real folder, which must never be removed."""
        return set(
            filter(self._project.contains, {folder for path in paths for folder in folders_above(path)})
        )

    def _drop_bytecode(self, paths: Iterable[str]) -> None:
        """Python knows a source by its size and its second, which the next run's version may share."""
        for folder in {os.path.dirname(self._paths.to_copy(path)) for path in paths if path.endswith(".py")}:
            cached = Path(self._products, "bytecode", *Path(folder).parts[1:])
            for each in cached.glob("*.pyc"):
                remove(str(each))

    def _sync(self, snapshot: Snapshot) -> None:
        changed = self._project.take_changes()
        self._due |= changed
        # A kept folder that has changed for real is dropped whole. Two installs must not be mixed.
        earlier = set(self._kept)
        if self._kept:
            for ignored in self._kept.keys() & {
                each for path in changed for each in (path, *folders_above(path))
            }:
                self._due |= self._kept.pop(ignored)
        wanted = self._layer.wanted(snapshot, changed)
        for path, file in wanted.items():
            if file and file.is_link:
                wanted[path] = File(self._paths.link_to_copy(path, file.text), file.mode)
        released = self._layer.release(wanted)
        self._due |= released
        # A folder of the draft may have stood where the project has a file.
        above = self._folders_above(released)
        self._due.update(folder for folder in above if status_of(folder) and not is_folder(folder))
        self._due.update(self._brought_back(wanted))
        is_first = not os.listdir(self._base)
        for copy in self._paths.originals:
            make_folders(self._base, copy)
        ignores = self._project.ignores()
        if not (is_first or self._made):
            self._cursor.read()
            self._mirror.reuse(self._cursor.folders, self._due, ignores)
        renews_time = self._made and self._renews_times
        covered = {folder for path in wanted for folder in folders_above(path) if not is_folder(folder)}
        for path in sorted(self._due):
            if self._project.stop.is_set():
                raise GalleyError("The session is closing.")
            if path in covered:
                self._layer.stale.update(each for each in wanted if is_within(each, path))
            if path not in wanted and (not wanted or wanted.keys().isdisjoint(folders_above(path))):
                self._mirror.update(path, ignores, is_first=is_first, renews_time=renews_time)
        touched = [*self._due, *self._layer.lay(wanted, changed)]
        self._due = set()
        touched += self._sync_repositories()
        folders = {folder for path in touched for folder in folders_above(path)} if not is_first else ()
        self._cursor.read({*map(self._paths.to_copy, folders)}.__contains__)
        self._made = True
        names = [self._project.policy.display(path) for path in outermost(self._mirror.left_out)]
        self.notes = [f"Too large for the copy, and so missing there: {listed(names)}."] if names else []
        self.notes += dropped_notes(earlier - self._kept.keys(), self._project.policy)

    def _sync_repositories(self) -> list[str]:
        self._gits = {
            top: self._gits.get(top) or GitCopy(copy)
            for top in self._project.repositories
            if self._project.repository_at(top).is_valid
            and is_folder(copy := self._paths.to_copy(top))
            and is_direct(copy)
        }
        rebuilt = [top for top, git in self._gits.items() if git.sync(self._project.repository_at(top))]
        return [os.path.join(top, ".git") for top in rebuilt]

    def _brought_back(self, wanted: Snapshot) -> Iterable[str]:
        """The content of each folder that is due and that the copy lacks, as after a removal was taken back."""
        folders = self._project.cursor.folders
        pending = [path for path in self._due if path in folders and path not in wanted] if self._made else []
        while pending:
            folder = pending.pop()
            if not is_folder(self._paths.to_copy(folder)):
                paths = [os.path.join(folder, name) for name in folders.get(folder, ())]
                pending += [path for path in paths if path in folders]
                yield from paths


def _is_cache(folder: str) -> bool:
    """Whether the folder is left out of the copy. Tools rebuild caches, and Cargo's can dwarf the project."""
    if os.path.basename(folder) == "__pycache__":
        return True
    return os.access(f"{folder}/CACHEDIR.TAG", os.F_OK) and not os.access(f"{folder}/pyvenv.cfg", os.F_OK)


def _is_content(folder: str) -> bool:
    return not is_internal(os.path.basename(folder))
