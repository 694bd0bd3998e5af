"""Which lines of a formatted text stand for which of the old ones, so that a change can be carried over.

A line diff cannot tell. After a new step of indentation it matches little but blank lines, and the wrong ones.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from galley.text.bom import moved, top_of
from galley.text.diff import Replacement, Splice, diff, growth, shifted, splice
from galley.text.indentation import indent_of, reindenter
from galley.text.merge import regions_of

# The quotes of a long string stay, because its two ends have to agree.
_LAYOUT = re.compile(r"""("{3}|'{3})|[\s\ufeff]+|["']""")
_OPENS_BLOCK = re.compile(r":(#|$)|\{(#|//|$)")
_LONG_STRING = re.compile(r"(?:[=(]|return) *\w*(\"{3}|'{3}|`).*?\1", re.DOTALL)


class Carried(NamedTuple):
    """Lines of the formatted text, and what the changes with these indexes put in their place."""

    start: int
    end: int
    lines: tuple[str, ...]
    sources: list[int]


class Reformatting:
    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._old, self._new = old, new
        shapes, new_shapes = ([_LAYOUT.sub(r"\1", line) for line in side] for side in (old, new))
        self.pieces = list(_whole_statements(shapes, diff(shapes, new_shapes)))
        """The stretches of `old` in which more than spaces and quotes have changed. Their lines have neither."""
        self._indents = {at: indent_of(new[to]) for at, to in _counterparts(shapes, self.pieces)}
        filled = [at for at, shape in enumerate(shapes) if shape]
        self._block_starts = [
            at
            for above, at in pairwise(filled)
            if at in self._indents
            and _OPENS_BLOCK.search(shapes[above])
            and indent_of(old[at]) != indent_of(old[above])
        ]

    @property
    def reindents(self) -> bool:
        return any(self._indents[at] != indent_of(self._old[at]) for at in self._block_starts)

    def carry(self, changes: Sequence[Replacement]) -> Iterator[Carried]:
        """Ordered changes to the old text, as changes to the new. Each takes in the pieces that it touches."""
        old, shift, passed = self._old, 0, 0
        blocks: dict[str, str] = {}
        for region in regions_of(changes, self.pieces):
            start = region.start + shift
            shift += sum(map(growth, region.mine))
            if not region.theirs:
                continue
            reached = bisect_left(self._block_starts, region.end + 1)
            blocks |= {indent_of(old[at]): self._indents[at] for at in self._block_starts[passed:reached]}
            passed = reached
            local = [shifted(changes[index], -region.start) for index in region.theirs]
            lines = splice(old[region.start : region.end], local)
            lines = _outside_strings(self._reindenter(region.start, region.end, blocks, lines), lines)
            tops = top_of(old, region.start, region.end), top_of(self._new, start, region.end + shift)
            yield Carried(start, region.end + shift, moved(lines, *tops), region.theirs)

    def _reindenter(
        self, start: int, end: int, blocks: dict[str, str], lines: Sequence[str]
    ) -> Callable[[str], str]:
        """How to indent `lines` in place of these old ones. `blocks` has the latest block of each depth."""
        near = [at for at in range(start, end + 1) if at in self._indents]
        own = {indent_of(self._old[at]): self._indents[at] for at in near}
        # A deeper block is an earlier one, which says nothing about this place.
        depth = max(map(len, [*own, *map(indent_of, lines[:1])]), default=0)
        known = {"": ""} | {old: new for old, new in blocks.items() if len(old) <= depth}
        # Where the formatter has left lines as they were, as inside a string, so are the new ones.
        is_untouched = any(own) and all(old == new for old, new in own.items())
        return str if is_untouched else reindenter(known, lines, self._new)


def _whole_statements(shapes: Sequence[str], edits: Sequence[Splice]) -> Iterator[Splice]:
    """`edits`, with those joined that make sense only together: brackets, quotes or words span them."""
    group: list[Splice] = []
    brackets = letters = quotes = 0
    for edit, following in zip(edits, [*edits[1:], None], strict=False):
        group.append(edit)
        for sign, text in ((1, "".join(edit.lines)), (-1, "".join(shapes[edit.start : edit.end]))):
            brackets += sign * (sum(map(text.count, "([{")) - sum(map(text.count, ")]}")))
            letters += sign * sum(map(str.isalnum, text))
            quotes += text.count("'''")
        gap = "".join(shapes[edit.end : following.start]) if following else None
        is_open = brackets or quotes % 2 or (letters and gap is not None and not any(map(str.isalnum, gap)))
        if not is_open:
            start, end = group[0].start, edit.end
            lines = list(shapes[start:end])
            for each in reversed(group):
                lines[each.start - start : each.end - start] = each.lines
            yield Splice(start, end, tuple(lines))
            group, letters = [], 0
    # What is never closed was typed.
    yield from group


def _counterparts(shapes: Sequence[str], pieces: Sequence[Splice]) -> Iterator[tuple[int, int]]:
    """The old and the new number of each line between the pieces, and of each piece's first. None is blank."""
    position = shift = 0
    for piece in [*pieces, Splice(len(shapes), len(shapes), ())]:
        yield from ((at, at + shift) for at in range(position, piece.start) if shapes[at])
        olds = [at for at in range(piece.start, piece.end) if shapes[at]]
        news = [at for at, shape in enumerate(piece.lines, piece.start + shift) if shape]
        yield from zip(olds[:1], news[:1], strict=False)
        position, shift = piece.end, shift + growth(piece)


def _outside_strings(reindent: Callable[[str], str], lines: Sequence[str]) -> list[str]:
    """The lines re-indented, but for those inside a string, whose indentation is part of its value."""
    text = "".join(lines)
    inside = {
        text.count("\n", 0, string.start()) + 1 + line
        for string in _LONG_STRING.finditer(text)
        for line in range(string[0].count("\n"))
    }
    return [line if at in inside else reindent(line) for at, line in enumerate(lines)]
