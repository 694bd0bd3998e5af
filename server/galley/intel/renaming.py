"""Putting a server's edits into a file, with every other byte as it was."""

from collections.abc import Iterable
from itertools import groupby

from galley.errors import GalleyError
from galley.intel.lsp_types import TextEdit
from galley.text.lines import BOM, split_once
from galley.text.positions import index_of


def renamed(text: str, edits: Iterable[TextEdit], name: str) -> str:
    """Apply a rename's edits. One that is not on the old `name` was meant for another text, and is refused."""
    mark = BOM if text.startswith(BOM) else ""
    lines = list(split_once(text.removeprefix(BOM)))
    # A file with two names, through a link, gets each edit twice. Insertions at one place keep their order.
    ordered = sorted(dict.fromkeys(edits), key=lambda each: (each.range.start, each.range.end))
    for number, group in groupby(ordered, lambda each: each.range.start.line):
        line = lines[number] if 0 <= number < len(lines) else ""
        pieces: list[str] = []
        done = 0
        for edit in group:
            first, last = (
                index_of(line, each.character, "utf-16") for each in (edit.range.start, edit.range.end)
            )
            # ServerPool replace the name, perhaps with more around it, or add an alias right before or after it.
            on_name = name in line[first:last] or (
                first == last and (line.endswith(name, 0, first) or line.startswith(name, last))
            )
            fits = edit.range.end.line == number and done <= first
            if not (fits and on_name) or "\n" in edit.new_text or "\r" in edit.new_text:
                raise GalleyError(f"the server's edit of line {number + 1} does not fit the text")
            pieces += line[done:first], edit.new_text
            done = last
        lines[number] = "".join(pieces) + line[done:]
    return mark + "".join(lines)
