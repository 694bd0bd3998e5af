"""A file's text as parsers and language servers are given it."""

from typing import TYPE_CHECKING

from galley.errors import GalleyError
from galley.text.display import well_formed
from galley.text.lines import BOM

# The process that parses a long text imports this module, and should start quickly.
if TYPE_CHECKING:
    from galley.changes import File
    from galley.draft.view import View

MAX_SOURCE_CHARACTERS = 4 << 20
SHOWN_COLUMNS = 160


def source_of(file: "File | None") -> str | None:
    """The text as valid Unicode with no BOM, and with columns unchanged. None if it is binary or too large."""
    if file is None or not file.is_text or len(file.text) > MAX_SOURCE_CHARACTERS:
        return None
    text = file.text.removeprefix(BOM)
    return text if text.isascii() or file.is_utf8 else well_formed(text)


def read_source(view: "View", path: str) -> str | None:
    """The source of a file in the view, or None if it is withheld or unreadable."""
    try:
        return None if view.workspace.policy.refusal(path) else source_of(view.read(path))
    except GalleyError:
        return None


def one_line(text: str, limit: int = SHOWN_COLUMNS) -> str:
    line = " ".join(text[: 4 * limit].split())
    return line if len(line) <= limit else f"{line[:limit]}…"
