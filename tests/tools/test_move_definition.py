"""`move_definition`."""

import pytest

from galley.scripted.replies import call

ONE, TWO, THREE = (
    "def one():\n    pass\n",
    "# Why.\n@cached(\n    1\n)\ndef two():\n    return 'é'\n",
    "def three():\n    return 3\n",
)
SOURCE = "\n\n".join([ONE, TWO, THREE])
FORMS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.removesuffix("\n"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    ("name", "moved", "rest"),
    [("one", ONE, [TWO, THREE]), ("two", TWO, [ONE, THREE]), ("three", THREE, [ONE, TWO])],
)
async def test_it_moves_with_its_comments_and_each_file_keeps_its_form(galley, form, name, moved, rest):
    project = galley({"a.py": form(SOURCE), "b.py": form("B = 1\n")})
    await project.run(call("move_definition", path="a.py", name=name, to="b.py"), "Done.")
    assert project.drafted("a.py") == form("\n\n".join(rest))
    assert project.drafted("b.py") == form(f"B = 1\n\n\n{moved}")


async def test_it_makes_the_file_and_lists_the_uses(galley, server):
    project = galley({"a.ts": "export function f() {\n  return 1;\n}\n\nf();\n"})
    await project.run(call("move_definition", path="a.ts", name="f", to="lib/f.ts"), "Done.")
    assert (project.drafted("a.ts"), project.drafted("lib/f.ts")) == (
        "f();\n",
        "export function f() {\n  return 1;\n}\n",
    )
    assert "a.ts:1: f();" in server.results[0].text


@pytest.mark.parametrize(
    ("name", "to", "cause"),
    [
        ("four", "b.py", "no top-level"),
        ("inner", "b.py", "no top-level"),
        ("one", "b.py", "several places"),
        ("two", "a.py", "another"),
        ("two", ".env", "secret"),
    ],
)
async def test_what_cannot_move_changes_nothing(galley, server, name, to, cause):
    project = galley({"a.py": f"{SOURCE}\n\n{ONE}\nif x:\n    def inner(): ...\n"})
    await project.run(call("move_definition", path="a.py", name=name, to=to), "Done.")
    assert cause in server.results[0].text and not await project.hunks()
