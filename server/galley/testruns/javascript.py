"""Reading Jest, Vitest and node:test."""

import json
import posixpath
import re
import textwrap
from collections import Counter

from galley.testruns.results import Results, Status, Test

JEST_START = r"^(PASS|FAIL) \S"
JEST_END = r"^Tests: +(.*\d+ total)$(\n(Snapshots|Time|Ran all|Test results).*)*"
VITEST_START = r"^ RUN +v\d"
VITEST_END = r"^ +Tests +(\d+ \w+.*\(\d+\)|no tests)$(\n +(Start at|Duration).*|\n+JSON report written.*)*"
NODE_START = r"^(TAP version 13|[▶✔✖﹣] .*)$"
NODE_END = r"^[#ℹ] duration_ms [\d.]+$(\n\n✖ failing tests:\n(\n|test at .*\n|✖ .*\n|  .*\n?)*)?"

_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}
_SCRIPT = r".*\.[cm]?[jt]sx?"


def jest_report(data: bytes, folder: str) -> Results:
    """The JSON report of Jest, which Vitest writes too. `folder` is where the runner ran."""
    tests, folder = [], folder.replace("\\", "/")
    for suite in json.loads(data)["testResults"]:
        file = posixpath.relpath(suite["name"].replace("\\", "/"), folder)
        for each in suite["assertionResults"]:
            text = "\n".join(each.get("failureMessages") or ()).replace(f"{folder}/", "")
            titles = [*filter(None, each["ancestorTitles"]), each["title"]]
            tests.append(_test(file, titles, _STATUSES.get(each["status"], "skipped"), text))
        if suite["status"] == "failed" and all(
            each["status"] != "failed" for each in suite["assertionResults"]
        ):
            tests.append(_test(file, [], "failed", suite["message"].replace(f"{folder}/", "")))
    return Results.of(tests)


def jest_output(text: str) -> Results:
    tests, file = [], ""
    for match in re.finditer(rf"^FAIL (?:\S+ )??({_SCRIPT})|^  ● (.+)\n((?:\n|    .*\n)*)", text, re.M):
        if match[1]:
            file = match[1]
        elif match[2] != "Console":
            titles = [] if match[2] == "Test suite failed to run" else match[2].split(" › ")
            tests.append(_test(file, titles, "failed", match[3]))
    return _with_counts(tests, JEST_END, text)


def vitest_output(text: str) -> Results:
    tests = []
    # Tests with the same error are listed together, above one copy of it.
    for names, error in re.findall(r"((?:^ FAIL .*\n)+)((?s:.*?))(?=^⎯|^ FAIL )", text, re.M):
        for name in re.findall(r"^ FAIL +(?:\|.*?\| +)?(.*?)(?: \[ .* \])?$", names, re.M):
            file, *titles = name.split(" > ")
            tests.append(_test(file, titles, "failed", error))
    return _with_counts(tests, VITEST_END, text)


def _with_counts(failures: list[Test], summary: str, text: str) -> Results:
    results = Results.of(failures, Counter())
    for match in re.finditer(summary, text, re.M):
        for number, word in re.findall(r"(\d+) (passed|failed|skipped|todo)", match[1]):
            results.counts[_STATUSES.get(word, "skipped")] += int(number)
    results.counts["failed"] += sum(test.is_load_failure for test in results.failures)
    return results


def node_output(text: str) -> Results:
    """node:test prints TAP, or from Node 23 its "spec" form. Both name every test, indented under its suite."""
    is_tap = "TAP version 13" in text
    if is_tap:
        opening = r"# Subtest: (?P<suite>.*)"
        closing = r"(?P<mark>not ok|ok) \d+ - (?P<title>.*?)(?P<skip> # (?:SKIP|TODO).*)?$"
        detail = r"\n +---\n(?s:.*?)^ +\.\.\.$"
    else:
        opening = r"▶ (?P<suite>.*?)(?<!ms\))$"
        closing = r"(?P<mark>[✔✖﹣⚠▶]) (?P<title>.*?) \([\d.]+ms\)(?P<skip> # .*)?$"
        detail = r"(?:\n(?P=indent)  (?![ ]*[✔✖﹣⚠▶] ).*|\n(?=\n))*"
    listing, _, recap = text.partition("\n✖ failing tests:\n")
    errors = dict(re.findall(r"^✖ (.*?) \([\d.]+ms\)\n((?:  .*\n?|\n)*)", recap, re.M))
    tests: list[Test] = []
    suites: list[tuple[int, str, int]] = []  # Each with its indentation, and how many tests came before it.
    end = 0
    for match in re.finditer(rf"^(?P<indent> *)(?:{opening}|{closing}(?P<detail>{detail})?)", listing, re.M):
        depth = len(match["indent"])
        if match["suite"] is not None:
            suites.append((depth, match["suite"], len(tests)))
            continue
        inner = tests[suites.pop()[2] :] if suites and suites[-1][0] >= depth else []
        title, failure = match["title"].replace("\\#", "#"), match["detail"] or errors.get(match["title"], "")
        status: Status = (
            "skipped" if match["skip"] else "failed" if match["mark"] in ("not ok", "✖") else "passed"
        )
        if not suites and re.fullmatch(r"\S*" + _SCRIPT, title) and not inner:
            # A whole file is listed only if it has no tests, or crashed. Its error was printed just before.
            crash = re.sub(r"(?m)^# ?", "", listing[end : match.start()])
            reason = re.search(r"^\w*Error\b(?s:.*)", crash, re.M)
            tests += [_test(title, [], status, reason[0] if reason else crash)] * (status == "failed")
        elif not (inner or "type: 'suite'" in failure) or (
            status == "failed" and all(each.status != "failed" for each in inner)
        ):
            titles = [*(name.replace("\\#", "#") for _, name, _ in suites), title]
            tests.append(_test("", titles, status, _tap_error(failure) if is_tap else failure))
        end = match.end()
    return Results.of(tests)


def _tap_error(detail: str) -> str:
    """The error and the stack from a test's YAML block, in the form that JavaScript prints them."""
    fields = dict(re.findall(r"^(\w+): (?:\|-\n)?(.*(?:\n(?: .*|$))*)", textwrap.dedent(detail), re.M))
    stack = "".join(f"\n    at {line.strip()}" for line in fields.get("stack", "").splitlines())
    return textwrap.dedent(fields.get("error", "")).strip("'\n") + stack


def _test(file: str, titles: list[str], status: Status, text: str) -> Test:
    # The message ends where the excerpt of the source or the stack begins.
    message = re.split(r"^ *(?:at |❯ |(?:> *)?\d+ ?\|)", text, maxsplit=1, flags=re.M)[0]
    lines = [
        line.strip() for line in message.splitlines() if line.strip() and "Test suite failed to" not in line
    ]
    name = " > ".join(filter(None, [file, *titles]))
    return Test(name, status, (titles[-1] or name) if titles else "", file, "\n".join(lines), text)
