"""Which other files a draft may have broken. LSP has no way to ask, and servers check only what is open."""

import asyncio
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from galley.errors import GalleyError
from galley.intel.impact import changed_names
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import module_name, word_regex
from galley.workspace.search import Found

MAX_DEPENDENTS = 60
MAX_TERMS = 200


class Dependents:
    def __init__(self, extensions: Sequence[str]) -> None:
        self._extensions = extensions
        self._names: dict[tuple[str, str, str], list[str]] = {}

    async def of(self, snapshot: Snapshot, edits: Mapping[str, tuple[str, str]]) -> list[str]:
        """The files that may use what changed, likeliest first. `edits` has each file's old and new text."""
        keys = [(path, *texts) for path, texts in edits.items()]
        known = self._names
        self._names = {
            key: known[key] if key in known else await _changed_names(snapshot, *key) for key in keys
        }
        names = sorted(set().union(*self._names.values()))
        modules = [*filter(None, map(module_name, edits))]
        terms = list(dict.fromkeys([*modules[: MAX_TERMS // 2], *names]))[:MAX_TERMS]
        if not names:
            return []
        found = await snapshot.search("|".join(map(word_regex, terms)), self._extensions)
        ranked = await asyncio.to_thread(_ranked, found, names, modules)
        return [path for path in ranked if path not in edits]


async def _changed_names(snapshot: Snapshot, path: str, before: str, after: str) -> list[str]:
    try:
        return await snapshot.parser.run(changed_names, path, before, after, MAX_TERMS)
    except GalleyError:
        return [*filter(None, [module_name(path)])]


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
