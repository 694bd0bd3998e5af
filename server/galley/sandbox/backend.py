"""What the two back ends have in common."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Protocol

from galley.changes import File
from galley.sandbox.types import Command, Launch, Snapshot
from galley.workspace.ignore import Ignores


@dataclass
class WrittenPaths:
    """Where a command wrote, by real path."""

    files: dict[str, str | None] = field(default_factory=dict)
    """Where each one's new content is; None if it was removed."""
    ignored: set[str] = field(default_factory=set)
    notable: set[str] = field(default_factory=set)
    """Those of `ignored` that got more than caches, so that the user may have something to repeat."""
    git: bool = False


def is_cache(path: str) -> bool:
    """Nearly every run of a test writes these, also deep inside an installed dependency."""
    names = r"__pycache__|\.(pytest|mypy|ruff)_cache|node_modules[/\\]\.(cache|vite[\w-]*)"
    return re.search(rf"[/\\]({names})($|[/\\])", path) is not None


class Stage(Protocol):
    """A place where commands run on a snapshot. All but `run` block, and are called one at a time."""

    real_paths: dict[str, str]
    """The real path for each one that a command sees in its place."""
    notes: list[str]

    def prepare(self) -> None:
        """Do what can be done before there is a command."""

    def set_up(self, command: Command, snapshot: Snapshot) -> Launch: ...

    async def run(self, launch: Launch, seconds: float, on_data: Callable[[bytes], None]) -> int | None: ...

    def read_rules(self, path: str) -> str:
        """The text of a .gitignore or the like, as the command left it."""

    def traces(self, ignores: Ignores) -> WrittenPaths: ...

    def as_real(self, path: str, file: File) -> File:
        """What the command would have written in the real workspace."""

    def keep(self, traces: WrittenPaths, written: Snapshot, refused: Collection[str]) -> None:
        """Keep the ignored paths for the next command, and the times of what was written."""

    def undo(self) -> None:
        """Take back all that was not kept. It follows every command, however that ended."""

    def close(self) -> None: ...
