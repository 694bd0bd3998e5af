"""Open buffers over the disk."""

import os
import stat
from collections.abc import Awaitable, Callable

from galley.changes import REGULAR, File
from galley.errors import GalleyError
from galley.text.lines import uniform
from galley.workspace.buffer import Buffer
from galley.workspace.disk import DiskCache
from galley.workspace.policy import PathPolicy
from galley.workspace.tree import Trees


def alike(a: File | None, b: File | None) -> bool:
    """Whether they differ at most in mode, or in what opening a file can change: endings and a BOM."""
    if a is None or b is None:
        return a is b
    if a.text == b.text:
        return a.is_link == b.is_link
    return a.is_text and b.is_text and uniform(a.text) == uniform(b.text)


class Workspace:
    def __init__(self, policy: PathPolicy) -> None:
        self.policy = policy
        self.buffers: dict[str, Buffer] = {}
        """By real path. Whoever changes one calls `changed`."""
        self.listeners: list[Callable[[str], None]] = []
        self.fetch: Callable[[str | None], Awaitable[None]] = _nothing_to_fetch
        """For an editor that must be asked for its buffers: fetch them, and the path that a tool names."""
        self.trees = Trees()
        self._disk = DiskCache()

    def read(self, path: str) -> File | None:
        """Any thread may read."""
        buffer = self.buffers.get(path)
        return buffer.file(_mode_of(path)) if buffer else self._disk.read(path)

    def read_disk(self, path: str) -> File | None:
        return self._disk.read(path)

    def is_unsaved(self, path: str) -> bool:
        if path not in self.buffers:
            return False
        try:
            return not alike(self.read(path), self._disk.read(path))
        except GalleyError:
            return True

    def unsaved(self) -> list[str]:
        """The unsaved buffers that tools and commands may see."""
        return [path for path in self.buffers if self.is_unsaved(path) and not self.policy.refusal(path)]

    def changed(self, path: str) -> None:
        """Tell the listeners that a buffer or a file has a new state. It runs at every keystroke."""
        for listener in self.listeners:
            listener(path)


async def _nothing_to_fetch(path: str | None) -> None:
    """An LSP client sends its buffers unasked."""


def _mode_of(path: str) -> int:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return REGULAR
    return mode if stat.S_ISREG(mode) else REGULAR
