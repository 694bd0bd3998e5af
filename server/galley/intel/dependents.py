"""Which other files a draft may have broken. LSP has no way to ask, and servers check only what is open."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from galley.intel.parsing import symbols_in
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import Symbol, word_regex
from galley.text.diff import diff, growth
from galley.text.lines import split_once
from galley.workspace.search import Found

MAX_DEPENDENTS = 60
MAX_TERMS = 200

_STANDS_FOR_FOLDER = ("__init__", "index", "mod", "lib", "main")


def module_name(path: str) -> str:
    """The word by which other files import it."""
    folder, name = os.path.split(path)
    stem = name.partition(".")[0]
    return os.path.basename(folder) if stem in _STANDS_FOR_FOLDER else stem


class Dependents:
    def __init__(self, extensions: Sequence[str]) -> None:
        self._extensions = extensions
        self._names: dict[tuple[str, str, str], set[str]] = {}

    async def of(self, snapshot: Snapshot, edits: Mapping[str, tuple[str, str]]) -> list[str]:
        """The likeliest first. `edits` has each file's text without the draft and with it."""
        keys = [(path, *texts) for path, texts in edits.items()]
        self._names = {key: self._names.get(key) or await _changed_names(*key) for key in keys}
        names = sorted(set().union(*self._names.values()))
        modules = [*filter(None, map(module_name, edits))]
        terms = list(dict.fromkeys([*modules[: MAX_TERMS // 2], *names]))[:MAX_TERMS]
        if not names:
            return []
        found = await snapshot.search("|".join(map(word_regex, terms)), self._extensions)
        ranked = await asyncio.to_thread(_ranked, found, names, modules)
        return [path for path in ranked if path not in edits]


async def _changed_names(path: str, before: str, after: str) -> set[str]:
    """Those defined around the changed lines, since even a body decides what a function returns."""
    old_lines = split_once(before)
    old, new, shift = [], [], 0
    for each in diff(old_lines, split_once(after)):
        old.append((each.start, each.end))
        new.append((each.start + shift, each.start + shift + len(each.lines)))
        shift += growth(each)
    defined = await symbols_in(path, before)
    names = {each.name for each in defined if _overlaps(each, old)}
    names.update(each.name for each in await symbols_in(path, after) if _overlaps(each, new))
    # An import that is gone, for one, may have passed anything on to whoever uses this module.
    inside = {at for each in defined if not each.depth for at in range(each.place.line, each.last_line + 1)}
    removed = (at for start, end in old for at in range(start, end) if old_lines[at].strip())
    if not (after and defined) or any(at not in inside for at in removed):
        names.add(module_name(path))
    return {name for name in names if name and not name.startswith("__")}


def _overlaps(symbol: Symbol, spans: Sequence[tuple[int, int]]) -> bool:
    return any(start <= symbol.last_line and end >= symbol.place.line for start, end in spans)


def _ranked(found: Found, names: Collection[str], modules: Collection[str]) -> list[str]:
    """The files that have a changed name. Those with its module too come first, and rare words count most."""
    terms = {*names, *modules}
    odd = [term for term in terms if not term.isidentifier()]
    hits = {}
    for path, block in found.files:
        text = block.decode(errors="replace")
        hits[path] = terms.intersection(re.findall(r"\w+", text)).union(each for each in odd if each in text)
    frequency = Counter(term for each in hits.values() for term in each)

    def likelihood(path: str) -> tuple[bool, float]:
        has_both = len(hits[path]) > 1 and not hits[path].isdisjoint(modules)
        return has_both, sum(1 / frequency[term] for term in hits[path])

    return sorted((path for path in hits if not hits[path].isdisjoint(names)), key=likelihood, reverse=True)
