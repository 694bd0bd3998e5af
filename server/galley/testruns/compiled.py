"""Reading `go test`, `cargo test` and JUnit reports."""

import contextlib
import json
import re
from collections import Counter, defaultdict
from xml.etree import ElementTree

from galley.testruns.results import Results, Status, Test

GO_START = r"^(=== RUN |--- FAIL: |# \S+( \[.*\])?$|(ok  |FAIL|\?   )\t)"
GO_END = r"^(ok  |FAIL)\t\S+[\t ].*(\nFAIL$)?"
CARGO_START = r"^( +Running .* \(.*\)|running \d+ tests?|error(\[E\d+\])?: .*)$"
CARGO_END = r"^(test result: .*|error: could not compile `.*` \((lib )?test\b.*)$"
CARGO_NOISE = (
    r"^warning: .*\n(([ \d]*[|=]| *-->|\.\.\.|note: |help: | {8}).*\n)*\n?|^ +(Compiling|Finished) .*\n?"
)

_GO_STATUSES: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_CARGO_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def without_go_json(text: str) -> str:
    """`go test -json` wraps each line of the usual output in an object. This unwraps them, package by package."""
    printed: defaultdict[str, list[str]] = defaultdict(list)

    def take(line: re.Match[str]) -> str:
        with contextlib.suppress(ValueError, RecursionError):
            record = json.loads(line[0])
            printed[str(record.get("Package", ""))].append(str(record.get("Output", "")))
        return ""

    rest = re.sub(r'^\{"(?:Time|ImportPath|Action)":.*\n', take, text, flags=re.M)
    return rest + "".join(line for package in sorted(printed) for line in printed[package])


def go_output(text: str) -> Results | None:
    """None without -v, since the tests that pass are then neither named nor counted."""
    if "=== RUN " not in text and re.search(r"^(ok  \t|--- FAIL)", text, re.M):
        return None
    tests, start = [], 0
    for end in re.finditer(r"^(ok  |FAIL)\t(\S+)[\t ](.*)", text, re.M):
        package, section, start = end[2], text[start : end.start()], end.end()
        found = _go_tests(package, section)
        if end[1] == "FAIL" and all(test.status != "failed" for test in found):
            errors = re.search(
                rf"^# {re.escape(package)}(?:_test)?(?: .*)?\n((?:\S+\.go:.*\n|\t.*\n)+)", text, re.M
            )
            reason = errors[1] if errors else section[-2000:] + end[3]
            place = re.match(r"(?:\./)?(.*/)?\w+\.go:", reason)
            found.append(
                Test(package, "failed", "", (place and (place[1] or "").rstrip("/")) or "", reason.strip())
            )
        tests += found
    return Results.of(tests)


def _go_tests(package: str, section: str) -> list[Test]:
    logs: defaultdict[str, str] = defaultdict(str)
    for name, lines in re.findall(
        r"^=== (?:RUN|CONT|NAME) +(\S+)\n((?:(?!=== | *--- ).*\n)*)", section, re.M
    ):
        logs[name] += lines
    outcomes = {
        name: _GO_STATUSES[word] for word, name in re.findall(r"--- (PASS|FAIL|SKIP): (\S+) \(", section)
    }
    panic = section[section.find("\npanic: ") :] if "\npanic: " in section else ""
    # A test that only holds subtests is left out, unless it failed by itself.
    parents = {name.rpartition("/")[0] for name in outcomes}
    explained = {name.rpartition("/")[0] for name, status in outcomes.items() if status == "failed"}
    tests = []
    for name, status in outcomes.items():
        if name not in parents or (status == "failed" and name not in explained):
            log = (logs[name] + panic) if status == "failed" else ""
            message = "\n".join(
                line.strip() for line in log.partition("\ngoroutine ")[0].strip().splitlines()
            )
            tests.append(Test(f"{package}.{name}", status, name.partition("/")[0], "", message, panic))
    return tests


def cargo_output(text: str) -> Results:
    if "test result: " not in text:
        errors = re.findall(r"^error(?:\[E\d+\])?: (?!could not compile).*\n(?: *--> .*)?", text, re.M)
        message = "\n".join(" ".join(error.split()) for error in errors)
        return Results.of([Test("the tests do not compile", "failed", message=message)])
    tests: list[Test] = []
    counts: Counter[Status] = Counter()
    pieces = re.split(r"^ +(?:Running .*[/\\](\S+)-[0-9a-f]+(?:\.exe)?\)|Doc-tests \S+)$", text, flags=re.M)
    for binary, section in zip([None, *pieces[1::2]], pieces[::2], strict=True):
        traces = dict(re.findall(r"^---- (.+) stdout ----\n((?s:.*?))(?=^---- |^failures:$)", section, re.M))
        listed = re.findall(
            r"^test (.+?)(?: - (?:should panic|compile(?: fail)?))? \.\.\. (ok|FAILED|ignored)", section, re.M
        )
        for name, word in (dict.fromkeys(traces, "FAILED") | dict(listed)).items():
            trace = traces.get(name, "")
            message = re.split(r"^(?:stack backtrace:|note: run with)", trace, flags=re.M)[0]
            message = re.sub(r"(?m)^thread '.*' .*panicked at .*:\n", "", message).strip()
            # A doc test's name has its line, which any edit above it changes.
            name = re.sub(r" \(line \d+\)$", "", name)
            full_name = f"{binary}::{name}" if binary else name
            tests.append(Test(full_name, _CARGO_STATUSES[word], name.rpartition("::")[2], "", message, trace))
    for numbers in re.findall(r"^test result: \S+ (\d+) passed; (\d+) failed; (\d+) ignored", text, re.M):
        counts.update(dict(zip(_CARGO_STATUSES.values(), map(int, numbers), strict=True)))
    return Results.of(tests, None if len(tests) >= counts.total() else counts)


def junit_report(data: bytes) -> Results | None:
    """None if the file is some other XML. Entities are refused, since they can expand without bound."""
    if b"<testsuite" not in data or b"<!ENTITY" in data:
        return None
    tests = []
    for case in ElementTree.fromstring(data).iter("testcase"):
        name = ".".join(filter(None, [case.get("classname"), case.get("name")]))
        title = re.split(r"[(\[]", case.get("name", ""))[0] or name
        fault = next((each for each in case if each.tag in ("failure", "error")), None)
        if fault is None:
            tests.append(Test(name, "passed" if case.find("skipped") is None else "skipped", title))
        else:
            trace = fault.text or ""
            tests.append(Test(name, "failed", title, "", fault.get("message") or trace.strip()[:500], trace))
    return Results.of(tests)
