"""A byte order mark belongs to its file, though it is stored in the first line. Changes must leave it at the start.

A change that replaces the first line has the BOM in its own first line. An insertion or a deletion has none, and
`splice` moves the file's.
"""

from collections.abc import Sequence
from typing import NamedTuple

from galley.text.lines import BOM


class Top(NamedTuple):
    """How a change at the top of a text stands to that text's BOM."""

    has_bom: bool
    replaces_first_line: bool


def top_of(text: Sequence[str], start: int, end: int) -> Top | None:
    """For a change to the lines from `start` up to `end`; None if that is further down. `text` may be lines."""
    return None if start else Top(bool(text) and text[0].startswith(BOM), end > 0)


def moved(lines: Sequence[str], old: Top | None, new: Top | None) -> tuple[str, ...]:
    """A change's lines for its new place. In the same place they stay, since it may mean to add or remove a BOM."""
    if old == new or not lines:
        return tuple(lines)
    first = BOM * (new == Top(True, True)) + lines[0].removeprefix(BOM)
    return (first, *lines[1:]) if first else tuple(lines[1:])
