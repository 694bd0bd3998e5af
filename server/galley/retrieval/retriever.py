"""Choosing the lines that go to the model with a task.

For "Fix `Cart.total`, it ignores coupons", that is the method, every line with the word `total`, the functions
of its file that it calls, and that file's imports. A task that names nothing gets the functions that share the
most words with it.
"""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from galley.intel.grammars import GRAMMARS, extensions_of, language_of
from galley.intel.lookup import DECLARING_KEYWORDS, Definition, is_secondary
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import Symbol, definition_lines, parts_of, symbols, word_regex
from galley.retrieval.excerpts import Excerpts
from galley.retrieval.mentions import FileReference, mentions_in
from galley.retrieval.ranking import Document, ranked, terms_of
from galley.text.format import count
from galley.workspace.listing import list_files
from galley.workspace.search import matches

DEFINITION_CHARACTERS = 4500
WHOLE_FILE_CHARACTERS = 3000
CALLEE_CHARACTERS = 1500
USE_CHARACTERS = 400
AROUND = 12
"""The lines shown on each side of a place whose function is too long."""
MAX_USES = 45
MAX_DEFINITIONS = 3
MAX_PARSED_FILES = 3
"""For each name, and for the task's words."""
MAX_READ_FILES = 120
"""A project with more source files is first narrowed to these many, by the names that it declares."""
MAX_GUESSES = 4
CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct", "new")
MAX_LISTING_BYTES = 100_000
NAMED_FILES = 8

_IMPORT = re.compile(r"(import|from|use|using|package|#include)\b|(const|let|var) .*\brequire\(")

Hits = list[tuple[str, int]]
"""Paths, each with a line that counts from 0."""


class Retriever:
    """Fills `excerpts` step by step, so that a caller who runs out of time keeps the most useful part."""

    def __init__(self, snapshot: Snapshot, excerpts: Excerpts) -> None:
        self._snapshot = snapshot
        self._policy = snapshot.view.workspace.policy
        self._excerpts = excerpts
        self._symbols: dict[str, list[Symbol]] = {}
        self._shown: list[Definition] = []
        self._terms: Sequence[str] = ()

    async def run(self, task: str, *, may_guess: bool) -> None:
        """Without `may_guess`, only what the task names is looked up."""
        mentions, self._terms = mentions_in(task), terms_of(task)
        names = [each for each in mentions.names if not language_of(each)]
        patterns = {parts_of(name)[-1]: word_regex(parts_of(name)[-1]) for name in names}
        patterns |= {text: word_regex(text) for text in mentions.messages}
        if not (patterns or mentions.files or may_guess):
            return
        hits, files = await asyncio.gather(self._search(patterns), self._find_files(mentions.files))
        for reference, path in files:
            await self._add_reference(path, reference)
        for text in mentions.messages:
            for path, line in self._own_first(hits[text])[:2]:
                await self._add_place(path, line)
        found = [name for name in names if await self._add_definitions(name, hits[parts_of(name)[-1]])]
        for word in dict.fromkeys(parts_of(name)[-1] for name in (*found, *names)):
            self._add_uses(word, hits[word], is_defined=any(parts_of(name)[-1] == word for name in found))
        for reference, path in files:
            if not (reference.line or reference.symbol):
                await self._add_file(path, self._terms)
        is_guessing = may_guess and not self._shown
        if is_guessing:
            await self._add_guesses(self._terms)
        for definition in self._shown[:MAX_DEFINITIONS]:
            self._add_surroundings(definition)
        if is_guessing and self._shown:
            await self._add_uses_of_guess(task)

    async def _find_files(self, references: Sequence[FileReference]) -> list[tuple[FileReference, str]]:
        names = {
            name for each in references if re.fullmatch(r"[\w. @+-]+", name := each.path.rpartition("/")[2])
        }
        if not names:
            return []
        only = [*(f"--type-add=named:{name}" for name in names), "--type=named"]
        on_disk = (await list_files(self._policy.roots, options=only)).paths
        paths = [*dict.fromkeys([*on_disk, *self._snapshot.overlay])]
        return [(each, path) for each in references for path in self._files_named(each.path, paths)]

    async def _search(self, patterns: dict[str, str]) -> dict[str, Hits]:
        """The lines that match each pattern, from one pass over the workspace."""
        hits: dict[str, Hits] = {key: [] for key in patterns}
        if not patterns:
            return hits
        # With Unicode's word boundaries, ripgrep falls back on a slow engine.
        found = await self._snapshot.search("|".join(patterns.values()).replace(r"\b", r"(?-u:\b)"))

        def sort_out() -> None:
            tests = {key: re.compile(pattern).search for key, pattern in patterns.items()}
            for path, block in found.files:
                for number, text in matches(block):
                    for key, test in tests.items():
                        # ripgrep cuts a long line, perhaps before its match.
                        if test(text) or (len(text) > 300 and test(self._line(path, number - 1))):
                            hits[key].append((path, number - 1))

        await asyncio.to_thread(sort_out)
        if not found.complete:
            self._excerpts.notes.append("The search was cut short, so the counts below are too low.")
        return hits

    def _files_named(self, name: str, paths: Sequence[str]) -> list[str]:
        """The files that a name may mean. A traceback from another machine shares only the end of the path."""
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if not parts or "site-packages" in parts or "node_modules" in parts:
            return []
        candidates = [path for path in paths if path.endswith(os.sep + parts[-1])]
        for start in range(max(1, len(parts) - 1)):
            if ending := [path for path in candidates if path.endswith(os.sep.join(["", *parts[start:]]))]:
                exact = [path for path in ending if self._policy.display(path) == name]
                return exact or (ending if len(ending) <= 2 else [])
        return []

    async def _add_reference(self, path: str, reference: FileReference) -> None:
        if reference.line:
            await self._add_place(path, reference.line - 1)
        for symbol in await self._symbols_of(path) if reference.symbol else ():
            if (*symbol.parents, symbol.name) == reference.symbol:
                self._add_definition(Definition(path, symbol))

    async def _add_place(self, path: str, line: int) -> None:
        """A line, with the function that it is in."""
        around = [each for each in await self._symbols_of(path) if each.place.line <= line <= each.last_line]
        self._excerpts.add(path, [line], USE_CHARACTERS)
        if not (around and self._add_definition(Definition(path, around[-1]), whole=True)):
            self._excerpts.add(path, range(line - AROUND, line + AROUND), WHOLE_FILE_CHARACTERS)

    async def _add_definitions(self, name: str, hits: Hits) -> bool:
        """Whether the workspace defines it. A qualifier such as a class narrows the choice where it can."""
        *qualifiers, word = parts_of(name)
        declares = re.compile(
            rf"\b({DECLARING_KEYWORDS})[ \t*]+{word_regex(word)}|^\s*{word_regex(word)}\s*[=:]"
        )
        sources = [(path, line) for path, line in self._own_first(hits) if language_of(path)][:200]
        likely = [path for path, line in sources if declares.search(self._line(path, line))]
        paths = [*dict.fromkeys(likely or (path for path, _ in sources))]
        paths.sort(key=lambda path: not all(each in path or each in self._text(path) for each in qualifiers))
        found = [
            Definition(path, symbol)
            for path in paths[:MAX_PARSED_FILES]
            for symbol in await self._symbols_of(path)
            if symbol.name == word
        ]
        qualified = [each for each in found if {*qualifiers[-1:]} <= {*each.symbol.parents}] or found
        for definition in sorted(qualified, key=lambda each: each.symbol.is_value)[:MAX_DEFINITIONS]:
            self._add_definition(definition)
        return bool(found)

    def _add_definition(self, definition: Definition, *, whole: bool = False) -> bool:
        """Of one that is too long, unless it is wanted `whole`: the members that fit the task best, and an outline."""
        path, symbol = definition
        span = definition_lines(self._excerpts.lines_of(path), symbol)
        if self._excerpts.add(path, span, DEFINITION_CHARACTERS):
            self._shown.append(definition)
            return True
        if whole:
            return False
        members = [each for each in self._symbols[path] if each.place.line in span and each != symbol]
        own_name = set(terms_of(symbol.name))
        scores = ranked(
            [term for term in self._terms if term not in own_name],
            self._documents(Definition(path, each) for each in members),
        )
        constructors = [
            Definition(path, each) for each in members if each.name in (*CONSTRUCTORS, symbol.name)
        ]
        chosen = [
            each for each in [*[*scores][:1], *constructors[:1]] if self._add_definition(each, whole=True)
        ]
        outline = [*span[: 1 if chosen else AROUND], *(each.place.line for each in members)]
        if self._excerpts.add(path, outline, DEFINITION_CHARACTERS) and not chosen:
            self._shown.append(definition)
        return bool(chosen) or definition in self._shown

    def _add_uses(self, word: str, hits: Hits, *, is_defined: bool, most: int = MAX_USES) -> None:
        """A word that the workspace has often and does not define, such as `ValueError`, is passed over."""
        if not hits or (not is_defined and len(hits) > most // 3):
            return
        wanted = self._own_first(hits)[: most if len(hits) <= most else most // 3]
        shown = {(path, line) for path, line in wanted if self._excerpts.add(path, [line], USE_CHARACTERS)}
        chosen = self._excerpts.chosen
        rest = Counter(
            path for path, line in hits if (path, line) not in shown and line not in chosen.get(path, ())
        )
        names = ", ".join(f"{self._policy.display(path)} ({n})" for path, n in rest.most_common(NAMED_FILES))
        more = f" and {count(len(rest) - NAMED_FILES, 'other file')}" if len(rest) > NAMED_FILES else ""
        self._excerpts.notes.append(
            f"More lines with {word}, not shown: {names}{more}."
            if rest
            else f"Every line with {word} is shown."
        )

    async def _add_file(self, path: str, terms: Sequence[str]) -> None:
        """All of a short file. Of a long one, what fits the task best, and the first line of each definition."""
        lines = self._excerpts.lines_of(path)
        if self._excerpts.add(path, range(len(lines)), WHOLE_FILE_CHARACTERS):
            return
        if not self._shown:
            await self._add_best(terms, [path])
        self._add_imports(path)
        top = [each.place.line for each in await self._symbols_of(path) if not (each.depth or each.is_value)]
        self._excerpts.add(path, top or range(2 * AROUND), CALLEE_CHARACTERS)
        # The end is where an addition goes.
        self._excerpts.add(path, range(len(lines) - 3, len(lines)) if top else ())

    async def _add_guesses(self, terms: Sequence[str]) -> None:
        """The functions that share the most words with the task, and the project's layout."""
        if not terms:
            return
        listing = await list_files(self._policy.roots, max_bytes=MAX_LISTING_BYTES)
        sources = self._own_sources(sorted(listing.paths))
        if not listing.complete or len(sources) > MAX_READ_FILES:
            sources = await self._files_declaring(terms)
        elif len(layout := " ".join(map(self._policy.display, sources))) <= 500 and layout.isprintable():
            self._excerpts.notes += [f"Source files: {layout}"] * bool(layout)

        def by_content() -> list[str]:
            documents = {path: Document(os.path.basename(path), self._text(path)) for path in sources}
            return [*ranked(terms, documents)][:MAX_PARSED_FILES]

        await self._add_best(terms, await asyncio.to_thread(by_content))
        if self._shown:
            self._excerpts.notes.append("The task's words picked these, so they may be the wrong ones.")

    async def _files_declaring(self, terms: Sequence[str]) -> list[str]:
        """The files of a large project whose paths and declared names fit the terms best."""
        pattern = rf"(?-u)\b({DECLARING_KEYWORDS}) \w*(?i:{'|'.join(terms)})"
        declared = dict((await self._snapshot.search(pattern, extensions_of(*GRAMMARS))).files)
        documents = {
            path: Document(self._policy.display(path), declared[path].decode(errors="replace"))
            for path in self._own_sources([*declared])
        }
        return [*await asyncio.to_thread(ranked, terms, documents)][: MAX_READ_FILES // 8]

    async def _add_uses_of_guess(self, task: str) -> None:
        """All uses of a name that the task has as a plain word, as in "rename slugify". Else a few, for its tests."""
        names = [each.symbol.name for each in self._shown]
        named = next((name for name in names if re.search(word_regex(name), task)), None)
        word = named or names[0]
        hits = (await self._search({word: word_regex(word)}))[word]
        self._add_uses(word, hits, is_defined=True, most=MAX_USES if named else 9)

    async def _add_best(self, terms: Sequence[str], paths: Iterable[str]) -> None:
        found = [Definition(path, symbol) for path in paths for symbol in await self._symbols_of(path)]
        scores = ranked(terms, self._documents(found))
        for definition in [*scores][:MAX_GUESSES]:
            if scores[definition] >= 0.6 * max(scores.values()):
                self._add_definition(definition, whole=True)

    def _documents(self, definitions: Iterable[Definition]) -> dict[Definition, Document]:
        """For ranking, those that are short enough to show."""
        documents = {}
        for each in definitions:
            path, symbol = each
            text = "".join(self._excerpts.lines_of(path)[symbol.place.line : symbol.last_line + 1])
            if len(text) < DEFINITION_CHARACTERS:
                documents[each] = Document(" ".join([*symbol.parents, symbol.name]), text)
        return documents

    def _add_surroundings(self, definition: Definition) -> None:
        """What editing a definition takes: its file's imports, and the definitions in that file that it uses."""
        path, symbol = definition
        lines = self._excerpts.lines_of(path)
        self._add_imports(path)
        words = set(re.findall(r"[\w$]+", "".join(lines[symbol.place.line : symbol.last_line + 1])))
        for each in self._symbols[path]:
            if each.name in words and each.parents in ((), symbol.parents) and each.name != symbol.name:
                span = definition_lines(lines, each)
                if not self._excerpts.add(path, span, CALLEE_CHARACTERS):
                    self._excerpts.add(path, [each.place.line])
            elif each.name in symbol.parents and each.place.line < symbol.place.line <= each.last_line:
                self._excerpts.add(path, [each.place.line])

    def _add_imports(self, path: str) -> None:
        start = self._excerpts.lines_of(path)[:100]
        self._excerpts.add(path, (at for at, line in enumerate(start) if _IMPORT.match(line)), 600)

    def _own_sources(self, paths: Sequence[str]) -> list[str]:
        sources = [path for path in paths if language_of(path) and not self._policy.refusal(path)]
        return [path for path in sources if not is_secondary(self._policy.display(path))] or sources

    def _own_first(self, hits: Hits) -> Hits:
        """The project's own source, then its tests, then its other files."""
        order = {
            path: (not language_of(path), is_secondary(self._policy.display(path))) for path in dict(hits)
        }
        return sorted(hits, key=lambda hit: order[hit[0]])

    async def _symbols_of(self, path: str) -> list[Symbol]:
        if path not in self._symbols:
            self._symbols[path] = await self._snapshot.parser.skim(symbols, path, self._text(path)) or []
        return self._symbols[path]

    def _text(self, path: str) -> str:
        return self._snapshot.source(path) or ""

    def _line(self, path: str, line: int) -> str:
        return "".join(self._excerpts.lines_of(path)[line : line + 1])
