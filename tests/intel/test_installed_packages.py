"""A package that the agent installed in the sandbox is no missing import."""

import pytest

from galley.intel import problem_reporter as reporting
from galley.scripted.replies import call
from tests.intel.steps import all_told, answer, edit, info, play, problems, trusted
from tests.support.dependencies import with_npm, with_pip
from tests.support.files import write_tree
from tests.support.programs import require


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(reporting, "END_SECONDS", 60)
    monkeypatch.setattr("galley.intel.navigation.QUERY_SECONDS", 60)


@pytest.mark.parametrize("sandbox", ["overlay", "copy"])
@pytest.mark.parametrize(("name", "program"), [("ty", "ty"), ("pyright", "pyright-langserver")])
async def test_python(galley, confinement, name, program, sandbox):
    require(program)
    project = trusted(galley, {}, language_servers={name: {}}, sandbox=sandbox, allowed=["shell"])
    task = with_pip(project.root)
    await play(project, info("diagnostics", path="answer.py"), task.turns[0])
    assert (await problems(project), "tinydep" in all_told(project)) == ([], False)

    await play(project, edit("answer.py", "import tinydep", "import tinydep2\nimport tinydep"))
    assert await problems(project) == [("answer.py", 1)]


async def test_types_come_from_the_package_and_a_saved_file_is_still_seen(galley, confinement):
    require("typescript-language-server")
    project = trusted(galley, {}, language_servers={"typescript-language-server": {}})
    task = with_npm(project.root)
    settings = '{"compilerOptions": {"strict": true, "lib": ["es5"], "types": []}}'
    use = 'import { answer } from "tinydep"\nimport { own } from "./own"\nconst both: string[] = [answer, own]\n'
    write_tree(project.root, {"tsconfig.json": settings, "own.ts": 'export const own = ""\n', "use.ts": use})
    await play(project, info("diagnostics", path="use.ts"), call("run_shell", command=task.install))
    assert (await answer(project, info("diagnostics", path="use.ts"))).count(
        "'number' is not assignable"
    ) == 1

    (write_tree(project.root, {"saved": "export const own = true\n"}) / "saved").replace(
        project.root / "own.ts"
    )
    project.app.workspace.changed(str(project.root / "own.ts"))
    assert "'boolean' is not assignable" in await answer(project, info("diagnostics", path="use.ts"))
