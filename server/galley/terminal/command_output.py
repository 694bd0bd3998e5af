"""A command's output on the screen: its start as it comes, and its end once it is over."""

import re
from collections import deque

from galley.terminal.screen import Screen
from galley.text.format import count

FIRST_LINES = 20
LAST_LINES = 10
LONGEST_LINE = 2000

# Tools that colour their output unasked would otherwise fill the screen with escapes.
_COLOUR = r"\x1b\[[0-9;]*[mK]"


class CommandOutput:
    def __init__(self, screen: Screen, first_lines: int = FIRST_LINES) -> None:
        self._first_lines = first_lines
        self.lines = 0
        self._screen = screen
        self._last = deque[str](maxlen=LAST_LINES)
        self._unfinished = ""

    @property
    def latest(self) -> str:
        """The newest line, unless it is on the screen already."""
        return _settled(self._unfinished) or (self._last[-1] if self._last else "")

    def add(self, text: str) -> None:
        *lines, unfinished = (self._unfinished + text).split("\n")
        self._unfinished = unfinished[-LONGEST_LINE:]
        for line in lines:
            self.lines += 1
            if self.lines <= self._first_lines:
                self._show(_settled(line))
            else:
                self._last.append(_settled(line))

    def finish(self, last_lines: int = LAST_LINES) -> None:
        if self._unfinished:
            self.add("\n")
        while len(self._last) > last_lines:
            self._last.popleft()
        if (skipped := self.lines - self._first_lines - len(self._last)) > 0:
            self._show(f"… {count(skipped, 'more line')}")
        while self._last:
            self._show(self._last.popleft())

    def _show(self, line: str) -> None:
        self._screen.brief(("dim", f"  │ {line}".rstrip()))


def _settled(line: str) -> str:
    """A line's last state, without colours. A progress bar redraws its line after each CR."""
    return re.sub(_COLOUR, "", line.rstrip("\r").rpartition("\r")[2][:LONGEST_LINE])
