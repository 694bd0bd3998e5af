"""Judging an attempt: its outcome by tests that it never saw, and its calls by the task's expectations."""

import json
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from galley.draft.view import View
from galley.events import ToolStarted
from galley.insight.evals.person import Person
from galley.insight.evals.task import EvalTask, Expectation
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.types import Command
from galley.settings import Settings
from galley.telemetry.trace import Span
from galley.tools.builtin import tools_for

OUTPUT_CHARACTERS = 3000
# unittest is imported before the project is on the path, so that no file of the draft can stand in for it.
_RUNNER = "import os, sys, unittest; sys.path.insert(0, os.getcwd()); unittest.main(None)"
_TESTS_RAN = r"(?m)^Ran [1-9]\d* tests? in .*\s+OK\b"


async def judge_outcome(
    task: EvalTask, view: View, person: Person, words: str, sandbox: Sandbox
) -> tuple[list[str], str]:
    """What is wrong with the draft and the closing words, and the output of the tests if they failed."""
    definition, display = task.definition, view.workspace.policy.display
    faults = [
        f"The draft conflicts with the user's text in {display(entry.path)}."
        for entry in view.entries()
        if any(hunk.conflict for hunk in entry.rebased.hunks)
    ]
    for name in definition.unchanged:
        if not (file := view.read(person.path_of(name))) or file.text != person.texts[name]:
            faults.append(f"{name} should have stayed as it was.")
    faults += [f"The answer does not match /{each}/." for each in definition.answer if not _has(words, each)]
    if not (definition.test or task.test_files):
        return faults, ""
    # The tests reach the sandbox as part of a snapshot, so they are never in the workspace on disk.
    snapshot = view.overlay() | {person.path_of(name): file for name, file in task.hidden.items()}
    line = definition.test or shlex.join([Path(sys.executable).as_posix(), "-IBc", _RUNNER, *task.test_files])
    command = Command(line, view.workspace.policy.roots[0], definition.timeout, tail_chars=OUTPUT_CHARACTERS)
    result = await sandbox.run(command, snapshot, lambda _: None)
    if result.exit_code is None:
        return [*faults, f"The hidden tests took over {definition.timeout:g} s."], result.tail
    if result.exit_code or not (definition.test or re.search(_TESTS_RAN, result.tail)):
        return [*faults, "The hidden tests fail." if result.exit_code else "No hidden test ran."], result.tail
    return faults, ""


def judge_calls(expectations: Sequence[Expectation], spans: Sequence[Span]) -> Iterator[str]:
    editing = {name for name, tool in tools_for(Settings()).items() if tool.edits}
    edits = [index for index, span in enumerate(spans) if span.name in editing and not span.failed]
    for expectation in expectations:
        counted = spans[edits[-1] + 1 :] if edits and expectation.after_edits else spans
        found = sum(_fits(expectation, span) for span in counted)
        if not expectation.allows(found):
            yield f"{expectation.why} Calls of that kind: {found}."


def _fits(expectation: Expectation, span: Span) -> bool:
    """Whether a call counts for the expectation. A failed call counts only against a `max`: it was still tried."""
    if span.failed and expectation.max is None:
        return False
    return (
        span.name in expectation.tools
        and isinstance(span.opening, ToolStarted)
        and _has(json.dumps(span.opening.input, ensure_ascii=False), expectation.input)
    )


def _has(text: str, pattern: str) -> bool:
    return re.search(pattern, text) is not None
