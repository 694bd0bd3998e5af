"""What the editor feels: typing in a huge file, and requests during a run."""

import time

import psutil

from galley.scripted.replies import call, reply
from tests.bench.measuring import Samples, heading, scripted, within
from tests.bench.trees import task_on, tree
from tests.support.editor import FakeEditor

LINES = 50_000
KEYSTROKES = 2000
CURSOR = {"line": 30_000, "character": 0}


async def editing(options):
    root, samples = tree(options.trees[len(options.trees) // 2]), Samples()
    edits = [{"old": f"value_{number} =", "new": f"renamed_{number} ="} for number in range(100, LINES, 2500)]
    calls, _ = task_on(root, options.seed)
    busy = [*(reply("Next.", each) for each in calls), call("search", pattern="e"), "Done."]
    with scripted([call("edit_file", path="huge.py", edits=edits), "Done.", *busy]):
        editor = await FakeEditor([root], "generic").start()
        document = {"uri": editor.uri("huge.py"), "languageId": "python", "version": 1}
        text = "".join(f"value_{number} = {number}\n" for number in range(LINES))
        editor.notify("textDocument/didOpen", {"textDocument": document | {"text": text}})
        here = {"start": CURSOR, "end": CURSOR}

        def press_key():
            document["version"] += 1
            changes = [{"range": here, "text": "x"}]
            editor.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

        async def ask_for_actions(name):
            with samples.timing(name):
                params = {"textDocument": document, "range": here, "context": {"diagnostics": []}}
                await editor.request("textDocument/codeAction", params)

        await editor.run()
        process = psutil.Process(editor.process.pid)
        await editor.until(lambda: process.cpu_percent(0.5) < 3, 120)
        for _ in range(200):
            await ask_for_actions("actions")
        started = time.monotonic()
        for _ in range(KEYSTROKES):
            press_key()
        await ask_for_actions("after typing")
        keystroke = 1000 * (time.monotonic() - started) / KEYSTROKES
        for _ in range(10):
            press_key()
            with samples.timing("proposal"):
                proposal = await editor.command("galley.proposal")
        assert len(proposal["files"][0]["hunks"]) == len(edits)
        await editor.command("galley.run", "Do the task.")
        while (await editor.command("galley.sessions"))[0]["running"]:
            for _ in range(20):
                await ask_for_actions("busy")
        await editor.stop()
    waits = sorted(samples["busy"])
    heading("The editor's side, through stdio, with a file of 50,000 lines in the draft")
    within("a keystroke", keystroke, 0.5)
    within("code actions", samples("actions"), 2)
    within("the proposal after a keystroke", samples("proposal"), 50)
    within("a request during a run, 99th percentile", waits[len(waits) * 99 // 100], 20)
    within("a request during a run, slowest", waits[-1], 20)
