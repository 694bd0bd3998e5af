"""Finding the files that a task names, and those that its words fit."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence

from galley.intel.grammars import GRAMMARS, extensions_of, language_of
from galley.intel.lookup import DECLARING_KEYWORDS, is_secondary
from galley.intel.snapshot import Snapshot
from galley.retrieval.mentions import FileReference
from galley.retrieval.ranking import bm25
from galley.workspace.listing import list_files

MAX_LISTING_BYTES = 100_000
MAX_READ_FILES = 120
"""A project with more source files is first narrowed by the names that it declares."""


async def named_files(
    snapshot: Snapshot, references: Sequence[FileReference]
) -> list[tuple[FileReference, str]]:
    names = {name for each in references if re.fullmatch(r"[\w. @+-]+", name := each.path.rpartition("/")[2])}
    if not names:
        return []
    only = [*(f"--type-add=named:{name}" for name in names), "--type=named"]
    on_disk = (await list_files(snapshot.view.workspace.policy.roots, options=only)).paths
    paths = [*dict.fromkeys([*on_disk, *snapshot.overlay])]
    return [(each, path) for each in references for path in _files_named(snapshot, each.path, paths)]


async def fitting_files(snapshot: Snapshot, terms: Sequence[str], *, may_search: bool) -> list[str]:
    """The project's own source files whose text or path has a term, best first. A large project needs a search."""
    if not terms:
        return []
    listing = await list_files(snapshot.view.workspace.policy.roots, max_bytes=MAX_LISTING_BYTES)
    sources = _own_sources(snapshot, sorted({*listing.paths, *snapshot.overlay})) if listing.complete else []
    if not 0 < len(sources) <= MAX_READ_FILES:
        if not may_search:
            return []
        pattern = rf"(?-u)\b({DECLARING_KEYWORDS}) \w*(?i:{'|'.join(terms)})"
        found = dict((await snapshot.search(pattern, extensions_of(*GRAMMARS))).files)
        declared = {path: found[path].decode(errors="replace") for path in _own_sources(snapshot, [*found])}
        sources = (await asyncio.to_thread(_ranked, snapshot, terms, declared))[: MAX_READ_FILES // 5]
    return await asyncio.to_thread(_ranked, snapshot, terms, await snapshot.sources(sources))


def _ranked(snapshot: Snapshot, terms: Sequence[str], texts: Mapping[str, str]) -> list[str]:
    names = [*map(snapshot.view.workspace.policy.display, texts)]
    pairs = zip(texts, bm25(terms, [*texts.values()]), bm25(terms, names), strict=True)
    scores = {path: by_text + 0.3 * by_name for path, by_text, by_name in pairs}
    return sorted(filter(scores.get, scores), key=lambda path: -scores[path])


def _files_named(snapshot: Snapshot, name: str, paths: Sequence[str]) -> list[str]:
    """The files that a name may mean. A traceback from another machine shares only the end of the path."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if not parts or "site-packages" in parts or "node_modules" in parts:
        return []
    candidates = [path for path in paths if path.endswith(os.sep + parts[-1])]
    for start in range(max(1, len(parts) - 1)):
        if ending := [path for path in candidates if path.endswith(os.sep.join(["", *parts[start:]]))]:
            exact = [path for path in ending if snapshot.view.workspace.policy.display(path) == name]
            return exact or (ending if len(ending) <= 2 else [])
    return []


def _own_sources(snapshot: Snapshot, paths: Sequence[str]) -> list[str]:
    display = snapshot.view.workspace.policy.display
    sources = [path for path in paths if language_of(path)]
    return [path for path in sources if not is_secondary(display(path))] or sources
