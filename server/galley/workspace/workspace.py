"""Open buffers over the disk."""

import contextlib
import os
import stat
from collections.abc import Callable
from functools import cached_property
from weakref import WeakSet

from galley.changes import REGULAR, File
from galley.errors import GalleyError
from galley.text.lines import has_mixed_endings, uniform
from galley.text.redaction import Redactor
from galley.workspace.buffer import Buffer
from galley.workspace.disk import DiskCache
from galley.workspace.known_secrets import new_redactor
from galley.workspace.policy import PathPolicy
from galley.workspace.tree import Trees


def alike(a: File | None, b: File | None) -> bool:
    """Whether they differ at most in mode, or in what opening a file can change: endings and a BOM."""
    if a is None or b is None:
        return a is b
    if a.text == b.text:
        return a.is_link == b.is_link
    return a.is_text and b.is_text and uniform(a.text) == uniform(b.text)


def _is_garbled(shown: File, disk: File | None) -> bool:
    """Whether `shown` is only an editor's lossy reading of `disk`, with endings made uniform or bytes replaced."""
    if not disk or shown.text == disk.text or (disk.is_utf8 and not has_mixed_endings(disk.text)):
        return False
    return uniform(shown.text) == uniform(disk.to_bytes().decode(errors="replace"))


class Workspace:
    def __init__(self, policy: PathPolicy, buffers: dict[str, Buffer] | None = None) -> None:
        self.policy = policy
        self.buffers = {} if buffers is None else buffers
        """By real path. An editor that supplies them calls `changed`; any other calls `set_buffer`."""
        self.listeners: list[Callable[[str], None]] = []
        self.trees = Trees()
        self._disk = DiskCache()
        self._examined = WeakSet[Buffer]()
        for path in self.buffers:
            self.changed(path)

    @cached_property
    def redactor(self) -> Redactor:
        return new_redactor()

    def read(self, path: str) -> File | None:
        """Any thread may read."""
        buffer = self.buffers.get(path)
        return (
            buffer.file(_mode_of(path)) if buffer and not self.ignores_buffer(path) else self._disk.read(path)
        )

    def ignores_buffer(self, path: str) -> bool:
        """Whether the disk counts for an open file, since saving its buffer would lose what the disk has."""
        if self.is_outdated(path):
            return True
        with contextlib.suppress(GalleyError):
            if buffer := self.buffers.get(path):
                return _is_garbled(buffer.file(_mode_of(path)), self._disk.read(path))
        return False

    def is_outdated(self, path: str) -> bool:
        """Whether an open file has changed on disk, with nothing typed in it, and the editor has not reloaded it.

        Its buffer is then no unsaved work of the user's, only an old copy, and the disk counts.
        """
        if not (buffer := self.buffers.get(path)):
            return False
        edits = buffer.edits
        with contextlib.suppress(GalleyError):
            shown, disk = buffer.file(_mode_of(path)), self._disk.read(path)
            if not (alike(shown, disk) or _is_garbled(shown, disk)):
                return buffer.edits_when_saved == edits == buffer.edits
            buffer.edits_when_saved = edits
        return False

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

    def set_policy(self, policy: PathPolicy) -> None:
        self.policy = policy

    def set_buffer(self, path: str, buffer: Buffer | None) -> None:
        """Give a file unsaved text or, with None, go back to the disk's."""
        if buffer is None:
            self.buffers.pop(path, None)
        else:
            self.buffers[path] = buffer
        self.changed(path)

    def changed(self, path: str) -> None:
        """Tell the listeners that a buffer or a file has a new state. It runs at every keystroke."""
        if (buffer := self.buffers.get(path)) and buffer not in self._examined:
            # Only now can it be seen that a file was opened as it is on disk.
            self._examined.add(buffer)
            self.is_outdated(path)
        for listener in self.listeners:
            listener(path)


def _mode_of(path: str) -> int:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return REGULAR
    return mode if stat.S_ISREG(mode) else REGULAR
