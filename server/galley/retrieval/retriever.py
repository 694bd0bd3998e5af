"""Choosing the lines that go to the model with a task.

What the task points at comes first: a traceback's functions, a quoted message, a named definition, and for a
rename every use. The rest of the room goes to the passages that are most likely needed for their size.
"""

import asyncio
import re
from collections.abc import Collection, Sequence
from itertools import chain

from galley.intel.grammars import language_of
from galley.intel.lookup import DECLARING_KEYWORDS
from galley.intel.parsing import INLINE_CHARACTERS
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import Symbol, definition_lines, parts_of, symbols, word_regex
from galley.process.cancellation import stop
from galley.retrieval.candidates import fitting_files, named_files
from galley.retrieval.excerpts import Excerpts
from galley.retrieval.mentions import FileReference, abridged, mentions_in
from galley.retrieval.nearest_tests import add_example_test
from galley.retrieval.packing import Packer, with_headings
from galley.retrieval.passages import Passage, passages, pieces
from galley.retrieval.ranking import terms_of
from galley.retrieval.relevance import relevance
from galley.retrieval.uses import MAX_USES, Hits, add_documents, add_uses, find_uses, notes_on_uses
from galley.text.lines import with_newlines

DEFINITION_CHARACTERS = 3000
"""The most that one definition or file takes just for being named."""
AROUND = 12
"""The lines shown on each side of a place whose function is too long."""
MAX_NAMESAKES = 2
MAX_RANKED_FILES = 8
MAX_RANKED_CHARACTERS = 300_000
SPARE_CHARACTERS = 2500
"""Room that is kept for the uses of the best passages, and for an example test."""


class Retriever:
    """Fills `excerpts` step by step, so that a caller who runs out of time keeps the most useful part."""

    def __init__(self, snapshot: Snapshot, excerpts: Excerpts, task: str) -> None:
        self.hurry = asyncio.Event()
        """Once set, parsing stops. The two best files are then ranked without their definitions, if need be."""
        self._snapshot, self._excerpts, self._task = snapshot, excerpts, abridged(task)
        self._mentions = mentions_in(task)
        self._symbols: dict[str, list[Symbol]] = {}

    async def run(self, *, may_guess: bool) -> None:
        """Without `may_guess`, only what the task names is looked up."""
        mentions, excerpts = self._mentions, self._excerpts
        names = {parts_of(each)[-1]: parts_of(each)[:-1] for each in mentions.names if not language_of(each)}
        hits, files = await asyncio.gather(
            find_uses(self._snapshot, excerpts, [*names, *mentions.messages]),
            named_files(self._snapshot, mentions.files),
        )
        for reference, path in files:
            await self._add_reference(path, reference)
        for path, line in (each for text in mentions.messages for each in hits[text][:2]):
            await self._add_place(path, line)
        homes = {name: await self._add_definitions(name, names[name], hits[name]) for name in names}
        # A word that the workspace has often and does not define, such as `ValueError`, is passed over.
        used = {name: hits[name] for name in names if homes[name] or 0 < len(hits[name]) <= MAX_USES // 3}
        for each in used.values():
            add_uses(excerpts, each, every=mentions.needs_every_use)
        try:
            # A rename needs its uses, and little else.
            if not (mentions.needs_every_use and any(homes.values())):
                named = [
                    *(path for _, path in files),
                    *filter(excerpts.is_own_source, chain(*homes.values())),
                ]
                whole = {path for each, path in files if not (each.line or each.symbol)}
                ranked = await self._ranked(await self._candidates(named, used, may_guess=may_guess), names)
                if not may_guess:
                    ranked = _only_named(ranked, names, whole)
                await self._add_likeliest(ranked, used, may_guess=may_guess)
            add_documents(excerpts, [*chain(*used.values())] if mentions.needs_documents else [])
        finally:
            new = [name for name in names if mentions.needs_every_use and not hits[name]]
            excerpts.notes += notes_on_uses(excerpts, used, new)

    async def _candidates(self, named: list[str], used: dict[str, Hits], *, may_guess: bool) -> list[str]:
        """The files to rank. In a large project there is time for one search, which a name has had."""
        users = [path for each in used.values() for path, _ in each[:3] if self._excerpts.is_own_source(path)]
        terms = terms_of(self._task) if may_guess else []
        fitting = await fitting_files(self._snapshot, terms, may_search=not (named or users))
        return [*dict.fromkeys([*named, *fitting[:2], *users, *fitting])]

    async def _add_likeliest(
        self, ranked: dict[Passage, float], used: dict[str, Hits], *, may_guess: bool
    ) -> None:
        """The best passages, and for a first task their uses, which join `used`, and an example test."""
        packer = Packer(self._excerpts, ranked, self._symbols)
        spare = SPARE_CHARACTERS * (may_guess + self._mentions.needs_documents)
        packer.add_best(spare)
        packer.add_others(spare)
        packer.note_runners_up()
        if may_guess and ranked:
            used |= await self._add_uses_of_best([*ranked], skip=used)
            if not self._mentions.needs_every_use:
                best, hits = next(iter(ranked)), [*chain(*used.values())]
                terms = terms_of(f"{best.name} {self._task}")
                await add_example_test(self._snapshot, self._excerpts, best.path, hits, terms)

    async def _add_reference(self, path: str, reference: FileReference) -> None:
        """The function at a line or a test id, or all of a short file. A long source file is ranked later."""
        lines = self._excerpts.lines_of(path)
        if reference.line:
            await self._add_place(path, reference.line - 1)
        elif reference.symbol:
            for symbol in await self._symbols_of(path):
                if (*symbol.parents, symbol.name) == reference.symbol:
                    self._add_definition(path, symbol)
        elif not self._excerpts.add(path, range(len(lines)), DEFINITION_CHARACTERS):
            self._excerpts.add_imports(path)
            self._excerpts.add(path, range(0 if language_of(path) else 2 * AROUND), DEFINITION_CHARACTERS)
            # The end is where an addition goes.
            self._excerpts.add(path, range(len(lines) - 3, len(lines)), DEFINITION_CHARACTERS)

    async def _add_place(self, path: str, line: int) -> None:
        """A line, with the function that it is in."""
        around = [each for each in await self._symbols_of(path) if each.first_line <= line <= each.last_line]
        add_uses(self._excerpts, [(path, line)])
        if not (around and self._add_definition(path, around[-1])):
            self._add_lines(path, range(line - AROUND, line + AROUND))

    async def _add_definitions(self, name: str, qualifiers: Sequence[str], hits: Hits) -> list[str]:
        """Add a name's short definitions, unless there are many. Returns the files that define it."""
        word, excerpts = word_regex(name), self._excerpts
        declares = re.compile(rf"\b({DECLARING_KEYWORDS})[ \t*]+{word}|^\s*{word}\s*[=:]|\.{word} = ")
        sources = [(path, line) for path, line in hits[:200] if language_of(path)]
        likely = [path for path, line in sources if declares.search(excerpts.line(path, line))]
        paths = [*dict.fromkeys(likely or (path for path, _ in sources))]
        paths.sort(key=lambda path: not all(each in path or each in self._text(path) for each in qualifiers))
        found = [
            (path, each) for path in paths[:3] for each in await self._symbols_of(path) if each.name == name
        ]
        if any(excerpts.is_own_source(path) for path, _ in hits[:1]):
            found = [(path, each) for path, each in found if excerpts.is_own_source(path)]
        found = [(path, each) for path, each in found if {*qualifiers[-1:]} <= {*each.parents}] or found
        for path, symbol in found if len(found) <= MAX_NAMESAKES else ():
            self._add_definition(path, symbol)
        return [path for path, _ in found]

    def _add_definition(self, path: str, symbol: Symbol) -> bool:
        return self._add_lines(path, definition_lines(self._excerpts.lines_of(path), symbol))

    def _add_lines(self, path: str, wanted: Sequence[int]) -> bool:
        return self._excerpts.add(path, with_headings(wanted, self._symbols[path]), DEFINITION_CHARACTERS)

    async def _ranked(self, paths: Sequence[str], names: Collection[str]) -> dict[Passage, float]:
        """The passages of the first few source files with their shares, the likeliest first."""
        chosen, room = [], MAX_RANKED_CHARACTERS
        for path in [*filter(language_of, paths)][:MAX_RANKED_FILES]:
            if len(self._text(path)) <= room:
                chosen.append(path)
                room -= len(self._text(path))

        async def parse() -> None:
            for path in sorted(chosen, key=lambda each: len(self._text(each)) > INLINE_CHARACTERS):
                await self._symbols_of(path)

        def rank() -> dict[Passage, float]:
            lines_of = self._excerpts.lines_of
            found = [
                one for each in chosen for one in passages(each, lines_of(each), self._symbols.get(each, []))
            ]
            shares = relevance(self._task, names, found) if found else []
            return dict(sorted(zip(found, shares, strict=True), key=lambda pair: -pair[1]))

        waits = [asyncio.create_task(parse()), asyncio.create_task(self.hurry.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await stop(waits)
        chosen = [path for index, path in enumerate(chosen) if index < 2 or path in self._symbols]
        return await asyncio.to_thread(rank)

    async def _add_uses_of_best(self, ranked: Sequence[Passage], skip: Collection[str]) -> dict[str, Hits]:
        """A model checks a function's callers before it changes it. A name that the task has as a word comes first."""
        every = self._mentions.needs_every_use
        shown = (each.name for each in ranked[:12] if self._excerpts.has(each.path, each.span.start))
        names = [each for each in dict.fromkeys(shown) if each not in ("", *skip) and not each.endswith("__")]
        names.sort(key=lambda name: not re.search(word_regex(name), self._task))
        found = await find_uses(self._snapshot, self._excerpts, names[: 6 if every else 3])
        for index, hits in enumerate(found.values()):
            add_uses(self._excerpts, hits, every=every and not index)
        return found

    async def _symbols_of(self, path: str) -> list[Symbol]:
        """A long file is parsed in pieces, since starting the process that parses it whole takes half the time."""
        if path not in self._symbols:
            found: list[Symbol] = []
            for piece in pieces(with_newlines(self._text(path)), INLINE_CHARACTERS):
                found += await self._snapshot.parser.skim(symbols, path, piece) or []
            self._symbols[path] = found
        return self._symbols[path]

    def _text(self, path: str) -> str:
        return "".join(self._excerpts.lines_of(path))


def _only_named(
    ranked: dict[Passage, float], names: Collection[str], paths: Collection[str]
) -> dict[Passage, float]:
    return {
        each: share
        for each, share in ranked.items()
        if each.path in paths or any(name in names for name in (each.name, *each.parents))
    }
