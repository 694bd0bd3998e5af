"""The real files that commands start from: how far they reach, which are secret, and what has changed."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from galley.sandbox.git import Repository, has_repository, text_of
from galley.sandbox.ignore import Ignores
from galley.sandbox.scratch import status_of
from galley.sandbox.survey import Survey, dependency_folder
from galley.workspace.policy import PathPolicy, is_internal, is_within
from galley.workspace.secrets import Secrets

MAX_ENCLOSING_INDEX = 10 << 20
"""A repository with a larger index, of some 100,000 files, is not taken in for the sake of one of its folders."""


def home_folder() -> str:
    return os.path.realpath(Path.home())


def outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split(os.sep)):
        if not (kept and is_within(path, kept[-1])):
            kept.append(path)
    return kept


def folders_above(path: str) -> Iterable[str]:
    while path != (path := os.path.dirname(path)):
        yield path


class Project:
    def __init__(self, policy: PathPolicy, expose: Sequence[str], stop: threading.Event) -> None:
        self.policy = policy
        self.expose = expose
        self.stop = stop
        self.repository_at = cache(Repository)
        tops = {root: self._top_of(root) for root in policy.roots}
        self.tops = set(tops.values())
        self.mount_roots = outermost(top if self._is_modest(top) else root for root, top in tops.items())
        """The roots with their repositories: a package needs the settings and dependencies of its monorepo."""
        self.skips: Callable[[str], bool] = lambda folder: False
        self.survey = Survey(self.mount_roots, self.enters, stop)
        self.secrets: set[str] = set()
        self.repositories: set[str] = set()
        self._unexposed = Secrets(policy.roots, [*policy.secrets.patterns, *(f"!{each}" for each in expose)])
        self._unseen: set[str] = set()

    def enters(self, folder: str) -> bool:
        return not (is_internal(os.path.basename(folder)) or self._hides_all(folder) or self.skips(folder))

    def refresh(self) -> set[str]:
        """What has changed since the last command was set up."""
        changed = self.survey.changes()
        for path in changed:
            if path.endswith(os.sep + ".git"):
                top = os.path.dirname(path)
                self.repository_at.cache_clear()
                (self.repositories.add if has_repository(top) else self.repositories.discard)(top)
            self.sort_secret(path, self.secrets)
        self._unseen |= changed
        return self._unseen

    def take_changes(self) -> set[str]:
        """The same, for setting up the next one."""
        changed, self._unseen = self.refresh(), set()
        return changed

    def sort_secret(self, path: str, secrets: set[str]) -> None:
        # Keys inside installed packages are published ones, which those packages may need.
        if self.policy.secrets.covers(path) and not dependency_folder(path) and os.path.lexists(path):
            secrets.add(path)
        else:
            secrets.discard(path)

    def is_hidden(self, secret: str) -> bool:
        return self._hides_all(secret) if os.path.isdir(secret) else self._unexposed.covers(secret)

    def exposed_files(self) -> list[str]:
        named = [os.path.join(self.policy.roots[0], os.path.expanduser(each)) for each in self.expose]
        found = {path for path in (*self.secrets, *named) if self.policy.secrets.covers(path)}
        found.update(str(path) for each in list(found) if each in named for path in Path(each).rglob("*"))
        return [path for path in found if not self._unexposed.covers(path)]

    def contains(self, path: str) -> bool:
        return any(is_within(path, mount_root) for mount_root in self.mount_roots)

    def ignores(self, read: Callable[[str], str] = text_of, content: Iterable[str] = ()) -> Ignores:
        return Ignores(self.tops, self.repository_at, read, [*content, *self.policy.roots])

    def repository_of(self, path: str) -> Repository | None:
        for folder in folders_above(path):
            if has_repository(folder):
                return self.repository_at(folder)
            if folder in self.tops:
                break
        return None

    def _hides_all(self, folder: str) -> bool:
        """A secret folder with something released in it is hidden entry by entry."""
        if not self._unexposed.covers(folder):
            return False
        released = [each[1:] for each in self._unexposed.patterns if each.startswith("!")]
        named = (os.path.join(self.policy.roots[0], os.path.expanduser(each)) for each in released)
        return not any(is_within(os.path.normpath(path), folder) for path in named)

    def _top_of(self, root: str) -> str:
        top = next((each for each in (root, *folders_above(root)) if has_repository(each)), root)
        # A repository of dotfiles, or one that ignores the root, is not the root's own.
        if top == root or is_within(home_folder(), top):
            return root
        return root if Ignores([top], self.repository_at, text_of).outermost(root, True) else top

    def _is_modest(self, top: str) -> bool:
        index = status_of(os.path.join(self.repository_at(top).folder, "index"))
        return index is None or index.st_size <= MAX_ENCLOSING_INDEX
