"""The one way that text reaches a terminal. Whatever it holds, it stays text there."""

import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TextIO

from rich.cells import chop_cells
from rich.console import Console, RenderableType
from rich.text import Text

from galley.text.display import visible

Style = Literal["plain", "bold", "dim", "red", "green", "yellow", "cyan", "reverse red", "reverse green"]
Span = str | tuple[Style, str] | Text
"""A `Text` must have been through `visible`, as those from `Screen.lines` have."""

_IN_ASCII = str.maketrans("●✓✗│─·…▸○↳−", "*+x|--~>o>-")
_NARROWEST = 10


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self.can_redraw = stream.isatty() and os.environ.get("TERM") != "dumb"
        self.write: Callable[[str], object] = self.send
        """Takes whole lines. A prompt replaces it, to print them above itself."""
        self._stream = stream
        # The old Windows console prints colour codes as they are.
        coloured = self.can_redraw and not (os.environ.get("NO_COLOR") or Console(file=stream).legacy_windows)
        self._console = Console(file=stream, color_system="standard" if coloured else None)
        self._after_gap = True

    @property
    def width(self) -> int | None:
        """None where lines are never wrapped or cut."""
        return self._console.width if self._stream.isatty() else None

    def print(self, *spans: Span) -> None:
        """One line. A line break inside it is shown as an escape."""
        self.write(self.render(self._text(*spans)))
        self._after_gap = not any(spans)

    def brief(self, *spans: Span) -> None:
        """One line, cut to the terminal's width. Never use it for something that the user is to approve."""
        self.write(self.cut(*spans) + "\n")
        self._after_gap = False

    def paragraph(self, text: str, style: Style = "plain", mark: Span = "") -> None:
        """Text wrapped at spaces. `mark` starts the first line, and the others are indented to match."""
        indent = " " * len(self._text(mark))
        for line in shown_lines(text):
            pieces = (
                Text(line).wrap(self._console, self._room(len(indent)), tab_size=4) if self.width else [line]
            )
            for piece in pieces:
                self.print(mark, (style, str(piece).rstrip(" ")))
                mark = indent

    def gap(self) -> None:
        if not self._after_gap:
            self.print()

    def wrapped(self, margin: int, *spans: Span) -> list[Text]:
        """Every character of a line, in pieces that fit beside a margin."""
        text = self._text(*spans)
        if not self.width:
            return [text]
        text.expand_tabs(4)
        ends = itertools.accumulate(map(len, chop_cells(text.plain, self._room(margin))))
        return list(text.divide([*ends][:-1]))

    def wrap_all(self, lines: Iterable[Sequence[Span]]) -> list[list[Span]]:
        return [[piece] for line in lines for piece in self.wrapped(0, *line)]

    def lines(self, thing: RenderableType) -> list[Text]:
        """Something of rich's, such as Markdown, as lines to print."""
        rendered = self._console.render_lines(thing, pad=False)
        lines = [
            Text.assemble(*((visible(each.text), each.style or "") for each in line)) for line in rendered
        ]
        for line in lines:
            line.rstrip()
        return lines

    def cut(self, *spans: Span) -> str:
        """One line that fits the terminal, with its colour codes."""
        text = self._text(*spans)
        if self.width:
            text.expand_tabs(4)
            text.truncate(self.width, overflow="ellipsis")
        return self.render(text).removesuffix("\n")

    def render(self, thing: RenderableType) -> str:
        """Lines with their colour codes. Any text in `thing` must have been through `visible`."""
        with self._console.capture() as captured:
            self._console.print(thing, soft_wrap=isinstance(thing, Text))
        return captured.get()

    def send(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()

    def _room(self, margin: int) -> int:
        return max(self._console.width - margin, _NARROWEST)

    def _text(self, *spans: Span) -> Text:
        text = Text()
        for span in spans:
            if isinstance(span, Text):
                text.append(span)
                continue
            style, words = ("plain", span) if isinstance(span, str) else span
            if style != "plain" and self._console.options.ascii_only:
                words = words.translate(_IN_ASCII)
            text.append(visible(words.replace("\n", "\\n")), None if style == "plain" else style)
        return text


def shown_lines(text: str) -> list[str]:
    return visible(text).strip("\n").split("\n")
