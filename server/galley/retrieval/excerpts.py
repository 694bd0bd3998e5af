"""Lines of several files, gathered within a budget and shown to the model as one text."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache

from galley.intel.grammars import language_of
from galley.intel.lookup import is_secondary
from galley.intel.snapshot import Snapshot
from galley.text.lines import split_lines

RANGE_CHARACTERS = 10
IMPORT_CHARACTERS = 700

_IMPORT = re.compile(
    r"^(from .*\([^)]*\)|import (type )?[{(][^})]*[})]|(import|from|use|using|package|#include)\b"
    r"|(const|let|var) .*\brequire\().*",
    re.MULTILINE,
)


class Excerpts:
    """Whatever is added first gets the room, so the caller adds the most useful lines first."""

    def __init__(self, snapshot: Snapshot, characters: int, known: Callable[[str], Container[int]]) -> None:
        """`known(path)` gives the lines that the model has already. Lines count from 0."""
        self.room = characters
        self.chosen: dict[str, set[int]] = {}
        self.notes: list[str] = []
        """What is complete, and what was left out."""
        self.has_every_hit = True
        """False once a search has been cut short."""
        self._snapshot = snapshot
        self._known = cache(known)
        self._lines: dict[str, Sequence[str]] = {}

    def lines_of(self, path: str) -> Sequence[str]:
        """Empty for a file that is withheld or is not text."""
        if path not in self._lines:
            self._lines[path] = split_lines(self._snapshot.source(path) or "")
        return self._lines[path]

    def line(self, path: str, at: int) -> str:
        return "".join(self.lines_of(path)[at : at + 1])

    def has(self, path: str, at: int) -> bool:
        """Whether the model will know this line. A file is not read just to tell that."""
        return at in self.chosen.get(path, ()) or (path in self._lines and at in self._known(path))

    def add(self, path: str, wanted: Iterable[int], most: int | None = None) -> bool:
        """Add all of these lines if they fit the room that is left, and `most` characters. No line is ever cut."""
        lines, chosen, new = self.lines_of(path), self.chosen.get(path, set()), set[int]()
        size, most = 0 if chosen else len(self.display(path)) + 16, min(self.room, most or self.room)
        known = self._known(path) if lines else ()
        for at in wanted:
            if 0 <= at < len(lines) and not (at in chosen or at in known or at in new):
                size += len(lines[at]) + RANGE_CHARACTERS * (at - 1 not in new)
                new.add(at)
                if size > most:
                    return False
        if new:
            self.chosen[path], self.room = chosen | new, self.room - size
        return bool(lines)

    def add_imports(self, path: str) -> None:
        start = "".join(each[:200].rstrip("\r\n") + "\n" for each in self.lines_of(path)[:100])
        spans = (
            (start.count("\n", 0, each.start()), each[0].count("\n") + 1) for each in _IMPORT.finditer(start)
        )
        self.add(path, (first + at for first, length in spans for at in range(length)), IMPORT_CHARACTERS)

    def text(self) -> str:
        """Each run of lines stands under its range, as in `[12-30]`. A number on every line would add a tenth."""
        parts = []
        for path, chosen in self.chosen.items():
            lines = self._lines[path]
            runs: list[range] = []
            for at in sorted(chosen):
                goes_on = runs and at - runs[-1].stop <= 2 and not "".join(lines[runs[-1].stop : at]).strip()
                runs.append(range(runs.pop().start if goes_on else at, at + 1))
            parts.append(
                f"# {self.display(path)} ({'all ' * (len(runs[0]) == len(lines))}{len(lines)} lines)"
            )
            for run in runs:
                parts.append(f"[{run.start + 1}-{run.stop}]" if len(run) > 1 else f"[{run.stop}]")
                parts += (lines[at].rstrip("\r\n") for at in run)
        return "\n".join([*parts, *self.notes])

    def is_own_source(self, path: str) -> bool:
        return bool(language_of(path)) and not is_secondary(self.display(path))

    def display(self, path: str) -> str:
        return self._snapshot.view.workspace.policy.display(path)
