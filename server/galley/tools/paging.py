"""Cutting text into pages of numbered lines. A page ends with the offset of the next."""

from collections.abc import Sequence
from typing import NamedTuple

from galley.errors import GalleyError
from galley.text.display import well_formed
from galley.text.redaction import Redactor

MAX_COLUMNS = 2000


class Window(NamedTuple):
    """Lines and columns count from 1, and an offset of -N means the last N lines. `room` is in characters."""

    offset: int
    limit: int
    column: int
    room: int


class Page(NamedTuple):
    text: str
    first: int
    last: int


def page(lines: Sequence[str], window: Window, redactor: Redactor, *, numbers: bool = True) -> Page:
    """The lines that fit `window`. With a column past the first, the page is the rest of one long line."""
    offset, limit, column, room = window
    offset = max(1, len(lines) + offset + 1 if offset < 0 else offset)
    width, limit = (room, 1) if column > 1 else (min(MAX_COLUMNS, room), limit)
    shown: list[str] = []
    more = False
    for number, line in enumerate(lines[offset - 1 :], offset):
        text = line[column - 1 : column + width].rstrip("\r\n")
        if column > 1 or len(text) > width:
            cut = f"[Line cut. Go on with offset={number}, column={column + width}.]" * (len(text) > width)
            text = redactor.excerpt(line.rstrip("\r\n"), column - 1, column - 1 + width) + cut
        text = f"{number}|{text}" if numbers else text
        room -= len(text) + 1
        if more := len(shown) == limit or (room < 0 and bool(shown)):
            break
        shown.append(text)
    last = offset + len(shown) - 1
    if not shown and offset > 1:
        raise GalleyError(f"It ends before line {offset}, at line {len(lines)}. Use a smaller offset.")
    if more and column == 1:
        shown.append(f"[Lines {offset}-{last} of {len(lines)}. Go on with offset={last + 1}.]")
    return Page(well_formed("\n".join(shown)) or "[Empty.]", offset, last)
