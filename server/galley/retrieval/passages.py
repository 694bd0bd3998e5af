"""Cutting a source file into passages, the units that are ranked and shown. Pure functions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from galley.intel.symbols import Symbol, definition_lines

USUAL_LINES = 24
"""A longer function is cut into parts of about this many lines of code."""

_BEFORE_DEFINITION = re.compile(r"\n\n(?=@|/\*\*|(async|class|def|export|fn|func|function|impl|pub) )")
_LONG_COMMENT = re.compile(r'^[ \t]*(?:r?""".*?(?:"""|\Z)|/\*\*.*?(?:\*/|\Z))', re.MULTILINE | re.DOTALL)


@dataclass(frozen=True, eq=False)
class Passage:
    """A short definition, a part of a long one, or the code between two."""

    path: str
    symbol: Symbol | None
    """The innermost definition that it lies in."""
    span: range
    code_lines: list[int]
    """`span` without the inside of long doc comments, which often outweigh the code."""
    text: str
    code: str

    @property
    def name(self) -> str:
        return self.symbol.name if self.symbol else ""

    @property
    def parents(self) -> tuple[str, ...]:
        return self.symbol.parents if self.symbol else ()


def passages(path: str, lines: Sequence[str], symbols: Sequence[Symbol]) -> Iterator[Passage]:
    """All of a file's code, in order. Without symbols, it is cut by length alone."""
    owners: list[Symbol | None] = [None] * len(lines)
    for symbol in symbols:
        if not symbol.is_value or symbol.last_line - symbol.first_line > 2:
            span = definition_lines(lines, symbol)
            owners[span.start : span.stop] = [symbol] * len(span)
    comments = _inside_long_comments("".join(each.rstrip("\r\n") + "\n" for each in lines))
    for owner, group in groupby(range(len(lines)), owners.__getitem__):
        filled = [at for at in group if lines[at].strip()]
        code = [at for at in filled if at not in comments]
        parts = max(1, round(len(code) / USUAL_LINES))
        cuts = [*filled[:1], *(code[part * len(code) // parts] for part in range(1, parts))]
        for first, end in pairwise([*cuts, filled[-1] + 1] if code else []):
            shown = [at for at in range(first, end) if at not in comments]
            text = "".join(lines[first:end])
            yield Passage(path, owner, range(first, end), shown, text, "".join(lines[at] for at in shown))


def pieces(text: str, size: int) -> Iterator[str]:
    """The text cut before top-level definitions, into pieces of at most `size` characters where it has enough of those.

    Each starts with as many newlines as came before it, so that its lines keep their numbers.
    """
    start = last = above = 0
    for cut in [*(each.end() for each in _BEFORE_DEFINITION.finditer(text)), len(text)]:
        if above + cut - start > size and last > start:
            yield "\n" * above + text[start:last]
            start, above = last, above + text.count("\n", start, last)
        last = cut
    yield "\n" * above + text[start:]


def _inside_long_comments(text: str) -> set[int]:
    inside: set[int] = set()
    line = position = 0
    for match in _LONG_COMMENT.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if (length := match[0].count("\n")) > 2:
            inside.update(range(line + 1, line + length))
    return inside
