"""The interface of a back end."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from galley.changes import File
from galley.sandbox.confine.policy import Policy
from galley.sandbox.types import Command, Launch, Snapshot, listed
from galley.workspace.git import Repository
from galley.workspace.ignore import Ignores
from galley.workspace.policy import PathPolicy, outermost


@dataclass
class WrittenPaths:
    """Where a command wrote, by real path."""

    files: dict[str, str | None] = field(default_factory=dict)
    """Where each one's new content is; None if it was removed."""
    ignored: set[str] = field(default_factory=set)
    notable: set[str] = field(default_factory=set)
    """Those of `ignored` that got more than caches, so that the user may have something to repeat."""
    empty_folders: set[str] = field(default_factory=set)
    elsewhere: list[str] = field(default_factory=list)
    """Where the content of `ignored` is, and of what it wrote outside the project."""
    git: bool = False


@dataclass
class Leftovers:
    """What commands left that is no write, in the project and outside it."""

    sources: dict[str, str]
    """Where each outermost real path's content is. Nothing is there if the path was removed."""
    places: Sequence[str] = ()
    """The back end's own folders, which that content may name."""
    changed: Collection[str] = ()
    """The files that commands saw with other content than the real one. What they built depends on that."""


def dropped_notes(paths: Iterable[str], policy: PathPolicy) -> list[str]:
    """What the model is told of leftovers that are no longer there."""
    names = [policy.display(path) for path in outermost(paths) if not is_cache(path)]
    return (
        [f"What earlier commands wrote to {listed(names)} is gone. Repeat any install you need."]
        if names
        else []
    )


def is_cache(path: str) -> bool:
    """Whether `path` lies in a tool's cache. Nearly every test run writes some, even inside a dependency."""
    names = r"__pycache__|\.(pytest|mypy|ruff)_cache|node_modules[/\\]\.(cache|vite[\w-]*)"
    return re.search(rf"[/\\]({names})($|[/\\])", path) is not None


class Backend(Protocol):
    """A place where commands see a snapshot. Its methods block, and are called one at a time.

    A command takes `set_up`, then its run, then `written_paths` and `keep`, and always `undo`.
    """

    real_paths: dict[str, str]
    """Maps each path that commands see in the place of a real one to that real path."""
    notes: list[str]
    """What the model should know about the files that the command saw."""

    def prepare(self) -> None:
        """Do the work that needs no command yet."""

    def set_up(self, command: Command, snapshot: Snapshot) -> tuple[Launch, Policy]: ...

    def is_outdated(self) -> bool:
        """Whether the machine has changed so that this back end must be made again."""

    def is_clean(self) -> bool:
        """Whether the command that was set up sees nothing that earlier ones left, caches aside."""

    def live_policy(self, leftovers: Collection[str]) -> Policy | None:
        """The policy of a long-lived program that reads the real files and these leftovers; None if there is none."""

    def read_rules(self, path: str) -> str:
        """The text of a .gitignore or the like, as the command left it."""

    def laid_at(self, path: str) -> str:
        """Where the snapshot's file, or the mask, for this path is stored."""

    def git_file(self, repository: Repository, name: str) -> str | None:
        """Where the command's version of a file in the git folder is, if it has its own. It may be missing."""

    def written_paths(self, ignores: Ignores) -> WrittenPaths: ...

    def written_outside(self) -> set[str]:
        """The outermost paths beyond the project that the command wrote, and only later commands will see."""

    def new_files(self) -> Iterable[tuple[str, str]]:
        """Each path in the project that the command wrote, ignored or not, with where its content is."""

    def as_real(self, path: str, file: File) -> File:
        """What the command would have written in the real workspace."""

    def keep(self, paths: WrittenPaths, written: Snapshot, refused: Collection[str]) -> None:
        """Keep the ignored paths for the next command, and the modification times of what was written."""

    def undo(self) -> None:
        """Take back all that was not kept."""

    def leftovers(self) -> Leftovers: ...

    def adopt(self, leftovers: Leftovers) -> None:
        """Move in another back end's leftovers, after `prepare` and before the first command."""

    def reset(self) -> None:
        """Drop all that was kept, so that the next command sees only the real files and its snapshot."""

    def close(self) -> None: ...
