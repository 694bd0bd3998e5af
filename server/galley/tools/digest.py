"""What the model is shown of a command's output. Whatever is left out can be paged with `read_file`."""

import asyncio
import re
from collections.abc import Collection

from galley.sandbox.types import Command, Result, listed
from galley.store.outputs import Outputs
from galley.testruns.read import Reading, read
from galley.testruns.summary import shortened, summary_of
from galley.workspace.workspace import Workspace

SHORT_CHARACTERS = 600
"""Output up to this size is shown as it is."""
BESIDE_TESTS_CHARACTERS = 2000

_OLD = "fails without your draft too"
_RUNS_TESTS = re.compile(r"test|jest|tox|nox|make|just|check|verify|spec|gradle|mvn|\bt\b")
# With these, the output itself is what the model is after.
_WANTS_OUTPUT = re.compile(
    r"^cat |pytest.* -[xqv]*s[xqv]*\b| (--capture|--nocapture|--show-output|--cov|--durations|--log-cli|-bench)"
)


def runs_tests(line: str) -> bool:
    """Whether the command may run tests. One that does not may still print a log of some."""
    return bool(_RUNS_TESTS.search(line))


async def read_tests(result: Result, workspace: Workspace) -> Reading:
    output, root = result.full_output or result.tail, workspace.policy.roots[0]
    return await asyncio.to_thread(read, output, result.reports, root)


async def digest(
    command: Command, result: Result, reading: Reading, old: Collection[str], outputs: Outputs
) -> str:
    """`old` names the failures that are not the draft's doing."""
    whole, results = result.full_output or result.tail, reading.results
    # The failures must explain the exit status: with none, the cause may be anywhere in the output.
    is_explained = results and (any(test.message for test in results.failures) or result.check_status == 0)
    is_wanted = runs_tests(command.line) and not _WANTS_OUTPUT.search(command.line)
    if results and is_explained and is_wanted and len(whole) > SHORT_CHARACTERS:
        rest = await asyncio.to_thread(shortened, reading.rest, BESIDE_TESTS_CHARACTERS)
        text, note = f"{rest}\n{summary_of(results, dict.fromkeys(old, _OLD))}".strip(), ""
    else:
        text = await asyncio.to_thread(shortened, whole, command.tail_chars)
        note = f"\n[Each of these {_OLD}: {listed(sorted(old), 10)}]" if old else ""
    if text != whole:
        text = f"[Shortened. read_file pages through {await asyncio.to_thread(outputs.keep, whole)}.]\n{text}"
    return text.rstrip("\n") + note
