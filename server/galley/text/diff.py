"""Line diffs, and putting their result into a text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from rapidfuzz.distance import Indel, Levenshtein

from galley.text.lines import ending_near, ending_of

# The exact algorithm needs a bit for each pair of lines. Past this, a banded one finds anchors first.
EXACT_PAIRS = 16_000_000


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
    """The splices that turn `old` into `new`, in order, with an unchanged line between any two."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    numbers: dict[str, int] = {}
    old_numbers = [numbers.setdefault(line, len(numbers)) for line in old[head : len(old) - tail]]
    new_numbers = [numbers.setdefault(line, len(numbers)) for line in new[head : len(new) - tail]]
    splices = [
        Splice(head + start, head + end, tuple(new[head + new_start : head + new_end]))
        for start, end, new_start, new_end in _differences(old_numbers, new_numbers)
    ]
    return _slide_down(old, splices)


def splice(lines: Sequence[str], replacements: Iterable[Replacement]) -> list[str]:
    """`lines` with ordered replacements made. A last line that is no longer last gets an ending."""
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


def growth(replacement: Replacement) -> int:
    return len(replacement.lines) - (replacement.end - replacement.start)


def _common_length(left: Sequence[str], right: Sequence[str]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(left), len(right)))


def _differences(old: list[int], new: list[int]) -> Iterator[tuple[int, int, int, int]]:
    exact = len(old) * len(new) <= EXACT_PAIRS
    edits = Indel.editops(old, new) if exact else Levenshtein.editops(old, new, score_hint=64)
    start = new_start = 0
    for block in edits.as_matching_blocks():
        gap, new_gap = block.a - start, block.b - new_start
        if not exact and 1 < gap * new_gap <= EXACT_PAIRS:
            for a, b, c, d in _differences(old[start : block.a], new[new_start : block.b]):
                yield start + a, start + b, new_start + c, new_start + d
        elif gap or new_gap:
            yield start, block.a, new_start, block.b
        start, new_start = block.a + block.size, block.b + block.size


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
