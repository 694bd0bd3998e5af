"""Real projects' own test suites, in a plain shell and as a check on a draft, on both back ends."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter

from galley.scripted.replies import call
from tests.bench.measuring import galley_run, scripted
from tests.bench.real_projects import PROJECTS, real_project

BACK_ENDS = ("overlay", "copy")
_COUNTS = (
    r"(?P<count>\d+) (?P<kind>passed|failed|skipped|xfailed|error)s?\b(?=.* in [\d.]+s)",
    r"(?m)^# (?P<kind>pass|fail) +(?P<count>\d+)$",
    r"(?m)^ *(?P<count>\d+) --- (?P<kind>PASS|FAIL|SKIP)$",
)
_KINDS = {"pass": "passed", "fail": "failed", "erro": "failed", "skip": "skipped", "xfai": "skipped"}


def counts_in(output):
    """The summary of pytest, of tape, or of the pipeline after `go test`."""
    counts = Counter()
    for found in (each for pattern in _COUNTS for each in re.finditer(pattern, output)):
        counts[_KINDS[found["kind"].lower()[:4]]] += int(found["count"])
    return counts


def in_words(counts):
    return ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped") if counts[kind])


def in_a_shell(root, check):
    """As a developer would, with the project's environment active. Galley has to find that by itself."""
    line = f'[ -d .venv ] && . .venv/bin/activate; PATH="$PWD/node_modules/.bin:$PATH"; {check}'
    done = subprocess.run(
        ["bash", "-c", line], cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return counts_in(done.stdout)


def on_a_draft(root, check, back_end):
    """The counts, and what Galley said of its own part in a failure."""
    turns = [call("write_file", path="NOTES.txt", content="A draft.\n"), *["Done."] * 4]
    with scripted(turns):
        argv = galley_run("--json", "--sandbox", back_end, "--allow", "shell", "--check", check)
        done = subprocess.run(argv, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    events = [*map(json.loads, done.stdout.splitlines())]
    results = [each for each in events if each["type"] == "check_finished"]
    assert results, done.stderr
    tests = results[0]["tests"]
    counts = (
        Counter({kind: tests[kind] for kind in _KINDS.values()}) if tests else counts_in(results[0]["output"])
    )
    return counts, results[0]["obstacle"]


async def suites(options):
    os.environ.pop("VIRTUAL_ENV", None)
    print(f"\n### Real suites\n\n| | plain shell | {' | '.join(BACK_ENDS)} |\n| --- | --- | --- | --- |")
    unexplained = []
    for name in options.projects:
        root, project = real_project(name), PROJECTS[name]
        if project.kind == "Go" and not shutil.which("go"):
            print(f"| {name} (Go) | left out: `go` is not installed | | |")
            continue
        expected, cells = in_a_shell(root, project.check), []
        assert expected, f"{name} ran no test"
        for back_end in BACK_ENDS:
            counts, cause = on_a_draft(root, project.check, back_end)
            cells.append(
                "equal" if counts == expected else f"{in_words(counts)}; {cause or 'NO CAUSE NAMED'}"
            )
            unexplained += [name] if counts != expected and not cause else []
        print(f"| {name} ({project.kind}) | {in_words(expected)} | {' | '.join(cells)} |", flush=True)
    assert not unexplained, f"The counts differ, and Galley names no cause: {unexplained}"
