"""What the file tools do differently for a Jupyter notebook."""

import contextlib
import json
from collections.abc import Callable

from galley.changes import File
from galley.errors import GalleyError
from galley.text.lines import BOM
from galley.text.notebook import cells_text, is_notebook, outputs_text, parse_notebook, with_cells

_EMPTY = json.dumps({"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1) + "\n"
_HOW = "[A notebook. Edit this text: `<cell new code>` starts a cell, and a cell goes with its <cell> line.]"


def readable(name: str, file: File) -> File:
    """Its cells, and their outputs in brief. A broken one is shown as it is, with what is wrong."""
    if notebook := parse_notebook(name, file.text):
        outputs = outputs_text(notebook)
        return File(
            f"{cells_text(notebook)}{_HOW}\n" + f"[Stored outputs, in brief:]\n{outputs}\n" * bool(outputs)
        )
    try:
        json.loads(file.text.removeprefix(BOM) or "{}")
    except (ValueError, RecursionError) as error:
        return File(
            f"{file.text.rstrip()}\n[Not a valid notebook, so Jupyter cannot open it: {error}. Tell the user.]\n"
        )
    return file


def edited(name: str, text: str, edit: Callable[[str], str]) -> str:
    """`edit` applied to a file's text or, for a notebook, to its cells. Its JSON is tried next, as for metadata."""
    if not (notebook := parse_notebook(name, text)):
        return edit(text)
    try:
        return with_cells(text, notebook, edit(cells_text(notebook)))
    except GalleyError:
        with contextlib.suppress(GalleyError):
            if parse_notebook(name, result := edit(text)):
                return result
        raise


def written(name: str, text: str | None, content: str) -> str:
    """What `write_file` writes in place of `text`. For a notebook, `content` is its JSON or its cells."""
    if not is_notebook(name) or parse_notebook(name, content):
        return content
    text = text if text and parse_notebook(name, text) else _EMPTY
    return with_cells(text, parse_notebook(name, text) or {}, content)


def comparable(name: str, text: str) -> str:
    """The text in which an edit's changed lines are shown."""
    return cells_text(notebook) if (notebook := parse_notebook(name, text)) else text
