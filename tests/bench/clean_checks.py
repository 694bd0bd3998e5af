"""How long a clean check takes to start, once its back end is warm."""

import asyncio
import subprocess

from galley.changes import File
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.types import Command
from galley.settings import Settings
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.bench.measuring import Samples, heading, within
from tests.bench.trees import FOLDER, tree
from tests.support.files import write_tree

# Each round leaves files and removes one, which the next must not see.
LITTER = "test ! -e left && mkdir left && touch left/{1..200} && rm README.rst"


async def clean_checks(options):
    heading("From asking for a clean check to its first output")
    for name, root, backend, most in (
        ("Django", tree("django"), "overlay", 100),
        ("100,000 files of dependencies", _with_dependencies(), "copy", 1000),
    ):
        samples = await _measure(root.resolve(), backend, options.rounds)
        within(f"{name}, `{backend}`: the first", samples["start"].pop(0))
        within(f"{name}, `{backend}`: later ones", samples("start"), most)
        within("a plain shell", samples("plain"))


def _with_dependencies():
    root = FOLDER / "dependencies"
    if not (root / "README.rst").exists():
        for package in range(5000):
            write_tree(
                root, {f"node_modules/p{package}/lib/{each}.js": "exports.x = 1;\n" for each in range(20)}
            )
        write_tree(root, {".gitignore": "node_modules/\n", "README.rst": "An application.\n"})
    return root


async def _measure(root, backend, rounds):
    samples, sandbox = Samples(), Sandbox(Workspace(PathPolicy([root])), Settings(sandbox=backend))
    try:
        for number in range(rounds + 1):
            draft = {str(root / f"draft{each}.py"): File(f"value = {number}\n") for each in range(10)}
            command, started = Command(f"echo; {LITTER}", str(root), 60), asyncio.Event()
            with samples.timing("start"):
                run = asyncio.create_task(
                    sandbox.run_clean([command], draft, lambda _, started=started: started.set())
                )
                run.add_done_callback(lambda _, started=started: started.set())
                await started.wait()
            assert (await run)[0].exit_code == 0, (await run)[0].tail
            with samples.timing("plain"):
                await asyncio.to_thread(
                    subprocess.run, ["bash", "-c", "echo"], capture_output=True, check=True
                )
    finally:
        await sandbox.close()
    return samples
