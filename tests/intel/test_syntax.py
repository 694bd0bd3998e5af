"""An edit's result names the syntax errors that it introduced, and no others."""

import pytest

from galley.intel.parsing import INLINE_CHARACTERS
from galley.intel.syntax import faults, introduced
from galley.scripted.replies import call, reply
from tests.intel.samples import SAMPLES
from tests.intel.steps import answer, edit, play


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_each_language_has_its_errors_found_once(name, ending):
    text, _, breaking = SAMPLES[name]
    good, bad = text.replace("\n", ending), text.replace(*breaking).replace("\n", ending)
    assert faults(name, good) == []
    assert introduced(name, good, bad)
    assert introduced(name, bad, ending * 2 + bad) == []
    assert introduced(name, bad, good) == []


BROKEN = "def a(:\n    pass\n" + "\n" * 5 + "x = 1\n" + "\n" * 5


@pytest.mark.parametrize(
    ("name", "before", "after", "lines"),
    [
        ("a.py", "def f():\n    return 1\n", "def f():\n    pass\nreturn 1\n", [3]),
        ("a.py", "f(a, b)\n", "f(a=1, b)\n", [1]),
        ("a.py", "", "x = '\\d'\n", []),
        ("a.py", "", "type A = int\ndef f[T](a: T): ...\nx = f'{d['k']}'\n", []),
        ("a.py", "", "def f[T](a: T: ...\n", [1]),
        ("a.py", BROKEN, BROKEN.replace("x = 1", "x = 2"), []),
        ("a.py", BROKEN, BROKEN.replace("x = 1", "x = = 1"), [8]),
        ("a.py", BROKEN + "  y\n", BROKEN.replace("(:", "():") + "  y = (\n", [14]),
        ("a.py", BROKEN + "  y\n", BROKEN.replace("(:", "():") + "  y\n", []),
        ("a.json", '{\n"a": 1\n}', '{\n"a": 1\n"b": 2\n}', [3]),
        ("a.json", '{"a": "//"}', '{"a": "//",}', [1]),
        ("a.json", '{// Why.\n"a": 1}', '{// Why.\n"a": 2,}', []),
        ("a.json", "", "[" * 100_000, []),
        ("x/tsconfig.json", "{}", '{/* Why.\n*/ "a": [1,],}', []),
        ("x/tsconfig.json", "{}", '{/* Why.\n*/ "a" 1}', [2]),
        ("x/tsconfig.json", "{}", '"\\' * 100_000 + "//", [1]),
        ("a.toml", "a = 1\n", "a = 1\na = 2\n", [2]),
        ("a.toml", "a = 1\n", "a = 1\nb = [\n", [2]),
        ("a.toml", "a = \nb = 1\n", "c = 1\n\n\na = \nb = 2\n", []),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_an_edit_is_blamed_for(name, before, after, lines):
    assert [each.line + 1 for each in introduced(name, before, after)] == lines


async def test_the_error_is_in_the_result_of_the_edit_or_write(galley):
    project = galley({"a.py": "\ufeffx = 1\r\ny = 2\r\n", "old.py": b"# caf\xe9\nx = 1\n"})
    broken, later, latin, created, plain = await play(
        project,
        reply(
            edit("a.py", "y = 2", "y = (2"),
            edit("a.py", "x = 1", "x = 3"),
            edit("old.py", "1", "2"),
            call("write_file", path="b.json", content="{,}"),
            call("write_file", path="b.txt", content="{,}"),
        ),
    )
    assert broken.output.endswith("syntax error at line 2: '(' was never closed\n2|y = (2")
    assert not broken.is_error
    assert "syntax error at line 1" in created.output
    assert "syntax" not in later.output + latin.output + plain.output


async def test_a_long_file_is_checked_too(galley):
    project = galley({"a.js": "let a = 1;\n" * (INLINE_CHARACTERS // 10) + "last();\n"})
    assert "syntax error" in await answer(project, edit("a.js", "last();", "last(;"))
