"""Which lines of two texts correspond, in bounded time and memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count

from rapidfuzz.distance import Indel, Levenshtein

# The exact algorithm needs a bit for each pair of lines. Past this, a banded one finds anchors first.
EXACT_PAIRS = 16_000_000
# The banded one takes time in proportion to the number of changed lines.
BAND = 1000
# A long text mostly has a few small changes. Each is settled in a window that reaches STRIDE lines past it.
STRIDE = 64
MAX_WINDOWS = 100

Run = tuple[int, int, int]
"""Equal lines: where they start in the old text and in the new one, and how many they are."""


def as_numbers(*texts: Sequence[str]) -> list[list[int]]:
    numbers: dict[str, int] = {}
    fresh = count()
    return [list(map(numbers.setdefault, lines, fresh)) for lines in texts]


def equal_runs(old: Sequence[str], new: Sequence[str]) -> Iterator[Run]:
    """In order. They are as many lines as possible, or in long texts nearly so."""
    old, new = list(old), list(new)
    a = b = 0
    for _ in range(MAX_WINDOWS):
        if (len(old) - a) * (len(new) - b) <= EXACT_PAIRS:
            break
        size = 0
        while (
            len(part := old[a + size : a + size + STRIDE]) == STRIDE
            and part == new[b + size : b + size + STRIDE]
        ):
            size += STRIDE
        yield a, b, size
        a, b = a + size, b + size
        window = old[a : a + 3 * STRIDE]
        runs = list(_runs(*as_numbers(window, new[b : b + 3 * STRIDE])))
        # Only a long run of varied lines shows that the two are in step again.
        while runs and len(set(window[runs[-1][0] :][: runs[-1][2]])) < STRIDE // 2:
            runs.pop()
        if not runs:
            break
        yield from _moved(iter(runs), a, b)
        a, b = a + runs[-1][0] + runs[-1][2], b + runs[-1][1] + runs[-1][2]
    yield from _moved(_runs(*as_numbers(old[a:], new[b:])), a, b)


def _runs(old: list[int], new: list[int]) -> Iterator[Run]:
    if len(old) * len(new) <= EXACT_PAIRS:
        return ((each.a, each.b, each.size) for each in Indel.editops(old, new).as_matching_blocks())
    distance = Levenshtein.distance(old, new, score_cutoff=BAND, score_hint=32)
    if distance <= BAND:
        return _banded(old, new, distance)
    shared = set(old).intersection(new)
    if not (shared.issuperset(old) and shared.issuperset(new)):
        return _among(old, new, shared)
    return _in_halves(old, new)


def _banded(old: list[int], new: list[int], distance: int) -> Iterator[Run]:
    start = new_start = 0
    for block in Levenshtein.editops(old, new, score_hint=max(32, distance)).as_matching_blocks():
        if (block.a - start) * (block.b - new_start) > 1:
            yield from _moved(_runs(old[start : block.a], new[new_start : block.b]), start, new_start)
        yield block.a, block.b, block.size
        start, new_start = block.a + block.size, block.b + block.size


def _among(old: list[int], new: list[int], shared: set[int]) -> Iterator[Run]:
    """A line that only one side has cannot correspond to any, and a rewrite is mostly such lines."""
    places, new_places = ([index for index, line in enumerate(each) if line in shared] for each in (old, new))
    pending = list(_runs([old[each] for each in places], [new[each] for each in new_places]))[::-1]
    while pending:
        a, b, size = pending.pop()
        if not size:
            continue
        if places[a + size - 1] - places[a] == size - 1 == new_places[b + size - 1] - new_places[b]:
            yield places[a], new_places[b], size
        else:
            pending += [(a + size // 2, b + size // 2, size - size // 2), (a, b, size // 2)]


def _in_halves(old: list[int], new: list[int]) -> Iterator[Run]:
    """Cut both at the rarest line near the middle, and its like in the other."""
    counts = Counter(old)
    middle = len(old) // 2
    a = min(range(middle - middle // 4, middle + middle // 4 + 1), key=lambda index: counts[old[index]])
    likes = [index for index, line in enumerate(new) if line == old[a]]
    b = likes[old[:a].count(old[a]) * len(likes) // counts[old[a]]]
    yield from _runs(old[:a], new[:b])
    yield a, b, 1
    yield from _moved(_runs(old[a + 1 :], new[b + 1 :]), a + 1, b + 1)


def _moved(runs: Iterator[Run], by: int, new_by: int) -> Iterator[Run]:
    return ((a + by, b + new_by, size) for a, b, size in runs)
