"""Real language servers, fed the draft through the real application."""

from typing import NamedTuple

import pytest

from galley.intel import problem_reporter as reporting
from galley.intel.problem_reporter import HEADING
from galley.scripted.replies import call, reply
from tests.intel.steps import all_told, answer, edit, info, play, problems, refusal, trusted
from tests.support.driver import until
from tests.support.files import tree_state
from tests.support.programs import require


class Language(NamedTuple):
    extension: str
    files: dict
    caller: str
    """It uses `area` on lines 1 and 2, has another `area` in a comment, and had an error on line 3 all along."""
    signature: tuple
    importer_of_new_file: str


PYTHON = Language(
    "py",
    {"shapes.py": "def area(width: int) -> int:\n    return width\n"},
    'from shapes import area\nprint("😀é", area(1))  # area\nold: int = "text"',
    ("width: int)", "width: int, height: int)"),
    "import fresh.made\nfrom fresh import made\n",
)
TYPESCRIPT = Language(
    "ts",
    {
        "shapes.ts": "export function area(width: number) {\n  return width\n}\n",
        "tsconfig.json": '{"compilerOptions": {"strict": true, "lib": ["es5"], "types": []}}',
    },
    'import { area } from "./shapes"\nconst all = ["😀é", area(1)] // area\nconst old: number = "text"',
    ("width: number)", "width: number, height: number)"),
    'import * as made from "./fresh/made"\n',
)
SERVERS = [
    pytest.param(("ty", "ty", PYTHON), id="ty"),
    pytest.param(("pyright", "pyright-langserver", PYTHON), id="pyright"),
    pytest.param(("typescript-language-server", "typescript-language-server", TYPESCRIPT), id="typescript"),
]


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """What is tested here is what arrives, which must not depend on how busy the machine is."""
    monkeypatch.setattr(reporting, "STEP_SECONDS", 60)
    monkeypatch.setattr(reporting, "END_SECONDS", 60)
    monkeypatch.setattr(reporting, "REFRESH_SECONDS", 0)
    monkeypatch.setattr("galley.intel.navigation.QUERY_SECONDS", 60)


@pytest.fixture(params=SERVERS)
def language(request):
    name, program, language = request.param
    require(program)
    return language, {name: {}}


def python_project(galley, files, server="ty", **options):
    require("ty" if server == "ty" else "pyright-langserver")
    return trusted(galley, files, language_servers={server: {}}, **options)


async def test_a_changed_signature_is_reported_in_its_caller(galley, language):
    language, servers = language
    shapes, use = f"shapes.{language.extension}", f"use.{language.extension}"
    project = trusted(galley, language.files | {use: language.caller}, language_servers=servers)
    before = tree_state(project.root)
    assert f"{use}:3: " in await answer(project, info("diagnostics", path=use))

    await play(project, edit(shapes, *language.signature), call("read_file", path=use))
    heading, error = project.told(3).splitlines()
    assert heading == HEADING
    assert error.startswith(f"{use}:2: ")
    assert all_told(project).count(HEADING) == 1
    assert await problems(project) == [(use, 2)]
    assert f"{use}:2: " in await answer(project, info("diagnostics"))

    # The old error moves down a line, and the server cannot find the new files on the disk.
    first_line = language.caller.partition("\n")[0]
    await play(
        project,
        reply(
            edit(use, "area(1)", "area(1, 2)"),
            call("write_file", path=f"fresh/made.{language.extension}", content=language.files[shapes]),
            edit(use, first_line, language.importer_of_new_file + first_line),
        ),
    )
    assert await problems(project) == []

    await play(project, call("delete_file", path=shapes))
    assert [path for path, _ in await problems(project)] == [use]
    assert tree_state(project.root) == before


async def test_a_rename_across_ten_files_keeps_every_other_byte(galley, language):
    language, servers = language
    text, shapes = language.caller, f"shapes.{language.extension}"
    forms = [
        text,
        text + "\n",
        text.replace("\n", "\r\n"),
        "\ufeff" + text,
        "\ufeff" + text.replace("\n", "\r\n"),
    ]
    callers = {f"use {number} é.{language.extension}": forms[number % 5] for number in range(9)}
    project = trusted(galley, language.files | callers, language_servers=servers)
    before, typed = tree_state(project.root), next(iter(callers))
    callers[typed] = "\n\n" + text
    project.type(typed, callers[typed])

    definition, references, renamed = await play(
        project,
        info("definition", path=typed, name="area", line=4),
        info("references", name="area"),
        call("rename_symbol", path=typed, name="area", to="surface"),
    )
    assert definition.output.startswith(f"{shapes}:1: ")
    assert "Textual" not in references.output
    assert {line.partition(":")[0] for line in references.output.splitlines()} == {shapes, *callers}
    assert "in 10 files" in renamed.output
    assert "still on 9 lines" in renamed.output
    for name, original in callers.items():
        assert project.drafted(name) == original.replace("area", "surface", 2)
    assert project.drafted(shapes) == language.files[shapes].replace("area", "surface")
    assert await problems(project) == []
    assert tree_state(project.root) == before


async def test_types_that_are_lost_with_a_new_file_are_no_errors(galley):
    require("typescript-language-server")
    files = TYPESCRIPT.files | {
        "all.ts": "export const all = [1]\n",
        "use.ts": 'import { all } from "./all"\nall.map((x) => x)\n',
    }
    project = trusted(galley, files, language_servers={"typescript-language-server": {}})
    await play(
        project,
        reply(
            call("move_file", path="all.ts", to="new/all.ts"),
            edit("use.ts", './all"\n', './new/all"\nnowhere\n'),
        ),
    )
    assert await problems(project) == [("use.ts", 2)]


CLASSES = {
    "kinds.py": "import json\n\nclass A:\n    def run(self): ...\n\nclass B:\n    def run(self): ...\n",
    "use.py": "from kinds import A, B\nA().run()\nB().run()\nimport json\njson.dumps(1)\n",
}


async def test_things_of_one_name_are_told_apart(galley):
    project = python_project(galley, CLASSES)
    assert await answer(project, info("references", name="B.run")) == (
        "kinds.py:7: def run(self): ...\nuse.py:3: B().run()\n"
        "[The word is on 2 more lines in 2 files. Untyped code there may use it too: see them with search.]"
    )
    assert "several definitions" in await answer(project, info("references", name="run"))
    assert "in a dependency" in await answer(project, info("definition", path="use.py", name="dumps"))
    for arguments, cause in [
        ({"path": "kinds.py", "name": "run", "to": "go"}, "A.run (line 4), B.run (line 7)"),
        ({"path": "kinds.py", "name": "run", "to": "go", "line": 5}, "The nearest: 4, 7"),
        ({"path": "kinds.py", "name": "A.run", "to": "class"}, "Nothing was renamed"),
        ({"path": "use.py", "name": "dumps", "to": "go"}, "not defined in the workspace"),
    ]:
        assert cause in await refusal(project, call("rename_symbol", **arguments))
    await answer(project, call("rename_symbol", path="use.py", name="run", to="go", line=3))
    assert project.drafted("use.py") == CLASSES["use.py"].replace("B().run", "B().go")


async def test_a_cold_servers_errors_arrive_before_the_run_ends(galley, monkeypatch):
    """The servers are found on PATH here, and ruff's word on the same line is left out."""
    require("ty"), require("ruff")
    monkeypatch.delenv("GALLEY_FIND_SERVERS")
    project = trusted(galley, {"a.py": "x = 1\n"})
    await play(project, edit("a.py", "1", "nowhere"))
    assert "a.py:1: " in all_told(project)
    assert [each.source for each in (await project.review.proposal()).problems] == ["ty"]


async def test_a_copy_of_an_old_error_is_blamed_on_the_new_line(galley):
    project = python_project(galley, {"a.py": "def a(): ...\n\n\ndef b():\n    nowhere\n"})
    await play(project, edit("a.py", "def a(): ...", "def a():\n    nowhere"))
    assert await problems(project) == [("a.py", 2)]


async def test_a_moved_file_keeps_its_old_errors_and_breaks_its_importers(galley):
    project = python_project(galley, {"a.py": "x: int = ''\n", "b.py": "from a import x\n"})
    await play(project, call("move_file", path="a.py", to="c.py"))
    assert await problems(project) == [("b.py", 1)]
    await play(project, edit("b.py", "from a", "from c"))
    assert await problems(project) == []


async def test_a_name_that_is_passed_on_breaks_its_users(galley):
    files = {"shop/__init__.py": "from .shapes import area\n", "use.py": "from shop import area\narea(1)\n"}
    project = python_project(galley, files | {"shop/shapes.py": PYTHON.files["shapes.py"]})
    await play(project, edit("shop/shapes.py", *PYTHON.signature))
    assert await problems(project) == [("use.py", 2)]
    await play(
        project,
        edit("shop/shapes.py", *reversed(PYTHON.signature)),
        edit("shop/__init__.py", " area", " area as a"),
    )
    assert await problems(project) == [("use.py", 1)]


async def test_the_proposal_follows_what_the_user_does_after_the_run(galley):
    files = PYTHON.files | {"use.py": PYTHON.caller, "other.py": "x = 1\n"}
    project = python_project(galley, files)
    await play(project, edit("shapes.py", *PYTHON.signature), edit("other.py", "1", "nowhere"))
    assert await problems(project) == [("other.py", 1), ("use.py", 2)]

    def listed():
        return [each.path for each in project.of(reporting.ProblemsFound)[-1].problems]

    project.type("use.py", PYTHON.caller.replace("area(1)", "area(1, 2)"))
    await until(lambda: listed() == ["other.py"])
    project.review.discard([(await project.hunks())[0].id])
    await until(lambda: listed() == [])


@pytest.mark.parametrize("server_name", ["ty", "pyright"])
async def test_an_unconfined_server_does_not_quote_a_secret(galley, server_name):
    files = {
        "keys.py": 'from typing import Final\nKEY: Final = "hunter2"\n',
        "a.py": "from keys import KEY\n",
        ".gitignore": "keys.py\n",
    }
    project = python_project(galley, files, server_name, sandbox="copy", secret_paths=["keys.py"])
    results = await play(
        project,
        edit("a.py", "KEY\n", "KEY\nnumber: int = KEY\nnowhere\n"),
        info("diagnostics", path="a.py"),
        info("definition", path="a.py", name="KEY"),
    )
    assert "a.py:3: " in results[1].output
    assert "hunter2" not in all_told(project) + str(results)
