"""The real files that commands start from: which are secret, and what has changed since the last command."""

import os
import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from galley.changes import File
from galley.sandbox.environment import environment
from galley.sandbox.masks import Masks
from galley.sandbox.scratch import is_folder
from galley.sandbox.toolchain import with_project_tools
from galley.workspace.git import has_repository
from galley.workspace.layout import Layout
from galley.workspace.policy import folders_above, is_internal, is_within
from galley.workspace.secrets import Secrets
from galley.workspace.tree import dependency_folder
from galley.workspace.workspace import Workspace


class Project(Layout):
    def __init__(self, workspace: Workspace, expose: Sequence[str], stop: threading.Event) -> None:
        self.policy = policy = workspace.policy
        super().__init__(policy.roots)
        self.trees = workspace.trees
        self.stop = stop
        self.skips: Callable[[str], bool] = lambda folder: False
        self.cursor = self.trees.cursor(self.mount_roots, self.enters, stop)
        self.secrets: set[str] = set()
        self.repositories: set[str] = set()
        self.masked: dict[str, File | None] = {}
        """What the latest command found in the place of each secret path. None hides a folder."""
        self._masks = Masks(workspace)
        self._unseen: set[str] = set()
        self.set_exposed(expose)

    def set_exposed(self, expose: Sequence[str]) -> None:
        """What the next commands may use: the setting `expose`, and what the user has granted."""
        self.expose = expose
        self._unexposed = Secrets(
            self.roots, [*self.policy.secrets.patterns, *(f"!{each}" for each in expose)]
        )

    def enters(self, folder: str) -> bool:
        return not (is_internal(os.path.basename(folder)) or self.skips(folder))

    def refresh(self) -> set[str]:
        """The paths that have changed since the last command was set up."""
        changed = self.cursor.read().keys() - self.mount_roots
        for path in changed:
            if path.endswith(os.sep + ".git"):
                top = os.path.dirname(path)
                self.repository_at.cache_clear()
                (self.repositories.add if has_repository(top) else self.repositories.discard)(top)
            self.sort_secret(path, self.secrets)
        self._unseen |= changed
        return self._unseen

    def take_changes(self) -> set[str]:
        """Like `refresh`, for setting up a command: the next call starts from here."""
        changed, self._unseen = self.refresh(), set()
        return changed

    def sort_secret(self, path: str, secrets: set[str]) -> None:
        """Add `path` to `secrets` or remove it, as it is now."""
        # Keys inside installed packages are published ones, which those packages may need.
        if not dependency_folder(path) and self.policy.secrets.covers(path) and os.path.lexists(path):
            secrets.add(path)
        else:
            secrets.discard(path)

    def is_hidden(self, secret: str) -> bool:
        return self._hides_all(secret) if os.path.isdir(secret) else self._unexposed.covers(secret)

    def variables(self, cwd: str, distrusted: Collection[str] = ()) -> dict[str, str]:
        """The variables of a command that starts in `cwd`. See `with_project_tools` for `distrusted`."""
        return with_project_tools(environment(self.expose), cwd, self.mount_roots, distrusted)

    def mask_secrets(self) -> dict[str, File | None]:
        """Bring `masked` up to date, and give it."""
        self.masked = {}
        for path in sorted(self.secrets):
            if self.masked.keys().isdisjoint(folders_above(path)) and self.is_hidden(path):
                if is_folder(path):
                    self.masked[path] = None
                elif mask := self._masks.of(path, self.repository_of(path)):
                    self.masked[path] = mask
        return self.masked

    def exposed_files(self) -> list[str]:
        named = [os.path.join(self.policy.roots[0], os.path.expanduser(each)) for each in self.expose]
        found = {path for path in (*self.secrets, *named) if self.policy.secrets.covers(path)}
        found.update(str(path) for each in list(found) if each in named for path in Path(each).rglob("*"))
        return [path for path in found if not self._unexposed.covers(path)]

    def _hides_all(self, folder: str) -> bool:
        """False for a secret folder that holds a released or a tracked file. That is hidden entry by entry."""
        repository = self.repository_of(folder) if self.contains(folder) else None
        if not self._unexposed.covers(folder) or (repository and repository.tracks(folder)):
            return False
        released = [each[1:] for each in self._unexposed.patterns if each.startswith("!")]
        named = (os.path.join(self.policy.roots[0], os.path.expanduser(each)) for each in released)
        return not any(is_within(os.path.normpath(path), folder) for path in named)
