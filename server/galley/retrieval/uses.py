"""The lines of the workspace that have a name or a message."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from galley.intel.grammars import language_of
from galley.intel.lookup import is_secondary
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import word_regex
from galley.retrieval.excerpts import Excerpts
from galley.text.format import count
from galley.workspace.search import MAX_COLUMNS, matches

LINE_CHARACTERS = 400
DOCUMENT_CHARACTERS = 3500
SECTION_CHARACTERS = 1800
SECTION_LINES = 100
MAX_USES = 45
CALL_LINES = 6
NAMED_FILES = 6
NOTED_WORDS = 3

_PAGE = re.compile(r"(?i)^(?!change|history|news).*\.(md|rst|adoc|pyi|d\.ts)$")
_HEADING = re.compile(r"#{1,6} |[=~^-]{4}")

Hits = list[tuple[str, int]]
"""Paths, each with a line that counts from 0."""


async def find_uses(snapshot: Snapshot, excerpts: Excerpts, words: Iterable[str]) -> dict[str, Hits]:
    """From one pass over the workspace. The project's own source comes first, then its tests, then other files."""
    patterns = {word: word_regex(word) for word in words}
    hits: dict[str, Hits] = {word: [] for word in patterns}
    if not patterns:
        return hits
    # With Unicode's word boundaries, ripgrep falls back on a slow engine.
    found = await snapshot.search("|".join(patterns.values()).replace(r"\b", r"(?-u:\b)"))

    def sort_out() -> None:
        tests = {word: re.compile(pattern).search for word, pattern in patterns.items()}
        files = dict(found.files)
        for path in sorted(
            files, key=lambda each: (not language_of(each), is_secondary(excerpts.display(each)))
        ):
            for number, text in matches(files[path]):
                # ripgrep cuts a long line, perhaps before its match.
                line = text if len(text) < MAX_COLUMNS else excerpts.line(path, number - 1)
                for word in (word for word, test in tests.items() if test(line)):
                    hits[word].append((path, number - 1))

    await asyncio.to_thread(sort_out)
    excerpts.has_every_hit &= found.complete
    return hits


def add_uses(excerpts: Excerpts, hits: Hits, *, every: bool = False) -> None:
    """Each line, and those that follow until its brackets close.

    If there are many, only those in the project's own source are added, or none. `every` takes more as few.
    """
    most = MAX_USES if every else MAX_USES // 5
    sources = {*filter(excerpts.is_own_source, dict(hits))}
    own = [each for each in hits if each[0] in sources]
    for path, line in next((each for each in (hits, own) if len(each) <= most), []):
        following = excerpts.lines_of(path)[line : line + CALL_LINES]
        depths = accumulate(each.count("(") - each.count(")") for each in following)
        length = next((index for index, depth in enumerate(depths, 1) if depth <= 0), 1)
        if not excerpts.add(path, range(line, line + length), LINE_CHARACTERS):
            excerpts.add(path, [line], LINE_CHARACTERS)


def add_documents(excerpts: Excerpts, hits: Hits) -> None:
    """The type stubs and the sections of the manual that have the most hits, so that the model can update them."""
    sections: Counter[tuple[str, range]] = Counter()
    pages = {path for path in dict(hits) if _PAGE.search(os.path.basename(path))}
    for path, line in [each for each in hits if each[0] in pages][:MAX_USES]:
        lines = excerpts.lines_of(path)
        near = range(max(0, line - SECTION_LINES), min(len(lines), line + SECTION_LINES))
        starts = [at for at in near if _HEADING.match(lines[at])]
        first = max((at - 1 for at in starts if 0 < at <= line), default=near.start)
        end = min((at for at in starts if at > line + 1), default=near.stop)
        is_long = sum(map(len, lines[first:end])) > SECTION_CHARACTERS
        sections[path, range(line - 4, line + 5) if is_long else range(first, end)] += 1
    floor = excerpts.room - DOCUMENT_CHARACTERS
    for (path, span), _ in sections.most_common():
        excerpts.add(path, span, max(1, excerpts.room - floor))


def notes_on_uses(excerpts: Excerpts, used: Mapping[str, Hits], unused: Sequence[str]) -> list[str]:
    """Of which words every line is shown, and where the other lines are."""
    notes, complete = [], []
    for word, hits in used.items():
        rest = Counter(path for path, line in hits if not excerpts.has(path, line))
        names = ", ".join(f"{excerpts.display(path)} ({n})" for path, n in rest.most_common(NAMED_FILES))
        more = f" and {count(len(rest) - NAMED_FILES, 'other file')}" if len(rest) > NAMED_FILES else ""
        notes += [f"More lines with {word}: {names}{more}."] * bool(rest)
        complete += [word] * (not rest)
    if not excerpts.has_every_hit:
        return [*notes[:NOTED_WORDS], "The search was cut short, so there may be more."]
    return [
        *notes[:NOTED_WORDS],
        *[f"Shown is every line, in any file, with: {', '.join(complete)}."] * bool(complete),
        *[f"No file has: {', '.join(unused)}."] * bool(unused),
    ]
