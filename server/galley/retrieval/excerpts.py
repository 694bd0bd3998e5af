"""Lines of several files, gathered within a budget and shown to the model as one text."""

import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from galley.intel.snapshot import Snapshot
from galley.text.lines import split_lines
from galley.text.quoting import numbered


class Excerpts:
    """Whatever is added first gets the room, so the caller adds the most useful lines first."""

    def __init__(self, snapshot: Snapshot, characters: int, is_known: Callable[[str, int], bool]) -> None:
        """`is_known(path, line)` says that the model has that line already. Lines count from 0."""
        self.room = characters
        self.chosen: dict[str, set[int]] = {}
        self.notes: list[str] = []
        """What is complete, and what was left out."""
        self._snapshot = snapshot
        self._is_known = is_known
        self._lines: dict[str, Sequence[str]] = {}

    def lines_of(self, path: str) -> Sequence[str]:
        """Empty for a file that is withheld or is not text."""
        if path not in self._lines:
            self._lines[path] = split_lines(self._snapshot.source(path) or "")
        return self._lines[path]

    def add(self, path: str, wanted: Iterable[int], most: int | None = None) -> bool:
        """Add all of these lines if they fit the room that is left, and `most` characters. No line is ever cut."""
        lines, chosen = self.lines_of(path), self.chosen.get(path, set())
        new = {at for at in wanted if 0 <= at < len(lines) and not self._is_known(path, at)} - chosen
        size = sum(len(lines[at]) + 5 for at in new)
        size += 0 if chosen or not new else len(self._display(path)) + 16
        if not lines or size > min(self.room, most or self.room):
            return False
        if new:
            self.chosen[path], self.room = chosen | new, self.room - size
        return True

    def text(self) -> str:
        parts = []
        for path, chosen in self.chosen.items():
            lines = self._lines[path]
            parts.append(
                f"# {self._display(path)} ({'all ' * (len(chosen) == len(lines))}{len(lines)} lines)"
            )
            for _, pairs in groupby(enumerate(sorted(chosen)), lambda pair: pair[1] - pair[0]):
                run = [at for _, at in pairs]
                parts.append(numbered(lines[run[0] : run[-1] + 1], run[0] + 1, sys.maxsize))
        return "\n".join([*parts, *self.notes])

    def _display(self, path: str) -> str:
        return self._snapshot.view.workspace.policy.display(path)
