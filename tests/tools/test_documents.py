"""Notebooks, PDFs, large images, and names that only look alike."""

import base64
import io
import json
import random

import nbformat
import pytest
from nbformat import v4
from PIL import Image

from galley.errors import GalleyError
from galley.scripted.replies import call
from galley.task import Task
from tests.support.documents import pdf

PLOT = v4.new_output(
    "display_data", {"image/png": base64.b64encode(random.Random(1).randbytes(30_000)).decode()}
)
CELLS = [
    v4.new_markdown_cell("# Café"),
    *(v4.new_code_cell(f"x = {n}\ndraw({n})", outputs=[PLOT]) for n in range(25)),
]
NOTEBOOK = nbformat.writes(v4.new_notebook(cells=CELLS)) + "\n"
FORMS = {
    "jupyter": lambda text: text,
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text.removesuffix("\n"),
    "escaped": lambda text: json.dumps(json.loads(text), indent=2) + "\n",
    "minified": lambda text: json.dumps(json.loads(text), separators=(",", ":")),
    "one line": lambda text: json.dumps(json.loads(text), ensure_ascii=False),
}


def edit(*pairs):
    return call("edit_file", path="a.ipynb", edits=[{"old": old, "new": new} for old, new in pairs])


def cells_of(text):
    notebook = nbformat.reads(text.removeprefix("\ufeff"), 4)
    nbformat.validate(notebook)
    return notebook.cells


async def test_a_notebook_is_read_by_cell_without_its_bulk(galley, server):
    await galley({"a.ipynb": NOTEBOOK}).run(call("read_file", path="a.ipynb"), "Done.")
    (result,) = server.results
    assert "<cell 26 code>" in result.text and "draw(24)" in result.text and "26: [image/png]" in result.text
    assert len(result.text) < 3000


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
async def test_an_edit_changes_one_cell_and_no_other_byte(galley, form):
    project = galley({"a.ipynb": form(NOTEBOOK)})
    await project.run(edit(("x = 3\ndraw(3)", 'x = 3\ndraw("3")')), "Done.")
    assert project.drafted("a.ipynb") == form(NOTEBOOK).replace("draw(3)", 'draw(\\"3\\")')
    (hunk,) = await project.hunks()
    assert ' <cell code>\n x = 3\n-draw(3)\n+draw("3")\n' in hunk.diff


async def test_a_broken_notebook_is_shown_with_its_fault(galley, server):
    await galley({"a.ipynb": '{\n "cells": [],\n}\n'}).run(call("read_file", path="a.ipynb"), "Done.")
    assert '"cells": []' in server.results[0].text and "Not a valid notebook" in server.results[0].text


async def test_cells_are_added_and_removed_and_a_notebook_is_made(galley):
    project = galley({"a.ipynb": NOTEBOOK})
    changes = [
        ("<cell 2 code>\nx = 0\ndraw(0)\n", ""),
        ("draw(24)\n", "draw(24)\n<cell new markdown>\nEnd\n"),
    ]
    await project.run(
        edit(*changes), call("write_file", path="b.ipynb", content="<cell new code>\n1\n"), "Done."
    )
    hunks = await project.hunks()
    assert all('"source"' not in hunk.diff for hunk in hunks)
    assert [(hunk.cells.line, hunk.cells.new_line) for hunk in hunks] == [(4, 4), (78, 75), (1, 1)]
    await project.apply()
    cells = cells_of((project.root / "a.ipynb").read_text())
    assert cells[:-1] == [CELLS[0], *CELLS[2:]] and (cells[-1].cell_type, cells[-1].source) == (
        "markdown",
        "End",
    )
    assert [each.source for each in cells_of((project.root / "b.ipynb").read_text())] == ["1"]


async def test_its_metadata_is_edited_and_shown_as_json_but_it_cannot_be_broken(galley, server):
    project = galley({"a.ipynb": NOTEBOOK})
    metadata = ' "metadata": {},\n "nbformat"', ' "metadata": {"run": "me"},\n "nbformat"'
    broken = call("write_file", path="b.ipynb", content='{"cells": [')
    await project.run(edit(('"nbformat": 4,', '"nbformat": 4')), broken, edit(metadata), "Done.")
    assert [each.is_error for each in server.results] == [True, True, False]
    assert '+ "metadata": {"run": "me"}' in (await project.hunks())[0].diff
    await project.run(edit(("draw(3)", "draw(4)")), "Done.")
    # A diff of its cells would hide that hunk.
    assert [hunk.cells for hunk in await project.hunks()] == [None, None]


async def test_hunks_that_alone_would_break_a_notebook_are_refused(galley):
    project = galley({"a.ipynb": '{"cells": [],\n"a":\n1,\n"b": 2\n}\n'})
    await project.run(edit(('"a":', '"a": {"c":'), ('"b": 2', '"b": 2}')), "Done.")
    with pytest.raises(GalleyError, match="no valid notebook"):
        await project.apply([(await project.hunks())[0].id])


async def test_a_pdf_reaches_the_model_when_read_or_attached(galley, server):
    project = galley({"spec.pdf": pdf("Refunds take nine days"), "torn.pdf": pdf("x")[:200]})
    outside = pdf("Prices are whole cents").decode(errors="surrogateescape")
    task = Task("See @spec.pdf", documents=[("terms.pdf", outside)])
    await project.run(call("read_file", path="torn.pdf"), "Done.", task=task)
    assert "[Page 1]\n3|Refunds take nine days" in project.told(0) and "whole cents" in project.told(0)
    assert "damaged PDF" in server.results[0].text


@pytest.mark.parametrize(("kind", "size"), [("png", (9000, 30)), ("jpeg", (30, 2600)), ("png", (1400, 1400))])
async def test_a_large_image_is_scaled_down(galley, server, kind, size):
    Image.frombytes("RGB", size, random.Random(0).randbytes(3 * size[0] * size[1])).save(
        data := io.BytesIO(), kind
    )
    await galley({"a.img": data.getvalue()}).run(call("read_file", path="a.img"), "Done.")
    sent = base64.b64decode(server.results[0].block["content"][1]["source"]["data"])
    assert max(Image.open(io.BytesIO(sent)).size) == min(2000, max(size)) and len(sent) < 3_750_000


@pytest.mark.parametrize(
    ("real", "typed"),
    [
        ("9.15\u202fPM.txt", "9.15 PM.txt"),
        ("cafe\u0301/a.txt", "caf\u00e9/a.txt"),
        ("it’s – here.txt", "it's - here.txt"),
        ("a b.txt", "a\u00a0b.txt"),
    ],
)
async def test_a_name_that_looks_alike_is_found_and_gets_no_twin(galley, real, typed):
    project = galley({real: "one\n"})
    await project.run(call("read_file", path=typed), call("write_file", path=typed, content="two\n"), "Done.")
    assert [(each.path, each.change) for each in (await project.review.proposal()).files] == [(real, "edit")]


async def test_two_names_that_look_alike_are_told_apart(galley, server):
    project = galley({"a\u00a0b": "", "a\u202fb": ""})
    await project.run(call("write_file", path="a b", content="x"), "Done.")
    assert r"'a\xa0b', 'a\u202fb'" in server.results[0].text and not await project.hunks()
