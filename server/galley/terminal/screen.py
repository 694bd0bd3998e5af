"""The one way that text reaches a terminal. Whatever it holds, it stays text there."""

import bisect
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Literal, TextIO

import wcwidth

from galley.text.display import visible

Style = Literal["plain", "bold", "dim", "red", "green", "yellow", "cyan"]
Span = str | tuple[Style, str]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_IN_ASCII = str.maketrans("●✓✗│─·…▸○↳−", "*+x|--~>o>-")
_NARROWEST = 20
# Streamed text is held back until its word is whole, but some scripts have no spaces.
_LONGEST_WORD = 40


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self.is_terminal = stream.isatty()
        self.can_redraw = self.is_terminal and os.environ.get("TERM") != "dumb"
        self.unfinished = ""
        """The line that is still being written, with its colours."""
        self._stream = stream
        self._above_prompt: Callable[[str], None] | None = None
        # The old Windows console prints colour codes as they are. Its successors name themselves.
        understood = sys.platform != "win32" or bool({"WT_SESSION", "TERM_PROGRAM"} & os.environ.keys())
        self._coloured = self.can_redraw and understood and not os.environ.get("NO_COLOR")
        self._unicode = (stream.encoding or "utf").lower().startswith("utf")
        self._held = ""
        self._column = 0
        self._after_gap = True

    @property
    def width(self) -> int | None:
        """None where lines are never wrapped or cut."""
        if not self.is_terminal:
            return None
        try:
            return max(_NARROWEST, os.get_terminal_size(self._stream.fileno()).columns or 80)
        except OSError:
            return 80

    def print(self, *spans: Span) -> None:
        """One line. A line break inside it is shown as an escape."""
        self.end_line()
        self._write(self.render(*spans) + "\n")
        self._after_gap = not spans

    def brief(self, *spans: Span) -> None:
        """One line, cut to the terminal's width. Never for something that the user is to approve."""
        self.print(*self.cut(*spans))

    def paragraph(self, text: str, style: Style = "plain", mark: Span = "") -> None:
        """Text wrapped at spaces. `mark` starts the first line, and the others are indented to match."""
        indent = " " * len(_parts(mark)[1])
        for line in shown_lines(text):
            for piece in self.wrapped(line, len(indent), at_spaces=True):
                self.print(mark, (style, piece))
                mark = indent

    def gap(self) -> None:
        self.end_line()
        if not self._after_gap:
            self.print()

    def flow(self, text: str) -> None:
        """Streamed text, wrapped as it comes."""
        *words, self._held = re.split(r"(?<=[ \n])", self._held + text)
        if len(self._held) > _LONGEST_WORD and not self._held.endswith("\r"):
            words, self._held = [*words, self._held], ""
        self._put(words)

    def end_line(self) -> None:
        held, self._held = self._held, ""
        if held or self._column:
            self._put([held + "\n"])

    def render(self, *spans: Span) -> str:
        return "".join(self._styled(style, _one_line(text)) for style, text in map(_parts, spans))

    def cut(self, *spans: Span) -> list[Span]:
        width = self.width
        if width is None:
            return list(spans)
        kept: list[Span] = []
        for style, text in map(_parts, spans):
            text = _one_line(text[: 2 * width]).expandtabs(4)
            fitting = _fitting(text, width - 1)
            if fitting < len(text):
                return [*kept, (style, text[:fitting] + "…")]
            kept.append((style, text))
            width -= cells(text)
        return kept

    def wrapped(self, line: str, margin: int, *, at_spaces: bool = False) -> Iterator[str]:
        """All of a line, in pieces that fit beside a margin."""
        width, start = self.width, 0
        if width is not None:
            line, room = _one_line(line).expandtabs(4), max(width - margin, _NARROWEST // 2)
            while (end := start + _fitting(line[start : start + 2 * room], room)) < len(line):
                space = line.rfind(" ", start, end + 1) if at_spaces else -1
                yield line[start : space if space > start else end]
                start = space + 1 if space > start else end
        yield line[start:]

    def divert(self, above_prompt: Callable[[str], None] | None) -> None:
        """While a prompt is up, it gets the whole lines, and draws the unfinished one itself."""
        self._above_prompt = above_prompt
        if self.unfinished:
            self._send("\r\x1b[K" if above_prompt else self.unfinished)

    def _put(self, words: list[str]) -> None:
        width, pieces = self.width, []
        for word in map(visible, words):
            if width and self._column and self._column + cells(word.rstrip("\n")) > width:
                pieces.append("\n")
                self._column = 0
            pieces.append(word)
            self._after_gap = word == "\n" and not self._column
            self._column = 0 if word.endswith("\n") else self._column + cells(word)
        self._write("".join(pieces))

    def _styled(self, style: Style, text: str) -> str:
        text = text if self._unicode else text.translate(_IN_ASCII) if style != "plain" else text
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self._coloured and text and style in _CODES else text

    def _write(self, text: str) -> None:
        whole, ending, self.unfinished = (self.unfinished + text).rpartition("\n")
        if self._above_prompt:
            self._above_prompt(whole + ending)
        else:
            self._send(text)

    def _send(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def shown_lines(text: str) -> list[str]:
    return visible(text).strip("\n").split("\n")


def cells(text: str) -> int:
    """How many columns the text takes."""
    return len(text) if text.isascii() else wcwidth.width(text)


def _fitting(text: str, room: int) -> int:
    """How many of the first characters fit in `room` columns."""
    return max(0, bisect.bisect(range(len(text) + 1), room, key=lambda end: cells(text[:end])) - 1)


def _parts(span: Span) -> tuple[Style, str]:
    return ("plain", span) if isinstance(span, str) else span


def _one_line(text: str) -> str:
    return visible(text.replace("\n", "\\n"))
