"""Where the workspace's roots lie in git repositories, and so how far commands and ignore rules reach."""

import os
from collections.abc import Callable, Iterable
from functools import cache

from galley.workspace.folders import home_folder
from galley.workspace.git import Repository, has_repository, text_of
from galley.workspace.ignore import Ignores
from galley.workspace.policy import PathPolicy, folders_above, is_within, outermost

MAX_ENCLOSING_INDEX = 10 << 20
"""A repository with a larger index, of some 100,000 files, is not taken in for the sake of one of its folders."""


class Layout:
    def __init__(self, roots: list[str]) -> None:
        self.roots = roots
        self.repository_at = cache(Repository)
        tops = {root: self._top_of(root) for root in roots}
        self.tops = set(tops.values())
        """Where ignore rules start: each root's repository, or the root itself."""
        self.mount_roots = outermost(top if self._is_modest(top) else root for root, top in tops.items())
        """The roots with their repositories: a package needs the settings and dependencies of its monorepo."""

    def ignores(self, read: Callable[[str], str] = text_of, content: Iterable[str] = ()) -> Ignores:
        return Ignores(self.tops, self.repository_at, read, [*content, *self.roots])

    def contains(self, path: str) -> bool:
        return any(is_within(path, mount_root) for mount_root in self.mount_roots)

    def repository_of(self, path: str) -> Repository | None:
        for folder in folders_above(path):
            if has_repository(folder):
                return self.repository_at(folder)
            if folder in self.tops:
                break
        return None

    def _top_of(self, root: str) -> str:
        top = next((each for each in (root, *folders_above(root)) if has_repository(each)), root)
        # A repository of dotfiles, or one that ignores the root, is not the root's own.
        if top == root or is_within(home_folder(), top):
            return root
        return root if Ignores([top], self.repository_at, text_of).outermost(root, True) else top

    def _is_modest(self, top: str) -> bool:
        stamp = self.repository_at(top).index_stamp()
        return stamp is None or stamp.size <= MAX_ENCLOSING_INDEX


def folders_from_top(root: str) -> list[str]:
    """The folders from the top of `root`'s repository down to `root`. Rules and settings in each of them hold."""
    (top,) = Layout([root]).tops
    return [folder for folder in (root, *folders_above(root)) if is_within(folder, top)][::-1]


def command_folder(policy: PathPolicy, given: str) -> str:
    """Where a command may run: in the workspace or, as for a check of the whole repository, around it."""
    path = os.path.realpath(os.path.join(policy.roots[0], given))
    if policy.root_of(path) or not (layout := Layout(policy.roots)).contains(path):
        return policy.resolve(given)
    return PathPolicy(layout.mount_roots, policy.secrets.patterns).resolve(path)
