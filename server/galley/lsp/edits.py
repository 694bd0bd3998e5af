"""The smallest text edits between two texts, so that cursors, marks and folds stay where they are."""

from collections.abc import Sequence

from lsprotocol import types as lsp
from rapidfuzz.distance import Postfix, Prefix

from galley.text.diff import diff
from galley.text.lines import ending_of, split_lines, split_once
from galley.text.positions import Encoding, width


def text_edits(old: str, new: str, encoding: Encoding) -> list[lsp.TextEdit]:
    lines, edits = split_lines(old), []
    for start, end, replacement in diff(lines, split_lines(new)):
        removed, added = "".join(lines[start:end]), "".join(replacement)
        head = Prefix.similarity(removed, added)
        head -= _inside_ending(removed, head) or _inside_ending(added, head)
        tail = Postfix.similarity(removed[head:], added[head:])
        tail -= _inside_ending(removed, len(removed) - tail) or _inside_ending(added, len(added) - tail)
        first, last = (_after(start, split_once(removed[:n]), encoding) for n in (head, len(removed) - tail))
        text = added[head : len(added) - tail]
        if lines and first.line == len(lines):
            # Neovim adds a blank line to an edit that starts after the last newline, so this one starts before it.
            first = _after(len(lines) - 1, [lines[-1].rstrip("\r\n")], encoding)
            text = ending_of(lines[-1]) + text
        edits.append(lsp.TextEdit(lsp.Range(first, last), text))
    return edits


def _inside_ending(text: str, index: int) -> bool:
    """Whether `index` is between a CR and its LF, where LSP has no position."""
    return index > 0 and text[index - 1 : index + 1] == "\r\n"


def _after(line: int, lines: Sequence[str], encoding: Encoding) -> lsp.Position:
    if lines and not ending_of(lines[-1]):
        return lsp.Position(line + len(lines) - 1, width(lines[-1], encoding))
    return lsp.Position(line + len(lines), 0)
