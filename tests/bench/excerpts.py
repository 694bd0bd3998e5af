"""How often the code that goes along with a task has all the lines that the task needs.

`excerpts.jsonl` has model-written tasks on real releases, each with the model-labelled lines that it needs.
"""

import json
import statistics
import time
from pathlib import Path

from galley.agent.briefing import MAX_CHARACTERS
from galley.draft.draft import Draft
from galley.draft.view import View
from galley.intel.parsing import Parser
from galley.intel.snapshot import Snapshot
from galley.retrieval.excerpts import Excerpts
from galley.retrieval.retriever import Retriever
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.bench.real_projects import release

TASKS = [*map(json.loads, Path(__file__).with_suffix(".jsonl").read_text(encoding="utf-8").splitlines())]
ENOUGH = 0.7
"""The share of a range's lines that must be shown, since a label's ends are loose."""


async def look_up(task):
    """Whether all of the needed ranges were shown, whether any was, the size, and the time."""
    root, parser = release(task["project"]).resolve(), Parser()
    snapshot = Snapshot.of(View(Workspace(PathPolicy([str(root)])), Draft()), parser)
    found, started = Excerpts(snapshot, MAX_CHARACTERS, lambda _: ()), time.perf_counter()
    await Retriever(snapshot, found, task["task"]).run(may_guess=True)
    seconds, shown = time.perf_counter() - started, []
    await parser.close()
    for name, first, last in task["needs"]:
        path = str(root / name)
        lines = [at for at in range(first - 1, last) if found.line(path, at).strip()] or [first - 1]
        shown.append(statistics.mean(found.has(path, at) for at in lines) >= ENOUGH)
    return all(shown), any(shown), len(found.text()) / 1000, 1000 * seconds


async def excerpts(options):
    results = [(task, await look_up(task)) for task in TASKS]
    groups = {
        "name a symbol": lambda task: task["named"],
        "name none": lambda task: not task["named"],
        "on Django": lambda task: task["project"].startswith("django"),
        "all": lambda task: True,
    }
    print(
        "\n### Excerpts\n\n| tasks | all lines shown | some | kB | median ms |\n| --- | --- | --- | --- | --- |"
    )
    for name, belongs in groups.items():
        whole, some, sizes, times = zip(*(row for task, row in results if belongs(task)), strict=True)
        print(
            f"| {len(whole)} {name} | {sum(whole)} | {sum(some)} "
            f"| {statistics.mean(sizes):.1f} | {statistics.median(times):.0f} |"
        )
