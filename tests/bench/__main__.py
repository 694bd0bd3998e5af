"""`make bench`. The model is scripted and on loopback, so every time is the harness's own."""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

from galley.scripted.isolation import isolate
from tests.bench import claude_code
from tests.bench.clean_checks import clean_checks
from tests.bench.editing import editing
from tests.bench.excerpts import TASKS, excerpts
from tests.bench.long_work import long_work
from tests.bench.paced import paced
from tests.bench.real_projects import PROJECTS, real_project, release
from tests.bench.starting import starting
from tests.bench.steps import steps
from tests.bench.suites import suites
from tests.bench.trees import MAKERS, tree

PARTS = {
    part.__name__: part
    for part in (steps, starting, paced, editing, long_work, clean_checks, suites, excerpts)
}

parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--trees", nargs="+", choices=MAKERS, default=list(MAKERS))
parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS), help="for `suites`")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--seed", default="0", help="picks the files that the task works on")
options = parser.parse_args()

for name in options.trees if {*options.parts} - {"suites", "excerpts"} else ():
    tree(name)
for name in options.projects if "suites" in options.parts else ():
    real_project(name)
for task in TASKS if "excerpts" in options.parts else ():
    release(task["project"])
if {"steps", "starting"} & {*options.parts}:
    claude_code.install()
with tempfile.TemporaryDirectory(prefix="galley-bench-", ignore_cleanup_errors=True) as home:
    isolate(os.environ, Path(home))
    print(
        f"Scripted model; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; medians of {options.rounds} rounds."
    )
    for part in options.parts:
        asyncio.run(PARTS[part](options))
