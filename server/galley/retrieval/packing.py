"""Filling the excerpts from ranked passages.

A model reads a function again if it has seen only a part of it, and that costs the step that the excerpts are
there to save. So the best passages come with all that surrounds them, before any lesser passage comes at all.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, pairwise

from galley.intel.outline import line_span
from galley.intel.symbols import Symbol, definition_lines
from galley.retrieval.excerpts import Excerpts
from galley.retrieval.passages import Passage

BEST = 3
FILE_CHARACTERS = 14_000
"""Times its share, the size up to which a file comes whole."""
DEFINITION_CHARACTERS = 4500
GAP_CHARACTERS = 700
MIN_SHARE_A_KILOBYTE = 0.008
"""A passage that is less likely than this to be needed costs more than the step that it may save."""
SMALL_PASSAGE = 400
"""This is added to each passage's size, since a scrap of code is of less use than its words suggest."""
RUNNERS_UP = 8


class Packer:
    def __init__(
        self, excerpts: Excerpts, ranked: Mapping[Passage, float], symbols: Mapping[str, Sequence[Symbol]]
    ) -> None:
        """`ranked` has each passage's share, the likeliest first."""
        self._excerpts, self._ranked, self._symbols = excerpts, ranked, symbols
        self._of_file: dict[str, float] = defaultdict(float)
        for each, share in ranked.items():
            self._of_file[each.path] += share

    def add_best(self, spare: int) -> None:
        """The likeliest passages, each with its file, class or function. `spare` characters stay free."""
        for place, best in enumerate([*self._ranked][:BEST]):
            lines, share = self._excerpts.lines_of(best.path), self._of_file[best.path]
            most = DEFINITION_CHARACTERS * (BEST - place / 2) / BEST
            choices = [
                (range(len(lines)), FILE_CHARACTERS * min(share, 0.6)),
                *((definition_lines(lines, each), most) for each in self._around(best)),
                (self._code_of_function(best), most),
                (best.code_lines, most),
            ]
            any(self._add(best.path, wanted, size, spare) for wanted, size in choices)
            if share > 0.3:
                self._excerpts.add_imports(best.path)

    def add_others(self, spare: int) -> None:
        """The passages that are worth their size, and what lies in the short gaps between those shown."""
        worth = {
            each: 1000 * share / (len(each.code) + SMALL_PASSAGE) for each, share in self._ranked.items()
        }
        for each in sorted(worth, key=lambda each: -worth[each]):
            if worth[each] < MIN_SHARE_A_KILOBYTE:
                break
            choices = (
                range(len(self._excerpts.lines_of(each.path))),
                self._code_of_function(each),
                each.code_lines,
            )
            any(self._add(each.path, wanted, DEFINITION_CHARACTERS / 2, spare) for wanted in choices)
        for path in (path for path, share in self._of_file.items() if share > 0.3):
            for above, below in pairwise(sorted(self._excerpts.chosen.get(path, ()))):
                if below > above + 1:
                    self._add(path, range(above + 1, below), GAP_CHARACTERS, spare // 2)

    def note_runners_up(self) -> None:
        """Where the next best definitions are, so that one read can fetch them."""
        excerpts, places = self._excerpts, defaultdict(list)
        missing = (
            each for each in self._ranked if not all(excerpts.has(each.path, at) for at in each.code_lines)
        )
        for path, symbol in [*{(each.path, each.symbol): 0 for each in missing if each.symbol}][:RUNNERS_UP]:
            places[excerpts.display(path)].append(f"{symbol.name} {line_span(symbol)}")
        if places:
            listed = "; ".join(f"{name}: {', '.join(each)}" for name, each in places.items())
            excerpts.notes.append(f"Left out or cut: {listed}.")

    def _around(self, passage: Passage) -> Iterable[Symbol]:
        """The definitions that it lies in, the outermost first."""
        symbols, line = self._symbols.get(passage.path, ()), passage.span[-1]
        return (each for each in symbols if each.first_line <= line <= each.last_line)

    def _code_of_function(self, passage: Passage) -> list[int]:
        if not passage.symbol:
            return passage.code_lines
        parts = (each for each in self._ranked if each.symbol is passage.symbol)
        return sorted(chain(*(each.code_lines for each in parts)))

    def _add(self, path: str, wanted: Sequence[int], most: float, spare: int) -> bool:
        room = min(int(most), self._excerpts.room - spare)
        return room > 0 and self._excerpts.add(path, with_headings(wanted, self._symbols.get(path, ())), room)


def with_headings(wanted: Sequence[int], symbols: Iterable[Symbol]) -> list[int]:
    """These lines, and the first line of each definition that they start inside."""
    return [*wanted, *(each.place.line for each in symbols if each.place.line < wanted[0] <= each.last_line)]
