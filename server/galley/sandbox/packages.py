"""The packages that the agent has installed in the sandbox, which language servers should know of."""

import itertools
import os
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from galley.sandbox.scratch import is_direct, is_folder
from galley.workspace.policy import is_within

MAX_DEPTH = 6
"""How far below a leftover a folder of packages is looked for, as in `pypoetry/virtualenvs/x/lib/python3.12`."""

_PACKAGE_FOLDERS = ("node_modules", "site-packages", "dist-packages")


@dataclass(frozen=True)
class Packages:
    """Each install gives a new one, so a language server can tell that its own is out of date."""

    leftovers: frozenset[str] = frozenset()
    """The real paths of the leftovers that hold packages, or lie among them."""
    names: frozenset[str] = frozenset()
    """Such as `yaml`, `zod` or `@types`."""

    def after(self, written: Collection[str], sources: Mapping[str, str]) -> "Packages":
        """The packages once a command has `written` these leftovers; this very object if they are as before.

        `sources` says where the content of every leftover is.
        """
        touched = [
            path
            for path in sources
            if any(is_within(path, each) or is_within(each, path) for each in written)
        ]
        found = {path: names for path in touched if (names := _names_in(path, sources[path], MAX_DEPTH))}
        if not found and self.leftovers <= sources.keys():
            return self
        leftovers = self.leftovers.intersection(sources).union(found)
        return Packages(leftovers, self.names.union(*found.values()) if leftovers else frozenset())

    def explain(self, message: str) -> bool:
        """Whether a diagnostic says only that one of them cannot be imported."""
        missing = re.search(r"(?i)\b(import|module)\b[^'\"`]*['\"`]([^'\"`./]+)", message)
        return bool(missing and missing[2] in self.names and re.search(r"(?i)resolve|find|found", message))


def link_tree(source: str, target: str) -> None:
    """Give `target` the content of a part of an overlay's layer, by hard links, so that it takes no room."""
    if not is_direct(source):
        return
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if is_folder(source):
        # This also copies the attribute that marks a folder as opaque.
        shutil.copytree(source, target, symlinks=True, copy_function=os.link)
    elif os.path.lexists(source):
        os.link(source, target, follow_symlinks=False)


def _names_in(path: str, source: str, depth: int) -> set[str]:
    parts = path.split(os.sep)
    if inside := [name for folder, name in itertools.pairwise(parts) if folder in _PACKAGE_FOLDERS]:
        return {inside[0].removesuffix(".py")}
    if not (
        is_folder(source)
        and os.access(source, os.R_OK | os.X_OK)
        and (depth or parts[-1] in _PACKAGE_FOLDERS)
    ):
        return set()
    below = (
        _names_in(os.path.join(path, name), os.path.join(source, name), depth - 1)
        for name in os.listdir(source)
    )
    return set().union(*below)
