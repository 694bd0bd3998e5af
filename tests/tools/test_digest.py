"""What the model is shown of a command: digested tests, shortened output, and the diff of what it changed."""

import shlex
import sys
from pathlib import Path

from galley.events import ToolFinished
from galley.scripted.replies import call, reply

UNITTEST = f"{shlex.quote(Path(sys.executable).as_posix())} -m unittest"
TESTS = "import unittest, calc\n\nclass T(unittest.TestCase):\n    def test_old(self): self.fail('old')\n"
TESTS += "".join(f"    def test_{number}(self): calc.load('1')\n" for number in range(40))
FILES = {"calc.py": "import json\ndef load(text):\n    return json.loads(text)\n", "test_calc.py": TESTS}


def shell(command):
    return call("run_shell", command=command)


async def results(galley, files, *calls):
    project = galley(files | {".gitignore": "__pycache__\n"}, allowed=("shell",))
    await project.run(reply(*calls), "Done.")
    return [each.output for each in project.of(ToolFinished)]


async def test_failures_come_once_with_the_projects_frames_and_their_age(galley):
    breaking = call("edit_file", path="calc.py", edits=[{"old": "loads(text)", "new": "loads('{')"}])
    page = call("read_file", path="output:1", limit=400)
    _, digest, paged = await results(galley, FILES, breaking, shell(f"echo linted; {UNITTEST}"), page)
    assert len(digest) < 1000 < len(paged) and "decoder.py" in paged and "decoder.py" not in digest
    for part in ("linted", "Tests: 41 failed.", "and 37 more\n", ", calc.py:3\n", "Exit status 1."):
        assert digest.count(part) == 1, part
    assert "test_old (fails without your draft too)" in digest and digest.count("without your draft") == 1


async def test_a_log_of_tests_is_not_digested_when_it_is_what_was_asked_for(galley):
    log = "".join(f"FAILED t.py::test_{number} - why\n" for number in range(90)) + "90 failed in 1.00s\n"
    assert await results(galley, {"test.log": log}, shell("cat test.log")) == [f"{log}Exit status 0."]


async def test_an_edit_by_a_command_is_shown_once_and_within_a_budget(galley):
    files = {f"f{number:02}.py": f"a = {number}\nold()\n" for number in range(30)} | {
        "big.txt": "old 1\nx\n" * 5
    }
    line = "for f in f*.py; do sed s/old/new/ $f > new && mv new $f; done; seq 9000 > big.txt"
    (shown,) = await results(galley, files, shell(line))
    assert (
        "f00.py:2\n-old()\n+new()\nf01.py:2 the same as f00.py:2\n" in shown and "f29.py:2 the same" in shown
    )
    assert "+[8,994 more lines]" in shown and len(shown) < 2500
