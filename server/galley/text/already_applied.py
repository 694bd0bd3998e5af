"""Which of the draft's changes the user's text has already.

Among repeated or blank lines, two diffs can put one change in different places, so positions cannot tell.
A change is there if making it brings the base nearer to the user's text by the whole size of the change.
With the base `a b` and the user's `a x b y`, inserting `x` leaves one differing line of two, so it is there.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from galley.text.alignment import as_numbers
from galley.text.diff import Splice, diff, growth, meet, shifted

# The pairs of lines that may be compared in one stretch. Past it, only changes at equal positions collapse.
BUDGET = 100_000_000
NEAR_LINES = 10
RESEMBLANCE = 0.6
COMPARED_CHARACTERS = 2000


class Presence(NamedTuple):
    """The indexes of the changes that the user's text has."""

    whole: set[int]
    partial: set[int]
    """These are there in an altered form, so making them would repeat them."""


def presence(base: Sequence[str], theirs: Sequence[Splice], edits: Sequence[Splice]) -> Presence:
    """Which of `theirs`, the draft's changes, the user's `edits` have made too. No line has an ending."""
    found = Presence(set(), set())
    for start, end, indexes, nearby in _shared_stretches(base, theirs, edits):
        old = base[start:end]
        mine = _made(old, nearby, start)
        if _made(old, [theirs[index] for index in indexes], start) == mine:
            found.whole.update(index for index in indexes if not _only_endings(base, theirs[index]))
        elif len(indexes) * (len(old) + 64) * (len(mine) + 64) <= BUDGET:
            _examine(old, {index: shifted(theirs[index], -start) for index in indexes}, mine, found)
    return found


def _only_endings(base: Sequence[str], change: Splice) -> bool:
    return tuple(base[change.start : change.end]) == change.lines


def _examine(old: Sequence[str], changes: dict[int, Splice], mine: list[str], found: Presence) -> None:
    """Add to `found` the changes to the stretch `old` that `mine`, the user's version of it, has."""
    distance = _distance(old, mine)
    together = _made(old, list(changes.values()), 0)
    if _distance(old, together) + _distance(together, mine) == distance and all(
        growth(change) >= 0 and not _only_endings(old, change) for change in changes.values()
    ):
        found.whole.update(changes)
        return
    original, written = old, diff(old, mine)
    # A change has not been made while a line that it removes, and does not just move, still stands.
    standing = set(filter(has_words, mine)).difference(*(change.lines for change in changes.values()))
    # From the bottom, so that making one change leaves the others' positions as they are.
    for index, change in reversed(changes.items()):
        removed = old[change.start : change.end]
        size = _distance(removed, change.lines)
        made = _made(old, [change], 0)
        gain = distance - _distance(made, mine)
        if size and gain == size and not _kept_in_part(change, removed, made, mine):
            found.whole.add(index)
            old, distance = made, distance - gain
        elif size and (
            gain > 0
            or (gain == 0 and not removed)
            or (standing.isdisjoint(removed) and _echoed(change, original, written))
            or _typed_beside(change, written)
        ):
            found.partial.add(index)


def _echoed(change: Splice, old: Sequence[str], written: Sequence[Splice]) -> bool:
    """Whether the user's text has a new line of `change` close by."""
    close = [each for each in written if max(each.start - change.end, change.start - each.end) <= NEAR_LINES]
    shared = set(change.lines).intersection(line for each in close for line in each.lines)
    return any(map(has_words, shared.difference(old)))


def _typed_beside(change: Splice, written: Sequence[Splice]) -> bool:
    """Whether the user has written a new line of `change` right next to the lines that it replaces."""
    beside = [each for each in written if meet(each, change)]
    return any(has_words(line) and line in change.lines for each in beside for line in each.lines)


def has_words(line: str) -> bool:
    return any(map(str.isalnum, line))


def _kept_in_part(change: Splice, removed: Sequence[str], made: list[str], mine: list[str]) -> bool:
    """Whether the user may have edited a line that `change` removes, which a diff also counts as removing it."""
    if growth(change) >= 0:
        return False
    for edit in diff(made, mine):
        if edit.lines and edit.start <= change.start + len(change.lines) and change.start <= edit.end:
            if growth(edit) > 0 and not change.lines:
                return True
            own = _likeness(edit.lines, made[edit.start : edit.end])
            if _likeness(edit.lines, removed) > max(own, RESEMBLANCE if change.lines else 0):
                return True
    return False


def _likeness(lines: Sequence[str], others: Sequence[str]) -> float:
    """The similarity, from 0 to 1, of the most alike pair among the first few lines of each."""
    pairs = ((a[:COMPARED_CHARACTERS], b[:COMPARED_CHARACTERS]) for a in lines[:30] for b in others[:30])
    return max((Indel.normalized_similarity(a, b) for a, b in pairs), default=0)


def _shared_stretches(
    base: Sequence[str], theirs: Sequence[Splice], edits: Sequence[Splice]
) -> Iterator[tuple[int, int, list[int], list[Splice]]]:
    """The stretches that both sides changed. They end at lines that nobody touched and that occur just once."""
    if not (theirs and edits):
        return
    counts, touched = Counter(base), set[str]()
    for change in (*theirs, *edits):
        touched.update(base[change.start : change.end], change.lines)
    edit_starts = [edit.start for edit in edits]
    index = 0
    while index < len(theirs):
        start, end, first = theirs[index].start, theirs[index].end, index
        while start > 0 and (counts[base[start - 1]] > 1 or base[start - 1] in touched):
            start -= 1
        while end < len(base) and (counts[base[end]] > 1 or base[end] in touched):
            end += 1
        while index < len(theirs) and theirs[index].start <= end:
            index += 1
        if nearby := edits[bisect_right(edit_starts, start - 1) : bisect_right(edit_starts, end)]:
            yield start, end, list(range(first, index)), list(nearby)


def _made(lines: Sequence[str], changes: Sequence[Splice], offset: int) -> list[str]:
    result = list(lines)
    for start, end, new in reversed(changes):
        result[start - offset : end - offset] = new
    return result


def _distance(old: Sequence[str], new: Sequence[str]) -> int:
    return Indel.distance(*as_numbers(old, new))
