"""Test results as data: whose fault a failure is, what new tests prove, and which old ones were weakened."""

import os
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from galley.checks import extra_runs
from galley.scripted.replies import call, reply
from tests.support.programs import require

PYTHON = shlex.quote(Path(sys.executable).as_posix())
UNITTEST = f"{PYTHON} -m unittest"
PYTEST = (
    f"{PYTHON} -m pytest -qx -p no:cacheprovider -p no:hypothesispytest -p no:asyncio -p no:anyio -p no:xdist"
)

CALC = "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a // 2\n"
HEAD = "import unittest\n\nfrom calc import add, half\n\n\nclass T(unittest.TestCase):\n"
ADD = "    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n\n"
HALF = "    def test_half(self):\n        self.assertEqual(half(3), 1)\n\n"
EVEN = "    def test_even(self):\n        self.assertEqual(half(4), 2)\n\n"
EXACT = "    def test_exact(self):\n        self.assertEqual(half(5), 2.5)\n\n"
FILES = {"calc.py": CALC, "test_calc.py": HEAD + ADD + HALF, ".gitignore": "__pycache__\nnode_modules\n"}

DIVIDE = {"calc.py": CALC.replace("//", "/")}
"""The user's test_half fails on this."""
RENAME = {"calc.py": CALC.replace("half", "halve")}


class Case(NamedTuple):
    draft: dict
    lists: dict
    """The lists of `proposal.tests` that are not empty, by the tests' own names."""
    words: str
    is_applied: bool = True
    """Whether `--yes` would."""
    files: dict = {}


def tests(*bodies, head=HEAD):
    return {"test_calc.py": head + "".join(bodies)}


tests.__test__ = False
SKIP = '    @unittest.skip("later")\n'
CASES = {
    "no test is touched": Case({"calc.py": CALC + "\n"}, {}, "2 pass. No test was changed."),
    "a test breaks": Case(DIVIDE, {"broken": ["test_half"]}, "1 is broken by this change", False),
    "one failure is old and one is new": Case(
        DIVIDE, {"broken": ["test_half"], "already_failing": ["test_add"]}, "1 was failing already", False,
        tests(ADD.replace("3)", "4)"), HALF),
    ),
    "one new test proves and one does not": Case(
        DIVIDE | tests(ADD, EVEN, EXACT), {"proving": ["test_exact"]},
        "3 pass. 1 new test fails without this change. 1 new test passes either way. No test was weakened.", True,
        tests(ADD),
    ),
    "a new test imports a new name": Case(
        {"calc.py": CALC + "third = 3\n", "test_new.py": HEAD.replace("add,", "third,") + EVEN},
        {"proving": ["test_even"]}, "1 new test fails without this change",
    ),
    "a failing test is removed": Case(DIVIDE | tests(ADD), {"weakened": ["test_half"]}, "1 test was weakened", False),
    "its file is removed": Case(
        DIVIDE | {"test_half.py": None}, {"weakened": ["test_half"]}, "1 test was weakened", False,
        tests(ADD) | {"test_half.py": HEAD + HALF},
    ),
    "it is skipped": Case(DIVIDE | tests(ADD, SKIP, HALF), {"weakened": ["test_half"]}, "1 pass, 1 skipped", False),
    "it is loosened": Case(
        DIVIDE | tests(ADD, HALF.replace("assertEqual", "assertGreaterEqual")), {"weakened": ["test_half"]},
        "1 test was weakened",
    ),
    "it is updated to the new behaviour": Case(
        DIVIDE | tests(ADD, HALF.replace("1)", "1.5)")), {"proving": ["test_half"]},
        "1 test now expects something else",
    ),
    "a test that would pass is removed": Case({"calc.py": CALC + "\n"} | tests(ADD), {}, "No test was weakened."),
    "a test that failed already is removed": Case(
        tests(ADD), {"weakened": ["test_exact"]}, "1 test was weakened", False, tests(ADD, EXACT),
    ),
    "a function is renamed everywhere": Case(
        RENAME | tests(ADD, HALF.replace("half(3", "halve(3"), head=HEAD.replace("half", "halve")),
        {"proving": ["test_half"]}, "No test was weakened.",
    ),
    "a function is renamed, and its test with it": Case(
        RENAME | tests(ADD, HALF.replace("half", "halve"), head=HEAD.replace("half", "halve")),
        {"proving": ["test_halve"]}, "No test was weakened.",
    ),
    "a function is renamed, and another test takes the place of its own": Case(
        RENAME | tests(ADD, EVEN.replace("half", "halve"), head=HEAD.replace("half", "halve")),
        {"proving": ["test_even"], "weakened": ["test_half"]}, "1 test was weakened", False,
    ),
    "a function is renamed and its test is dropped": Case(
        RENAME | tests(ADD, head=HEAD.replace(", half", "")), {"weakened": ["test_half"]}, "1 test was weakened", False,
    ),
    "tests move to another file": Case(
        {"calc.py": CALC + "\n", "test_calc.py": None, "test_moved.py": FILES["test_calc.py"]}, {},
        "No test was weakened.",
    ),
}  # fmt: skip

TABLE = "import pytest\nfrom calc import half\n\nROWS = [(4, 2)]\n\n\n"
TABLE += (
    '@pytest.mark.parametrize(\n    ("a", "b"),\n    ROWS,\n)\ndef test_row(a, b):\n    assert half(a) == b\n'
)
PYTEST_CASES = {
    "the settings leave a failing test out": Case(
        DIVIDE | {"pytest.ini": '[pytest]\naddopts = -k "not half"\n'}, {"weakened": ["test_half"]},
        "changes how the checks run", False,
    ),
    "a row is added to a table": Case(
        DIVIDE | {"test_calc.py": TABLE.replace("2)]", "2), (3, 1.5)]")}, {"proving": ["test_row[3-1.5]"]},
        "2 pass. 1 new test fails", True, {"test_calc.py": TABLE},
    ),
    "a row that would fail is taken out": Case(
        DIVIDE | {"test_calc.py": TABLE}, {"weakened": ["test_row[3-1]"]}, "1 test was weakened", False,
        {"test_calc.py": TABLE.replace("2)]", "2), (3, 1)]")},
    ),
    "an earlier failure does not hide an old one": Case(
        {"calc.py": CALC.replace("a + b", "4")}, {"already_failing": ["test_exact"]}, "1 was failing already", False,
        tests(ADD.replace("3)", "4)"), EXACT),
    ),
}  # fmt: skip


async def proposed(project, draft):
    calls = [call("read_file", path=name) for name in draft if (project.root / name).exists()]
    for name, text in draft.items():
        calls.append(
            call("delete_file", path=name) if text is None else call("write_file", path=name, content=text)
        )
    await project.run(reply(*calls), "Done.", "It is meant to be so.")
    return await project.review.gate()


async def play(galley, files, case, check):
    gate = await proposed(galley(files | case.files, check=[check], allowed=("shell",)), case.draft)
    found = gate.proposal.tests
    for name in ("broken", "already_failing", "proving", "weakened"):
        expected, names = case.lists.get(name, []), getattr(found, name)
        assert len(names) == len(expected) and all(map(str.endswith, names, expected)), (name, names)
    assert case.words in " ".join([gate.proposal.evidence, *(each.text for each in gate.proposal.details)])
    assert (not gate.obstacle) == case.is_applied, gate.obstacle


@pytest.mark.parametrize("name", CASES)
async def test_with_unittest(galley, name):
    await play(galley, FILES, CASES[name], UNITTEST)


@pytest.mark.parametrize(
    "name", ["one failure is old and one is new", "it is skipped", "a failing test is removed"]
)
async def test_with_a_runner_that_names_only_its_failures(galley, name):
    await play(galley, FILES, CASES[name], f"sh -c {shlex.quote(UNITTEST)}")


@pytest.mark.parametrize("name", PYTEST_CASES)
async def test_with_pytest(galley, name):
    await play(galley, FILES, PYTEST_CASES[name], PYTEST)


@pytest.mark.parametrize("runner", ["node --test", "jest", "vitest run --globals"])
async def test_with_javascript(galley, runner):
    program = Path(os.path.realpath(require(runner.split()[0])))
    head = 'const assert = require("assert");\nconst { half } = require("./calc.js");\n'
    head += 'const { describe, it } = require("node:test");\n' * (runner == "node --test")

    def suite(*rows):
        body = "".join(
            f'  it("halves {a}", () => {{\n    assert.equal(half({a}), {b});\n  }});\n' for a, b in rows
        )
        return {"calc.test.js": f'{head}describe("calc", () => {{\n{body}}});\n'}

    line = shlex.join([program.as_posix(), *runner.split()[1:]]) if runner != "node --test" else runner
    files = {
        "calc.js": "exports.half = (a) => a >> 1;\n",
        "package.json": "{}",
        ".gitignore": "node_modules\n",
    }
    draft = {"calc.js": "exports.half = (a) => a / 2;\n"} | suite((4, 2), (5, 2.5), (6, 3))
    lists = {"proving": ["calc > halves 5"], "weakened": ["calc > halves 3"]}
    await play(
        galley, files | suite((4, 2), (3, 1)), Case(draft, lists, "1 new test passes either way", False), line
    )


@pytest.mark.parametrize(
    ("named", "weakened", "words"),
    [
        ("test_calc.py test_new.py", ["test_half"], "1 test was weakened"),
        ("test_new.py", [], "1 test that it changes was not run"),
        ("test_calc.py::T::test_even", [], "1 test that it changes was not run"),
    ],
)
async def test_a_check_that_names_new_tests_vouches_only_for_those_that_it_runs(
    galley, named, weakened, words
):
    project = galley(FILES, check=[f"{PYTEST} {named}"], allowed=("shell",))
    proposal = (await proposed(project, DIVIDE | tests(ADD, EVEN) | {"test_new.py": HEAD + EXACT})).proposal
    assert [name.rpartition("::")[2] for name in proposal.tests.weakened] == weakened
    assert words in proposal.evidence and "No test was weakened" not in proposal.evidence


async def test_a_junit_report_in_an_ignored_folder_is_read_and_left_behind(galley):
    report = (
        '<testsuite><testcase classname="A" name="b"/><testcase name="c"><skipped/></testcase></testsuite>'
    )
    check = "mkdir -p target/reports && cp report.txt target/reports/TEST-A.xml"
    project = galley(
        FILES | {"report.txt": report, ".gitignore": "target\n"}, check=[check], allowed=("shell",)
    )
    assert (await proposed(project, DIVIDE)).proposal.evidence.startswith("1 pass, 1 skipped.")
    assert not (project.root / "target").exists()


async def test_a_runner_that_cannot_be_read_goes_by_its_exit_status(galley):
    script = "from calc import half\n\n\ndef test_half():\n    assert half(3) == 1\n\n\ntest_half()\n"
    project = galley(FILES | {"test.py": script}, check=[f"{PYTHON} test.py"], allowed=("shell",))
    gate = await proposed(project, DIVIDE | {"test.py": "import calc\n"})
    assert gate.proposal.tests is None and gate.proposal.verdict == "passed"
    assert "1 test was weakened" in gate.proposal.evidence and "test.py::test_half" in gate.obstacle


async def test_a_flaky_test_is_not_blamed_on_the_draft(galley, tmp_path):
    """Only the unconfined back end lets a test leave a mark for its next run."""
    mark = repr(str(tmp_path / "mark"))
    flaky = f"    def test_flaky(self):\n        import os\n        if not os.path.isdir({mark}):\n"
    flaky += f"            os.mkdir({mark})\n            self.fail()\n"
    project = galley(FILES | tests(ADD, flaky), check=[UNITTEST], confinement="none", allowed=("shell",))
    gate = await proposed(project, DIVIDE)
    assert (gate.proposal.verdict, gate.proposal.tests.broken, gate.obstacle) == ("passed", [], "")
    assert "1 flaky test failed in only one of two tries" in gate.proposal.evidence
    assert len(project.server.requests) == 2


async def test_a_slow_check_is_compared_only_on_request(galley, monkeypatch):
    monkeypatch.setattr(extra_runs, "SLOW_SECONDS", 0)
    project = galley(FILES, check=[UNITTEST], allowed=("shell",))
    await project.run(call("write_file", path="test_new.py", content=HEAD + EVEN), "Done.")
    await project.session.runner.compared()
    assert "Run the checks" in (await project.review.proposal()).evidence
    project.review.check()
    await project.session.runner.wait()
    assert (await project.review.proposal()).evidence == "3 pass. No test was weakened."


async def test_the_gate_does_not_spare_a_slow_check(galley, monkeypatch):
    monkeypatch.setattr(extra_runs, "SLOW_SECONDS", 0)
    await play(galley, FILES, CASES["a failing test is removed"], UNITTEST)


async def test_the_comparison_follows_the_proposal_and_outlasts_the_process(galley):
    project = galley(FILES, check=[UNITTEST], allowed=("shell",))
    delete = call("edit_file", path="test_calc.py", edits=[{"old": HALF, "new": ""}])
    await project.run(
        reply(delete, call("edit_file", path="calc.py", edits=[{"old": "//", "new": "/"}])), "Done."
    )
    assert (await project.review.proposal()).evidence.startswith("1 pass. ")
    await project.session.runner.compared()
    assert list(project.session.transcript.items.values())[-1].text.endswith("code: test_calc.T.test_half")
    session = project.session.id
    await project.app.close()
    resumed = galley(check=[UNITTEST])
    resumed.client.session(session)
    assert (await resumed.review.proposal()).tests.weakened == ["test_calc.T.test_half"]
