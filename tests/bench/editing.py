"""What the editor feels: typing in a huge file, and requests while Galley is busy."""

import asyncio
import os
from unittest import mock

from galley.scripted.replies import call, reply
from tests.bench.measuring import GALLEY, Samples, as_an_editor, at_rest, heading, scripted, within
from tests.bench.trees import task_on, tree
from tests.support.editor import FakeEditor

LINES = 50_000
EDITED = range(100, LINES, 2500)
KEYSTROKES = 2000
REQUEST_MS = 100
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
        within("code actions after a burst of 2,000 keystrokes", samples("after typing"))
        within("the proposal after a keystroke", samples("proposal"), REQUEST_MS)
        for name, what in BUSY.items():
            within(
                f"the slowest of {len(samples[name]):,} requests during {what}",
                max(samples[name]),
                REQUEST_MS,
            )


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
    await at_rest(editor)
    for _ in range(KEYSTROKES):
        press_key()
    await ask_for_actions("after typing")
    await at_rest(editor)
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
