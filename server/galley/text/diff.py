"""Line diffs, and putting their result into a text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple, Protocol

from galley.text.alignment import as_numbers, equal_runs
from galley.text.lines import BOM, ending_near, ending_of


class Replacement(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def lines(self) -> tuple[str, ...]: ...


class Splice(NamedTuple):
    """`lines` replace the lines from `start` up to `end`, counted from 0."""

    start: int
    end: int
    lines: tuple[str, ...]


def diff(old: Sequence[str], new: Sequence[str]) -> list[Splice]:
    """The splices that turn `old` into `new`, in order, with an unchanged line between any two.

    If a BOM leaves the first line, the first splice takes in that unchanged line, or `splice` would move the BOM.
    """
    head, tail = common_ends(old, new)
    differences = _differences(old[head : len(old) - tail], new[head : len(new) - tail])
    splices = [
        Splice(head + start, head + end, tuple(new[head + new_start : head + new_end]))
        for start, end, new_start, new_end in differences
    ]
    slid = _slide_down(old, _join_upward(old, splices))
    # In a long text the alignment may be a little off, and then two splices that were joined can cancel out.
    splices = [each for each in slid if each.lines != tuple(old[each.start : each.end])]
    if splices and _moves_bom(old, first := splices[0]) and first.end < len(old):
        splices[0] = Splice(0, first.end + 1, (*first.lines, old[first.end]))
    return splices


def common_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many lines they share at the start, and how many more at the end."""
    head = _common_length(old, new)
    return head, _common_length(old[head:][::-1], new[head:][::-1])


def splice(lines: Sequence[str], replacements: Iterable[Replacement]) -> list[str]:
    """`lines` with ordered replacements made. A last line that is no longer last gets an ending.

    An insertion or a deletion at the top leaves a BOM at the start.
    """
    replacements = list(replacements)
    if replacements and _moves_bom(lines, replacements[0]):
        bare = [
            each if each.start else Splice(0, each.end, _without_bom(each.lines)) for each in replacements
        ]
        result = _spliced(_without_bom(lines), bare)
        return [BOM + result[0], *result[1:]] if result else []
    return _spliced(lines, replacements)


def _moves_bom(lines: Sequence[str], change: Replacement) -> bool:
    return (
        change.start == 0 and not (change.end and change.lines) and bool(lines) and lines[0].startswith(BOM)
    )


def _without_bom(lines: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(None, (*(line.removeprefix(BOM) for line in lines[:1]), *lines[1:])))


def _spliced(lines: Sequence[str], replacements: Iterable[Replacement]) -> list[str]:
    result: list[str] = []

    def extend(more: Sequence[str]) -> None:
        if more and result and not ending_of(result[-1]):
            result[-1] += ending_near(result, len(result) - 1)
        result.extend(more)

    position = 0
    for replacement in replacements:
        extend(lines[position : replacement.start])
        extend(replacement.lines)
        position = replacement.end
    extend(lines[position:])
    return result


def meet(a: Replacement, b: Replacement) -> bool:
    """Whether no line lies between two changes to one text."""
    return a.start <= b.end and b.start <= a.end


def growth(replacement: Replacement) -> int:
    return len(replacement.lines) - (replacement.end - replacement.start)


def shifted(change: Replacement, by: int) -> Splice:
    return Splice(change.start + by, change.end + by, change.lines)


def _common_length(left: Sequence[str], right: Sequence[str]) -> int:
    return next(compress(count(), map(ne, left, right)), min(len(left), len(right)))


def _differences(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
    start = new_start = 0
    for a, b, size in equal_runs(*as_numbers(old, new)):
        if size:
            if (a, b) != (start, new_start):
                yield start, a, new_start, b
            start, new_start = a + size, b + size
    if (start, new_start) != (len(old), len(new)):
        yield start, len(old), new_start, len(new)


def _join_upward(old: Sequence[str], splices: list[Splice]) -> list[Splice]:
    """Join a replacement that, among repeated lines, came out as an insertion and a deletion further down."""
    joined: list[Splice] = []
    for start, end, lines in splices:
        if joined and (start == end or not lines):
            gap = tuple(old[joined[-1].end : start])
            moved = gap + (lines or tuple(old[start:end]))
            if moved[-len(gap) :] == gap:
                above = joined.pop()
                start, end, lines = above.start, end - len(gap), above.lines + moved[: len(lines)]
        joined.append(Splice(start, end, lines))
    return joined


def _slide_down(old: Sequence[str], splices: list[Splice]) -> list[Splice]:
    """Give each insertion and deletion its lowest position, so that equal changes are seen to be equal."""
    placed: list[Splice] = []
    for start, end, lines in reversed(splices):
        limit = placed[-1].start if placed else len(old)
        steps = 0
        if not lines:
            while end + steps < limit and old[start + steps] == old[end + steps]:
                steps += 1
        elif start == end:
            while end + steps < limit and lines[steps % len(lines)] == old[end + steps]:
                steps += 1
            lines = lines[steps % len(lines) :] + lines[: steps % len(lines)]
        start, end = start + steps, end + steps
        if placed and end == limit:
            following = placed.pop()
            end, lines = following.end, lines + following.lines
        placed.append(Splice(start, end, lines))
    return placed[::-1]
