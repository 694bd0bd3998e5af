"""Reading pytest and unittest."""

import json
import re
from collections import Counter

from galley.testruns.results import Results, Status, Test

PYTEST_START = r"^(=+ (test session starts|ERRORS|FAILURES) =+|[.FEsxXu,]+ +\[ *\d+%\])$"
PYTEST_END = r"^=* ?((?:\d+ [a-z ]+, )*\d+ [a-z ]+) in \d+\.\d+s\b.*$"
UNITTEST_START = r"^(={70}|-{70}|[\w.]+ \([\w.]+\)( \.\.\. .*)?)$"
UNITTEST_END = r"^Ran (\d+) tests? in \S+\n\n(?:OK|FAILED|NO TESTS RAN)(.*)$"

_PYTEST_COUNTS: dict[str, Status] = {
    "passed": "passed",
    "xpassed": "passed",
    "failed": "failed",
    "error": "failed",
    "errors": "failed",
    "skipped": "skipped",
    "xfailed": "skipped",
}
_PYTEST_SUMMARY = (
    r"^(?:FAILED|ERROR|SUBFAIL\w*\S*(?: \S+=\S+)*) (.+?\.\w+(?:::[^\s\[]+)?(?:\[.*?\])?)(?: - (.*))?$"
)
_PYTEST_SECTION = r"^_+ (?:ERROR (?:collecting|at \w+ of) )?([^_\s].*?|_\S.*?) _+$"


def pytest_report(data: bytes) -> Results:
    """What Galley's plugin wrote."""
    report = json.loads(data)
    return Results.of(
        _pytest_test(
            each["name"],
            each["status"],
            each["text"].replace(report["folder"] + "/", ""),
            each["printed"],
            is_test=each["isTest"],
        )
        for each in report["tests"]
    )


def pytest_output(text: str) -> Results:
    counts: Counter[Status] = Counter()
    for summary in re.findall(PYTEST_END, text, re.M):
        for number, word in re.findall(r"(\d+) ([a-z]+)", summary):
            if word in _PYTEST_COUNTS:
                counts[_PYTEST_COUNTS[word]] += int(number)
    parts = re.split(_PYTEST_SECTION, text, flags=re.M)
    sections = {
        heading: re.split(r"^=+ ", body, maxsplit=1, flags=re.M)[0]
        for heading, body in zip(parts[1::2], parts[2::2], strict=True)
    }
    # With an option such as -rs, the closing summary names no failures.
    named = re.findall(_PYTEST_SUMMARY, text, re.M) or [(heading, "") for heading in sections]
    tests = []
    for name, reason in named:
        heading = name.partition("::")[2].replace("::", ".") or name
        body = sections.get(heading) or next(
            (body for each, body in sections.items() if each.startswith(f"{heading} ")), f"E {reason}"
        )
        failure, *captured = re.split(r"^-+ Captured (\w+).*\n", body, flags=re.M)
        printed = captured[1] if captured[:1] == ["stdout"] else ""
        tests.append(_pytest_test(name, "failed", failure, printed, is_test=not name.endswith(".py")))
    return Results.of(tests, counts)


def _pytest_test(name: str, status: Status, text: str, printed: str, *, is_test: bool) -> Test:
    file, _, inner = name.partition("::")
    title = re.split(r"::|\.", (inner or name).partition("[")[0])[-1] if is_test else ""
    # The last block of `E` lines is the exception that ended the test. Earlier ones only led to it.
    blocks = re.findall(r"(?:^E(?: .*)?\n?)+", text, re.M)
    lines = [line[1:].strip() for line in blocks[-1].splitlines()] if blocks else text.splitlines()[-3:]
    source = [f"> {line.strip()}" for line in re.findall(r"^>(.*)", text, re.M)[:1]]
    prints = [f"printed: {line}" for line in printed.strip().splitlines()[-3:]]
    message = "\n".join(filter(None, [*lines[:8], *source, *prints]))
    return Test(name, status, title, file if inner or not is_test else "", message, text)


def unittest_output(text: str) -> Results:
    """With -v it names every test, and otherwise only the failures."""
    body = r"\n(?:.*\n)?-{70}\n((?s:.*?))(?=^={70}$|^-{70}\nRan )"
    failures = {}
    for title, place, trace in re.findall(r"^(?:FAIL|ERROR): (\S+) \(([\w.]+)\).*" + body, text, re.M):
        test = _unittest_test(title, place, "failed", trace)
        failures[test.name] = test
    named = {}
    listing = re.sub(r"^={70}$(?s:.*?)^Ran ", "", text, flags=re.M)
    pieces = re.split(r"^([\w.]+) \(([\w.]+)\)(?= \.\.\. |$)", listing, flags=re.M)
    for title, place, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        is_skipped = re.search(r"(\.\.\. |^)(skipped ['\"]|expected failure$)", after, re.M)
        test = _unittest_test(title, place, "skipped" if is_skipped else "passed", "")
        named[test.name] = test
    summaries = re.findall(UNITTEST_END, text, re.M)
    total = sum(int(ran) for ran, _ in summaries)
    if len(named) >= total:
        return Results.of((named | failures).values())
    skipped = sum(
        int(n) for _, words in summaries for n in re.findall(r"(?:skipped|expected failures)=(\d+)", words)
    )
    passed = max(0, total - skipped - len(failures))
    return Results.of(
        failures.values(), Counter({"passed": passed, "failed": len(failures), "skipped": skipped})
    )


def _unittest_test(title: str, place: str, status: Status, trace: str) -> Test:
    last_frame = re.split(r'^  File ".*\n(?:    .*\n)*', trace, flags=re.M)[-1].strip()
    if place.startswith("unittest.loader._FailedTest"):
        return Test(title, status, "", title.replace(".", "/") + ".py", last_frame, trace)
    # Before Python 3.11 the place ends with the class.
    name = place if place.endswith(f".{title}") else f"{place}.{title}"
    return Test(name, status, title, "", last_frame, trace)
