"""Lookups across files with no language server: ripgrep picks the files, and the parser reads them."""

import asyncio
import heapq
import re
from typing import NamedTuple

from galley.intel.grammars import GRAMMARS, extensions_of, language_of
from galley.intel.outline import top_names
from galley.intel.snapshot import Snapshot
from galley.intel.source import one_line
from galley.intel.symbols import Symbol, named, require_parser, word_regex
from galley.workspace.policy import PathPolicy
from galley.workspace.search import Found, Scope

MAX_DEFINITIONS = 20
MAX_IN_A_FILE = 200
ENOUGH_CHARACTERS = 150_000
"""Once a definition has been found, parsing stops after this many characters."""
MAX_CHARACTERS = 2_000_000
MAX_OUTLINED_CHARACTERS = 3_000_000
MAX_PASSED_OVER = 40
"""After this many files that were too long, no shorter one is looked for."""

_SECONDARY = re.compile(
    r"(^|[/_.])(tests?|specs?|examples?|bench\w*|vendor|third_party|min)([/_.]|$)|^(docs?|dist)/|\.(pyi|d\.ts)$"
)
DECLARING_KEYWORDS = "|".join(
    [*(each.keywords for each in GRAMMARS.values() if each.keywords), r"function|namespace|record|let|define"]
)


class Definition(NamedTuple):
    path: str
    symbol: Symbol


class Definitions(NamedTuple):
    found: list[Definition]
    unread: list[str]
    """Files that may define it too, but were past the limits."""


async def definitions(snapshot: Snapshot, parts: list[str], folder: str | None = None) -> Definitions:
    """Find where a name is defined. `parts` ends with the name, as in `["Cart", "total"]`."""
    require_parser()
    word = word_regex(parts[-1])
    declared = rf"\b({DECLARING_KEYWORDS})[ \t*]+(self\.|mut |[A-Za-z:]+::)?{word}"
    # Types or modifiers come first, or nothing does. Some calls look the same.
    typed = rf"^[ \t]*([^=(){{}}#\x22'+-]*[ \t*&:~])?{word}[ \t]*([(<:;,{{\[?]|= |=>|$)|\.{word} = (async|function|\()"

    async def among(pattern: str, member: str, characters: int) -> Definitions:
        # With Unicode's word boundaries, ripgrep falls back on a slow engine. The parser drops what ASCII's let in.
        quick = pattern.replace(r"\b", r"(?-u:\b)") if word.isascii() else pattern
        hits = await snapshot.search(quick, extensions_of(*GRAMMARS), folder)
        paths = await asyncio.to_thread(_ranked, hits, snapshot.view.workspace.policy, declared, member)
        return await _parse_in_turn(snapshot, parts, paths, characters)

    likely = await among(f"{declared}|{typed}", word, MAX_CHARACTERS)
    if likely.found:
        return likely
    # The patterns know the usual layouts, and the parser knows all.
    unusual = await among(word, "", 2 * ENOUGH_CHARACTERS)
    return unusual if unusual.found else likely


def is_secondary(name: str) -> bool:
    """Whether a relative path looks like that of tests, examples, type stubs or other people's code."""
    return bool(_SECONDARY.search(name))


def _ranked(hits: Found, policy: PathPolicy, declared: str, word: str) -> dict[str, bool]:
    """The files to parse, best first, and whether each plainly has a definition.

    With a word, those that only call it are left out, where the language lets us tell.
    """
    is_declared = re.compile(rf"(?m){declared}|{word or declared}\([^()\n]*\)[^(){{;\n]*\{{\s*$").search
    is_member = re.compile(rf"(?m)^\d+:\s*(pub\S* )?{word}\s*(=\s|:|[\w\[*]|$)").search
    ranks = {}
    for path, block in hits.files:
        text, grammar = block.decode(errors="replace"), GRAMMARS[language_of(path) or "c"]
        certain = bool(is_declared(text))
        if certain or not (word and grammar.keywords) or is_member(text):
            ranks[path] = not certain, is_secondary(policy.display(path))
    return {path: not ranks[path][0] for path in sorted(ranks, key=ranks.__getitem__)}


async def _parse_in_turn(
    snapshot: Snapshot, parts: list[str], paths: dict[str, bool], characters: int
) -> Definitions:
    found: list[Definition] = []
    unread: list[str] = []
    spent = 0
    for path in paths:
        limit = ENOUGH_CHARACTERS if found else characters
        # A qualified name rules most files out without parsing, so those are still worth a look.
        if len(parts) == 1 and (
            spent > limit or len(found) >= MAX_DEFINITIONS or len(unread) > MAX_PASSED_OVER
        ):
            unread.append(path)
            continue
        text = snapshot.source(path) or ""
        if not all(each in text or each in path for each in parts[:-1]):
            continue
        if spent > limit or (found and spent + len(text) > limit):
            unread.append(path)
            continue
        spent += len(text)
        symbols = await snapshot.parser.skim(named, path, text, parts, MAX_IN_A_FILE)
        found += [Definition(path, each) for each in symbols or ()]
    # Beside a plain definition, the other files are nearly always calls and imports.
    is_plain = any(paths[each.path] for each in found)
    return Definitions(found, [path for path in unread if paths[path] or not is_plain])


async def folder_outline(snapshot: Snapshot, folder: str, room: int) -> str:
    """A line for each file with its top-level names, the folder's own files before those of its subfolders."""
    policy = snapshot.view.workspace.policy
    listing = await Scope(policy, snapshot.overlay, folder).files()

    def choose() -> tuple[list[str], int]:
        paths = [path for path, _ in listing.files if language_of(path)]
        return heapq.nsmallest(room, paths, key=lambda each: policy.display(each).count("/")), len(paths)

    paths, total = await asyncio.to_thread(choose)
    lines: list[str] = []
    spent = 0
    for path in paths:
        text = snapshot.source(path) or ""
        names = await snapshot.parser.skim(top_names, path, text) or ""
        line = one_line(f"{policy.display(path)}: {names}", 1000).rstrip(":")
        room, spent = room - len(line) - 1, spent + len(text)
        if lines and (room < 0 or spent > MAX_OUTLINED_CHARACTERS):
            break
        lines.append(line)
    if len(lines) < total:
        lines.append(f"[{total - len(lines):,} more files. Outline a subfolder for those.]")
    return "\n".join(lines)
