"""Which lines of two texts correspond, in bounded time and memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count

from rapidfuzz.distance import Indel, Levenshtein

# The exact algorithm needs a bit for each pair of lines. Past this, a banded one finds anchors first.
EXACT_PAIRS = 16_000_000
# The banded one takes time in proportion to the number of changed lines.
BAND = 1000

Run = tuple[int, int, int]
"""Equal lines: where they start in the old text and in the new one, and how many they are."""


def as_numbers(*texts: Sequence[str]) -> list[list[int]]:
    """The texts with a number for each distinct line, which rapidfuzz compares exactly and fast."""
    numbers: dict[str, int] = {}
    fresh = count()
    return [list(map(numbers.setdefault, lines, fresh)) for lines in texts]


def equal_runs(old: list[int], new: list[int]) -> Iterator[Run]:
    """The runs of lines that both texts have, in order. They are as many as possible, or in long texts nearly so."""
    if len(old) * len(new) <= EXACT_PAIRS:
        return ((each.a, each.b, each.size) for each in Indel.editops(old, new).as_matching_blocks())
    if Levenshtein.distance(old, new, score_cutoff=BAND, score_hint=32) <= BAND:
        return _banded(old, new)
    shared = set(old).intersection(new)
    if shared.issuperset(old) and shared.issuperset(new):
        return _in_halves(old, new)
    # A line that only one text has cannot match, and a rewrite is mostly such lines. So align just the others.
    places, new_places = ([index for index, line in enumerate(each) if line in shared] for each in (old, new))
    runs = equal_runs([old[each] for each in places], [new[each] for each in new_places])
    return ((places[a + line], new_places[b + line], 1) for a, b, size in runs for line in range(size))


def _banded(old: list[int], new: list[int]) -> Iterator[Run]:
    """Take the runs that a fast search near the diagonal finds, and align the gaps between them exactly."""
    start = new_start = 0
    for block in Levenshtein.editops(old, new, score_hint=32).as_matching_blocks():
        yield from _moved(equal_runs(old[start : block.a], new[new_start : block.b]), start, new_start)
        yield block.a, block.b, block.size
        start, new_start = block.a + block.size, block.b + block.size


def _in_halves(old: list[int], new: list[int]) -> Iterator[Run]:
    """Cut both texts at the rarest line near the middle, and align each half by itself."""
    counts = Counter(old)
    middle = len(old) // 2
    a = min(range(middle - middle // 4, middle + middle // 4 + 1), key=lambda index: counts[old[index]])
    likes = [index for index, line in enumerate(new) if line == old[a]]
    b = likes[old[:a].count(old[a]) * len(likes) // counts[old[a]]]
    yield from equal_runs(old[:a], new[:b])
    yield a, b, 1
    yield from _moved(equal_runs(old[a + 1 :], new[b + 1 :]), a + 1, b + 1)


def _moved(runs: Iterator[Run], by: int, new_by: int) -> Iterator[Run]:
    return ((a + by, b + new_by, size) for a, b, size in runs)
