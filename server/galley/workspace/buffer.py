"""The mirror of one open buffer. pygls' own splits lines where LSP does not, and is slow on long files."""

import threading

from galley.changes import File
from galley.text.lines import ending_of, split_once
from galley.text.positions import Encoding, mended, split_at

Position = tuple[int, int]


class Buffer:
    """The event loop changes it, and any thread may ask for its `file`."""

    def __init__(self, text: str, version: int) -> None:
        self.version = version
        self.edits = 0
        self.edits_when_saved: int | None = None
        """What `edits` was when the text was last seen to equal its file."""
        self._lines = list(split_once(text))
        self._file: File | None = None
        self._lock = threading.Lock()

    def file(self, mode: int) -> File:
        """The content, joined only when someone asks, so that a keystroke costs one line."""
        with self._lock:
            if self._file is None or self._file.mode != mode:
                self._file = File("".join(self._lines), mode)
            return self._file

    def lines(self, first: int, last: int) -> list[str]:
        """The lines from `first` up to `last`, with their endings."""
        return self._lines[first:last]

    def replace_all(self, text: str) -> None:
        with self._lock:
            self._lines, self._file = list(split_once(text)), None
            self.edits += 1

    def replace(self, start: Position, end: Position, text: str, encoding: Encoding) -> None:
        (first, head, _), (last, _, tail) = self._split(start, encoding), self._split(end, encoding)
        # The line before is split again too: its CR and a new LF would make one ending.
        previous = max(0, first - 1)
        joined = "".join(self._lines[previous:first]) + mended(head + text + tail)
        with self._lock:
            self._lines[previous : last + 1], self._file = split_once(joined), None
            self.edits += 1

    def _split(self, position: Position, encoding: Encoding) -> tuple[int, str, str]:
        """The line of a position, with its text before and after. Past the last line is the very end."""
        number, column = position
        if number < len(self._lines):
            return number, *split_at(self._lines[number], column, encoding)
        if self._lines and not ending_of(self._lines[-1]):
            return len(self._lines) - 1, self._lines[-1], ""
        return len(self._lines), "", ""
