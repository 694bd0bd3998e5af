"""Cutting text into pages of numbered lines. A page ends with the offset of the next."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from galley.errors import GalleyError
from galley.text.display import well_formed

MAX_COLUMNS = 2000
CHUNK = 1 << 16


class Window(NamedTuple):
    """Lines and columns count from 1. `room` is in characters."""

    offset: int
    limit: int
    column: int
    room: int


class Page(NamedTuple):
    text: str
    last: int


def page(lines: Iterable[str], window: Window, total: int | None = None, *, numbers: bool = True) -> Page:
    """The lines that fit `window`. With a column past the first, the page is the rest of one long line."""
    offset, limit, column, room = window
    width, limit = (room, 1) if column > 1 else (min(MAX_COLUMNS, room), limit)
    shown: list[str] = []
    more = False
    for number, line in enumerate(islice(lines, offset - 1, None), offset):
        text = line[column - 1 : column + width].rstrip("\r\n")
        if len(text) > width:
            text = f"{text[:width]}[Line cut. Go on with offset={number}, column={column + width}.]"
        text = f"{number}|{text}" if numbers else text
        room -= len(text) + 1
        if more := len(shown) == limit or (room < 0 and bool(shown)):
            break
        shown.append(text)
    last = offset + len(shown) - 1
    if not shown and offset > 1:
        end = "" if total is None else f", at line {total}"
        raise GalleyError(f"It ends before line {offset}{end}. Use a smaller offset.")
    if more and column == 1:
        extent = "" if total is None else f" of {total}"
        shown.append(f"[Lines {offset}-{last}{extent}. Go on with offset={last + 1}.]")
    return Page(well_formed("\n".join(shown)) or "[Empty.]", last)


def page_of_document(path: Path, window: Window) -> Page:
    """A page of a file on disk. It is streamed, since the file, or one line of it, may be larger than memory."""
    try:
        return page(_clipped_lines(path, window.column + window.room + 1), window)
    except OSError as error:
        raise GalleyError(f"Cannot read {path.name}: {error.strerror}.") from error


def _clipped_lines(path: Path, width: int) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        while line := stream.readline(width):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = stream.readline(CHUNK)
            yield line
