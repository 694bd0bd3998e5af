"""What a merge needs to know of its base. The same base is merged again after every pause in the typing."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

from galley.text.diff import common_ends
from galley.text.lines import bare_lines


class Base:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self.bare = bare_lines(lines)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.bare)

    def bare_version(self, lines: Sequence[str]) -> list[str]:
        """`bare_lines(lines)`, at the cost of the stretch in which they differ from the base."""
        head, tail = common_ends(self._lines, lines)
        # Only a first line loses its BOM, so neither text's may stand in for a later one.
        tail = max(0, min(tail, len(self._lines) - 1, len(lines) - 1))
        start = max(0, head - 1)
        middle = bare_lines(lines[start : len(lines) - tail])[head - start :]
        return self.bare[:head] + middle + self.bare[len(self.bare) - tail :]


@lru_cache(maxsize=2)
def base_of(lines: tuple[str, ...]) -> Base:
    return Base(lines)
