"""Finding a command's test results in its reports and its output, whichever runners it used."""

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from galley.testruns import compiled, javascript, python
from galley.testruns.results import Results

MAX_LINE_CHARACTERS = 2000
"""Longer lines are cut before they are matched, so that no pattern takes quadratic time on one."""


class _Runner(NamedTuple):
    name: str
    start: str
    """A pattern for the first line that it prints."""
    end: str
    """A pattern for its closing summary."""
    read: Callable[[str], Results | None]
    noise: str = ""
    """A pattern for what it prints before its first test that is of no use."""


_RUNNERS = (
    _Runner("pytest", python.PYTEST_START, python.PYTEST_END, python.pytest_output),
    _Runner("unittest", python.UNITTEST_START, python.UNITTEST_END, python.unittest_output),
    _Runner("jest", javascript.JEST_START, javascript.JEST_END, javascript.jest_output),
    _Runner("vitest", javascript.VITEST_START, javascript.VITEST_END, javascript.vitest_output),
    _Runner("node", javascript.NODE_START, javascript.NODE_END, javascript.node_output),
    _Runner("go", compiled.GO_START, compiled.GO_END, compiled.go_output),
    _Runner("cargo", compiled.CARGO_START, compiled.CARGO_END, compiled.cargo_output, compiled.CARGO_NOISE),
)


class Reading(NamedTuple):
    results: Results | None
    """None if no test was found."""
    rest: str
    """The output that was not a test runner's."""


def read(output: str, reports: Mapping[str, bytes], root: str) -> Reading:
    """A runner's report is preferred to its output. JUnit files count only if nothing else was found.

    `root` is the workspace's, which is taken off the paths in the output.
    """
    found = _reported(reports)
    text = compiled.without_go_json(output).replace(f"file://{root}/", "").replace(f"{root}/", "")
    text = "\n".join(line[:MAX_LINE_CHARACTERS] for line in text.split("\n"))
    for runner in _RUNNERS:
        if ends := list(re.finditer(runner.end, text, re.M)):
            first = re.compile(runner.start, re.M).search(text, 0, ends[0].end())
            end = ends[-1].end()
            results = found.get(runner.name) or runner.read(text[first.start() if first else 0 : end] + "\n")
            if results and results.counts.total():
                # Without its first line, as after `| tail`, there is no telling what else is the runner's.
                found[runner.name], text = results, text[: (first or ends[0]).start()] + text[end:]
                text = re.sub(runner.noise, "", text, flags=re.M)
    if not found:
        for name, data in reports.items():
            with contextlib.suppress(SyntaxError, ValueError, LookupError):
                if name.endswith(".xml") and (results := compiled.junit_report(data)):
                    found[name] = results
    total = sum(found.values(), Results())
    return Reading(total, text.strip("\n")) if total.counts.total() else Reading(None, output)


def _reported(reports: Mapping[str, bytes]) -> dict[str, Results]:
    """What the hooks wrote, by runner. The project's code could have written anything there."""
    found: dict[str, Results] = {}
    for name, data in sorted(reports.items()):
        runner = name.rpartition(".")[2]
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if runner == "pytest":
                results = python.pytest_report(data)
            elif runner in ("jest", "vitest"):
                results = javascript.jest_report(data, reports[f"{name}.folder"].decode())
            else:
                continue
            found[runner] = found.get(runner, Results()) + results
    return found
