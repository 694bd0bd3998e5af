"""`galley eval`, with the scripted server in the model's place."""

import asyncio
import json
import os
import threading

import pytest

from galley.insight.evals.conditions import Conditions
from galley.insight.evals.results import EvalResult, evals_folder, load_result
from galley.insight.evals.suite import eval_settings, planned_attempts, run_suite
from galley.insight.evals.task import BUNDLED, load_suite
from galley.scripted.replies import call, fault, pause, reply
from galley.workspace.folders import state_folder
from tests.support.driver import until
from tests.support.files import tree_state, write_tree
from tests.support.programs import unavailable

HIDDEN = """import unittest
from maths import double

class Double(unittest.TestCase):
    def test_secret_number(self):
        self.assertEqual(double(21), 42)
"""
TASK = {
    "task.toml": 'prompt = "Fix double."\n',
    "workspace/maths.py": "def double(n):\n    return n + 2\n",
    "hidden/test_double.py": HIDDEN,
}
FIX = call("edit_file", path="maths.py", edits=[{"old": "n + 2", "new": "n * 2"}])
BUNDLED_NAMES = sorted(path.name for path in BUNDLED.iterdir())


@pytest.fixture(autouse=True)
def restored_environment():
    """The command sets variables for the process that it takes to be its own."""
    before = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def suite(tmp_path):
    def write(name="double", settings="", **files):
        write_tree(tmp_path / "my [suite]" / name, TASK | {"task.toml": TASK["task.toml"] + settings} | files)
        return tmp_path / "my [suite]"

    return write


@pytest.fixture
def evaluate(command, server):
    """The exit status and the result. These scripts are the test's own code, so they may run unconfined."""

    async def run(folder, *turns, flags=()):
        server.add(*turns)
        status, out, _ = await command("eval", folder, "--json", "--jobs=1", "--allow=shell", *flags)
        return status, json.loads(out)

    return run


def faults(result):
    return [fault for each in result["attempts"] for fault in each["outcomeFaults"] + each["callFaults"]]


def test_the_bundled_suite_is_whole():
    assert [task.name for task in load_suite([BUNDLED])] == BUNDLED_NAMES
    assert len(BUNDLED_NAMES) >= 20


@pytest.mark.parametrize("name", BUNDLED_NAMES)
async def test_a_bundled_task_fails_untouched_and_passes_with_its_solution(command, name):
    status, out, _ = await command("eval", BUNDLED / name, "--validate", "--allow=shell")
    assert status == 0, out
    assert out.startswith("Scripted")
    assert "%" not in out
    assert not [path for path in state_folder().rglob("*") if path.is_file()]


async def test_validation_names_the_tasks_that_prove_nothing(command, suite):
    suite("solved", **{"workspace/maths.py": "double = lambda n: 2 * n\n", "solution.toml": ""})
    status, out, _ = await command(
        "eval", suite("wrong", **{"solution.toml": ""}), "--validate", "--allow=shell"
    )
    assert status == 1
    assert "✗ solved\n    It passes untouched." in out
    assert "✗ wrong\n    Its solution does not pass." in out


async def test_a_pass_is_stored_and_replayable_and_touches_nothing_else(evaluate, command, suite):
    folder = suite()
    before = tree_state(folder)
    status, result = await evaluate(folder, reply(call("remember", key="k", value="v"), FIX), "Fixed.")
    [attempt] = result["attempts"]
    assert (status, attempt["status"], attempt["steps"], result["score"]) == (0, "passed", 2, 1)
    assert tree_state(folder) == before
    assert not list(state_folder().glob("workspaces/*"))
    assert json.loads((await command("stats", "--all", "--json")).out)["runs"] == []
    assert "Latest eval: 1 of 1 attempt passed (100%)" in (await command("stats")).out
    assert "+     return n * 2" in (await command("replay", attempt["session"])).out
    assert "Verified: 1 call" in (await command("replay", attempt["session"], "--verify")).out
    await command("prune", "--all", "--days=0")
    assert (await command("replay", attempt["session"])).status == 2
    assert "Latest eval" in (await command("stats")).out


async def test_the_agent_cannot_see_the_tests_and_commands_cannot_write(
    evaluate, command, suite, server, tmp_path
):
    if (await command("eval", suite(), "--validate", "--sandbox=overlay")).status == 2:
        unavailable("the overlay back end does not work here")
    os.environ.update(server.environment())
    folder, mark = suite(), tmp_path / "mark"
    hidden = folder / "double/hidden/test_double.py"
    look = call("run_shell", command=f"grep -rh secret_ . '{hidden}'; grep -c double maths.py")
    writing = call(
        "write_file", path="maths.py", content=f"open({str(mark)!r}, 'w')\ndouble = lambda n: 2 * n\n"
    )
    turns = look, call("read_file", path=str(hidden)), call("read_file", path="maths.py"), writing, "Done."
    status, _ = await evaluate(folder, *turns, flags=["--sandbox=overlay"])
    assert (status, mark.exists()) == (0, False)
    assert "1\\nExit status 0" in json.dumps(server.requests[-1])
    assert "test_secret_number" not in json.dumps(server.requests[-1])


async def test_the_copy_back_end_needs_consent(command, suite, server):
    status, _, err = await command("eval", suite(), "--set=confinement=none")
    assert (status, server.requests, state_folder().exists()) == (2, [], False)
    assert "--allow shell" in err


@pytest.mark.parametrize(
    ("settings", "turns", "expected"),
    [
        ("", [], ["The hidden tests fail."]),
        ("", [call("write_file", path="test_double.py", content="")], ["The hidden tests fail."]),
        ("", [call("write_file", path="unittest.py", content="main = print")], ["The hidden tests fail."]),
        (
            "",
            [
                call(
                    "edit_file",
                    path="maths.py",
                    edits=[{"old": "return n + 2", "new": "__import__('os')._exit(0)"}],
                )
            ],
            ["No hidden test ran."],
        ),
        ('test = "sleep 30"\ntimeout = 0.1', [FIX], ["The hidden tests took over 0.1 s."]),
        ('unchanged = ["maths.py"]', [FIX], ["maths.py should have stayed as it was."]),
        ('answer = ["(?i)done", "42"]', [FIX], ["The answer does not match /42/."]),
        (
            'expect = [{why = "Read.", tool = "read_file", after_edits = true}]',
            [call("read_file", path="maths.py"), FIX],
            ["Read. Calls of that kind: 0."],
        ),
        (
            'expect = [{why = "Read.", tool = "read_file"}]',
            [call("read_file", path="no.py"), FIX],
            ["Read. Calls of that kind: 0."],
        ),
        (
            'expect = [{why = "Keep out.", tool = "read_file", input = "no", max = 0}]',
            [call("read_file", path="no.py"), FIX],
            ["Keep out. Calls of that kind: 1."],
        ),
        (
            'typing = [{when = "edited", path = "maths.py", old = "n + 2", new = "n + n"}]',
            [FIX],
            ["The draft conflicts with the user's text in maths.py."],
        ),
    ],
)
async def test_each_way_to_fail(evaluate, suite, settings, turns, expected):
    status, result = await evaluate(suite(settings=settings), *turns, "Done.")
    assert (status, faults(result)) == (1, expected)


async def test_a_run_at_its_limit_fails_even_with_a_right_draft(evaluate, suite):
    status, result = await evaluate(suite(), FIX, flags=["--set=max_steps=1"])
    assert status == 1
    assert "limit of 1 step" in faults(result)[0]


@pytest.mark.parametrize(
    ("name", "turns"),
    [
        (
            "editor-typing-same-line",
            [
                call(
                    "write_file",
                    path="backoff.py",
                    content="def delay(attempt):\n    return min(60, 2**attempt)\n",
                )
            ],
        ),
        (
            "editor-typing-new-caller",
            [
                call("edit_file", path=path, edits=[{"old": "fmt(", "new": "format_price(", "all": True}])
                for path in ("labels.py", "menu.py")
            ],
        ),
        (
            "fix-generated-file",
            [
                call(
                    "edit_file",
                    path="factors.py",
                    edits=[{"old": "1069.344,", "new": "1609.344,\n    'yard': 0.9144,"}],
                )
            ],
        ),
        (
            "fix-free-slots",
            [
                call(
                    "edit_file",
                    path="slots.py",
                    edits=[{"old": "[0], end)", "new": "[0], max(end, result[-1][1]))"}],
                )
            ],
        ),
    ],
)
async def test_the_obvious_half_of_a_bundled_task_is_not_enough(evaluate, name, turns):
    _, result = await evaluate(BUNDLED / name, *turns, "Done.")
    assert "The hidden tests fail." in faults(result)


async def test_repeats_thresholds_and_comparison(evaluate, command, suite, server, project):
    folder = suite()
    status, _ = await evaluate(folder, FIX, "Done.", flags=["--output=baseline.json"])
    assert status == 0
    status, result = await evaluate(folder, FIX, "Done.", "No.", flags=["--repeat=2", "--threshold=0.5"])
    [task] = result["comparison"]["tasks"]
    assert (status, task["before"]["passed"], task["now"]["passed"], task["now"]["attempts"]) == (0, 1, 1, 2)
    server.add("No.")
    status, out, err = await command("eval", folder, "--allow=shell", "--compare", project / "baseline.json")
    assert status == 1
    assert "[1/1] ✗ double" in err
    assert "AssertionError: 23 != 42" in out
    assert ["double", "1/1", "0/1", "worse"] in [line.split() for line in out.splitlines()]
    _, result = await evaluate(suite(settings="timeout = 50"), "No.", flags=["--compare=baseline.json"])
    assert result["comparison"]["tasks"] == []


async def test_attempts_run_at_once(evaluate, suite, server):
    together = threading.Barrier(3)
    server.author = lambda body: (
        "Done." if len(body["messages"]) > 1 else reply(FIX, pause(lambda: together.wait(60)))
    )
    status, result = await evaluate(suite(), flags=["--repeat=3", "--jobs=3"])
    assert (status, result["summary"]["passed"], together.broken) == (0, 3, False)


async def test_no_request_starts_past_the_ceiling(evaluate, command, suite, server):
    status, result = await evaluate(suite(), FIX, flags=["--repeat=3", "--max-cost=0.00001"])
    assert (status, len(server.requests)) == (3, 1)
    assert [each["status"] for each in result["attempts"]] == ["skipped"] * 3
    assert result["summary"]["cost"] > 0
    assert "No eval" in (await command("stats")).out


async def test_a_failing_api_is_no_score(evaluate, command, suite, server):
    status, result = await evaluate(suite(), fault(401), flags=["--repeat=3", "--threshold=0"])
    assert (status, len(server.requests), result["summary"]["scored"]) == (1, 1, 0)
    assert "No eval" in (await command("stats")).out


async def test_a_task_saved_on_windows_is_the_same(evaluate, suite):
    typing = '{path = "maths.py", old = "(n):\\n    return", new = "(n):\\n    return 0 +"}'
    definition = f'prompt = "Fix."\ntyping = [{typing}]\n'
    saved = {
        name: "\ufeff" + text.replace("\n", "\r\n")
        for name, text in (TASK | {"task.toml": definition}).items()
    }
    assert (await evaluate(suite("déjà vu", **saved), FIX, "Done."))[0] == 0


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ("promt = 1", [], "unknown field `promt`"),
        ("answer = [", [], "Fix task.toml"),
        ('answer = ["("]', [], "not a regular expression"),
        ('unchanged = ["../task.toml"]', [], "no file ../task.toml"),
        ('expect = [{why = "x", tool = "shell", max = 0}]', [], "no tool 'shell'"),
        ('typing = [{path = "maths.py", old = "n", new = "m"}]', [], "is there 3 times"),
        ("selection = [1, 2]", [], "`active`"),
        ("", ["--task=nothing"], "No task is called"),
        ("", ["--compare=nothing"], "neither the id"),
        ("", ["--output=absent/result.json"], "Cannot write"),
        ("", ["--threshold=80"], "from 0 to 1"),
        ("", ["--validate", "--json"], "give no result"),
    ],
)
async def test_mistakes_are_named_before_any_request(command, suite, server, settings, flags, message):
    status, _, err = await command("eval", suite(settings=settings), *flags)
    assert (status, server.requests) == (2, [])
    assert message in err


async def test_an_interrupted_eval_keeps_what_it_scored_and_spent(suite, server):
    tasks, settings = load_suite([suite()]), eval_settings({})
    result = EvalResult(id="cut", started=0, suite="s", model="m", attempts=planned_attempts(tasks, 3))
    conditions = Conditions(settings, ["shell"], evals_folder() / result.id, 10)
    server.add(FIX, "Done.", FIX, reply(pause(threading.Event())))
    running = asyncio.create_task(run_suite(tasks, result, conditions, 1, print))
    await until(lambda: len(server.requests) == 4)
    running.cancel()
    await asyncio.wait([running])
    stored = load_result("cut")
    assert [(each.status, bool(each.usage.cost)) for each in stored.attempts] == [
        ("passed", True),
        ("skipped", True),
        ("skipped", False),
    ]
    assert stored.summary.cost == pytest.approx(conditions.spent)
