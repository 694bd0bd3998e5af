"""The user's edits to a hunk in the review document, read as `git add --edit` reads them.

Lines that start with "+" can be changed, added or deleted. A "-" that is changed to a space keeps that line.
"""

from collections.abc import Iterable, Sequence

from galley.proposal import ProposedHunk
from galley.text.lines import bare_lines, ending_near, split_once


def new_side(written: Sequence[str], found: Iterable[str]) -> list[str] | None:
    """The lines that a hunk would leave, as it now stands in the document. Other lines there are comments.

    For the written lines (" a", "-b", "+c"), the found lines (" a", "-b", "why?", "+C", "+d") give a, C and d.
    The result is None if a line of the old side is missing, since the hunk then fits no file.
    """
    old = [line for line in reversed(written) if line.startswith((" ", "-"))]
    # A save may have stripped trailing blanks.
    added = {line.rstrip(): line for line in written if line.startswith("+")}
    new = []
    for line in found:
        if line.startswith("+"):
            new.append(added.get(line.rstrip(), line)[1:])
        elif old and line.rstrip() == old[-1].rstrip():
            new += [old[-1][1:]] * old[-1].startswith(" ")
            old.pop()
        elif old and line.strip() and line.rstrip() == f" {old[-1][1:]}".rstrip():
            new.append(old.pop()[1:])
    return None if old else new


def with_edits(text: str, edits: Iterable[tuple[ProposedHunk, Sequence[str]]]) -> str | None:
    """A file's proposed text, with these new sides in place of its hunks'. None if it no longer has those."""
    ending = ending_near(split_once(text), 0)
    unended = bool(text) and not text.endswith("\n")
    lines = list(split_once(text + ending * unended))
    for hunk, edited in sorted(edits, key=lambda edit: -edit[0].new_line):
        diff = [line for line in bare_lines(split_once(hunk.diff)) if line.startswith((" ", "-", "+"))]
        proposed = [line[1:] for line in diff if not line.startswith("-")]
        context = next((index for index, line in enumerate(diff) if not line.startswith(" ")), 0)
        # Only the part that differs is replaced, since the context may belong to a neighbouring hunk.
        head = _common(proposed, edited)
        tail = _common(proposed[head:][::-1], edited[head:][::-1])
        start = hunk.new_line - 1 - context + head
        end = start + len(proposed) - head - tail
        if start < 0 or bare_lines(lines[start:end]) != proposed[head : len(proposed) - tail]:
            return None
        lines[start:end] = [line + ending for line in edited[head : len(edited) - tail]]
    return "".join(lines).removesuffix(ending if unended else "")


def _common(one: Sequence[str], other: Sequence[str]) -> int:
    """The number of lines that both start with."""
    pairs = list(zip(one, other, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))
