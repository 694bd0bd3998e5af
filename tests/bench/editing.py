"""What the editor feels: typing in a huge file, and requests while Galley is busy."""

import asyncio
import os
import time
from pathlib import Path
from unittest import mock

from galley.scripted.replies import call, reply
from tests.bench.measuring import GALLEY, Samples, as_an_editor, at_rest, heading, scripted, within
from tests.bench.trees import task_on, tree
from tests.support.editor import FakeEditor

LINES = 50_000
EDITED = range(100, LINES, 2500)
KEYSTROKES = 2000
PACED_KEYSTROKES = 40
CURSOR = {"line": 30_000, "character": 0}
HERE = {"start": CURSOR, "end": CURSOR}
BUSY = {
    "run": "the twenty-step task and a search that matches everywhere",
    "edit": f"{len(EDITED)} edits to that file",
    "diff": "its proposal",
}


async def editing(options):
    root = tree(options.trees[len(options.trees) // 2])
    edits = [{"old": f"value_{number} =", "new": f"renamed_{number} ="} for number in EDITED]
    calls, _ = task_on(root, options.seed)
    turns = [
        "Warm.",
        call("edit_file", path="huge.py", edits=edits),
        "Done.",
        *(reply("Next.", each) for each in calls),
        call("search", pattern="e"),
        "Done.",
    ]
    for servers in ("no language server", "ty and ruff"):
        with scripted(turns), mock.patch.dict(os.environ):
            if servers == "ty and ruff":
                del os.environ["GALLEY_FIND_SERVERS"]
                os.environ["PATH"] += os.pathsep + os.path.dirname(GALLEY)
            samples = Samples(as_an_editor(type_and_ask, root))
        heading(f"The editor's side, through stdio, with a file of 50,000 lines in the draft and {servers}")
        within("a keystroke in a burst", samples("keystroke"), 0.5)
        within("processor time for one every 120 ms, with waking up", samples("paced"), 0.5)
        within("code actions", samples("actions"), 2)
        within("the proposal after a keystroke", samples("proposal"), 50)
        for name, what in BUSY.items():
            waits = sorted(samples[name])
            within(f"a request during {what}: 99th percentile", waits[len(waits) * 99 // 100], 20)
            within(f"the same: slowest of {len(waits):,}", waits[-1], 20)


def processor_time(process):
    """In milliseconds. psutil's own figure comes in ticks of ten."""
    exact = [
        int(each.read_text().split()[0]) for each in Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    ]
    return sum(exact) / 1e6 if exact else 1000 * sum(process.cpu_times()[:2])


async def type_and_ask(root):
    editor, samples = await FakeEditor([root], "generic").start(), Samples()
    document = {"uri": editor.uri("huge.py"), "languageId": "python", "version": 1}
    text = "".join(f"value_{number} = {number}\n" for number in range(LINES))
    editor.notify("textDocument/didOpen", {"textDocument": document | {"text": text}})

    def press_key():
        document["version"] += 1
        changes = [{"range": HERE, "text": "x"}]
        editor.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    async def ask_for_actions(name):
        with samples.timing(name):
            params = {"textDocument": document, "range": HERE, "context": {"diagnostics": []}}
            await editor.request("textDocument/codeAction", params)

    async def ask_during(name, work):
        """Often enough to meet every hold of more than two milliseconds."""
        task = asyncio.ensure_future(work)
        while not task.done():
            await ask_for_actions(name)
            await asyncio.sleep(0.002)
        return task.result()

    async def run():
        await editor.command("galley.run", "Do the task.")
        while (await editor.command("galley.sessions"))[0]["running"]:
            await asyncio.sleep(0.05)

    await run()
    await at_rest(editor)
    await ask_during("edit", run())
    process = await at_rest(editor)
    for _ in range(200):
        await ask_for_actions("actions")
    started = time.monotonic()
    for _ in range(KEYSTROKES):
        press_key()
    await ask_for_actions("after typing")
    samples["keystroke"].append(1000 * (time.monotonic() - started) / KEYSTROKES)
    await at_rest(editor)
    spent = processor_time(process)
    for _ in range(PACED_KEYSTROKES):
        press_key()
        await asyncio.sleep(0.12)
    samples["paced"].append((processor_time(process) - spent) / PACED_KEYSTROKES)
    for _ in range(10):
        press_key()
        with samples.timing("proposal"):
            await editor.command("galley.proposal")
        press_key()
        proposal = await ask_during("diff", editor.command("galley.proposal"))
    assert len(proposal["files"][0]["hunks"]) == len(EDITED)
    await ask_during("run", run())
    await editor.stop()
    return samples
