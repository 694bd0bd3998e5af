"""Jupyter notebooks as plain text, a cell at a time, and the way from an edit of that text back to the JSON.

The model reads and edits this form, and the review shows it:

    <cell 1 markdown>
    # Sales
    <cell 2 code>
    plot(sales)

A cell is known by its number. `<cell new code>` starts a new one, and a cell goes when its line does.
"""

import hashlib
import json
import re
from typing import Any

from galley.errors import GalleyError
from galley.text.lines import BOM, split_once, with_newlines
from galley.text.quoting import carried

Notebook = dict[str, Any]

OUTPUT_CHARACTERS = 200

_MARKER = re.compile(r"^<cell (?:(\d{1,9}|new) )?(code|markdown|raw)>$\n?", re.MULTILINE)


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def parse_notebook(path: str, text: str) -> Notebook | None:
    """None unless it is a notebook that the text form can hold without loss. It is then edited as JSON."""
    if not is_notebook(path):
        return None
    try:
        notebook: Notebook = json.loads(text.removeprefix(BOM))
        cells = notebook["cells"]
        is_sound = all(
            _MARKER.match(f"<cell {each['cell_type']}>") and not _MARKER.search(_source(each))
            for each in cells
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return notebook if is_sound and isinstance(cells, list) else None


def cells_text(notebook: Notebook, *, numbered: bool = True) -> str:
    return "".join(
        f"<cell {f'{number} ' * numbered}{cell['cell_type']}>\n{with_newlines(_source(cell))}\n"
        for number, cell in enumerate(notebook["cells"], 1)
    )


def as_cells(path: str, text: str) -> str:
    """A notebook as a review shows it. Any other text is returned as it is."""
    notebook = parse_notebook(path, text)
    return cells_text(notebook, numbered=False) if notebook else text


def outputs_text(notebook: Notebook) -> str:
    """One short line for each cell's outputs. Images and other bulky ones are only named."""
    lines = []
    for number, cell in enumerate(notebook["cells"], 1):
        outputs = cell.get("outputs") if isinstance(cell.get("outputs"), list) else []
        if said := " ".join(" ".join(_output(each) for each in outputs if isinstance(each, dict)).split()):
            # Only whole words are kept, so that no secret is cut into a part that redaction would miss.
            cut = (
                said if len(said) <= OUTPUT_CHARACTERS else said[:OUTPUT_CHARACTERS].rpartition(" ")[0] + " …"
            )
            lines.append(f"{number}: {cut}")
    return "\n".join(lines)


def differs_only_in_cells(before: Notebook | None, after: Notebook) -> bool:
    """Whether the text form shows the whole change: no output or metadata is added or altered."""

    def hidden(notebook: Notebook) -> set[str]:
        parts = (
            cell.get(key) for cell in notebook["cells"] for key in ("outputs", "metadata", "attachments")
        )
        return {json.dumps(part) for part in (notebook.get("metadata"), *parts) if part}

    return hidden(after) <= (hidden(before) if before else set())


def with_cells(text: str, notebook: Notebook, edited: str) -> str:
    """The notebook's JSON `text` with the cells of `edited`. Outputs and metadata stay, as in Jupyter."""
    before, *parts = _MARKER.split(with_newlines(edited))
    if before.strip():
        raise GalleyError(
            "A notebook's text starts with a line such as `<cell 1 code>` or `<cell new code>`."
        )
    unused, cells = dict(enumerate(notebook["cells"], 1)), list[dict[str, Any]]()
    for number, kind, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        old = unused.pop(int(number), None) if number and number.isdigit() else None
        cells.append(_cell(notebook, old, kind, body.removesuffix("\n"), f"{len(cells)} {edited}"))
    return _in_style_of(text, notebook, notebook | {"cells": cells})


def _cell(
    notebook: Notebook, old: dict[str, Any] | None, kind: str, source: str, seed: str
) -> dict[str, Any]:
    if old and old["cell_type"] == kind:
        is_same = with_newlines(_source(old)) == source
        return (
            old
            if is_same
            else old | {"source": source if isinstance(old["source"], str) else [*split_once(source)]}
        )
    cell: dict[str, Any] = {"cell_type": kind, "metadata": {}, "source": [*split_once(source)]}
    if kind == "code":
        cell |= {"execution_count": None, "outputs": []}
    if isinstance(minor := notebook.get("nbformat_minor"), int) and minor >= 5:
        cell["id"] = hashlib.sha256(ascii(seed).encode()).hexdigest()[:8]
    return dict(sorted((cell | {key: old[key] for key in ("id", "metadata") if old and key in old}).items()))


def _in_style_of(text: str, old: Notebook, new: Notebook) -> str:
    """`new` as JSON, with the bytes of `text` on every line that stays."""
    if "\r" in text and "\n" not in text:
        # JSON has no bare CR or LF inside a string, so each one is a line's ending.
        return _in_style_of(text.replace("\r", "\n"), old, new).replace("\n", "\r")
    body = text.removeprefix(BOM)
    indent = found[1] if (found := re.match(r"\s*\{\s*[\r\n]([ \t]*)", body)) else None
    separators = (",", ":") if indent is None and '": ' not in body else None
    ending, is_ascii = "\r\n" if "\r\n" in body else "\n", body.isascii() and "\\u" in body
    real = split_once(body.rstrip("\r\n") + ending)
    before, after = (
        split_once(json.dumps(each, indent=indent, separators=separators, ensure_ascii=is_ascii) + "\n")
        for each in (old, new)
    )
    # A file that was laid out by hand has other lines than any dump, and is laid out anew.
    is_alike = len(real) == len(before) and all(
        a.lstrip()[:1] == b.lstrip()[:1] for a, b in zip(real, before, strict=True)
    )
    result = "".join(
        carried(real, before, after, ending) if is_alike else (each[:-1] + ending for each in after)
    )
    return text[: len(text) - len(body)] + result.rstrip("\r\n") + body[len(body.rstrip("\r\n")) :]


def _source(cell: dict[str, Any]) -> str:
    return "".join(cell["source"])


def _output(output: dict[str, Any]) -> str:
    data = output["data"] if isinstance(output.get("data"), dict) else {}
    text = output.get("text") or data.get("text/plain") or ""
    error = f"{output['ename']}: {output.get('evalue')}" if "ename" in output else ""
    others = "".join(f"[{kind}] " for kind in data if kind != "text/plain")
    return others + error + ("".join(map(str, text)) if isinstance(text, list) else str(text))
