"""Putting a server's edits into a file, with every other byte as it was."""

from collections.abc import Iterable

from galley.errors import GalleyError
from galley.intel.wire import TextEdit
from galley.text.lines import BOM, split_once
from galley.text.positions import index_of


def renamed(text: str, edits: Iterable[TextEdit], name: str) -> str:
    """Each edit must lie on the old name. One that does not was worked out for another text."""
    mark = BOM if text.startswith(BOM) else ""
    lines = list(split_once(text.removeprefix(BOM)))
    # A file with two names, through a link, gets each edit twice.
    ordered = sorted(set(edits), key=lambda each: (each.range.start, each.range.end), reverse=True)
    limit = None
    for edit in ordered:
        start, end = edit.range.start, edit.range.end
        fits = start.line == end.line and 0 <= start.line < len(lines) and (limit is None or end <= limit)
        line = lines[start.line] if fits else ""
        first, last = (index_of(line, each.character, "utf-16") for each in (start, end))
        whole = line[first:last]
        # Servers replace the name, perhaps with more around it, or add an alias right before or after it.
        on_name = name in whole or (
            not whole and (line[:first].endswith(name) or line[last:].startswith(name))
        )
        if not (fits and on_name) or "\n" in edit.new_text or "\r" in edit.new_text:
            raise GalleyError(f"the server's edit of line {start.line + 1} does not fit the text")
        lines[start.line], limit = line[:first] + edit.new_text + line[last:], start
    return mark + "".join(lines)
