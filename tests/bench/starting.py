"""How soon a terminal is of use, beside Claude Code: a joined task's first request, and the prompt."""

import asyncio
import subprocess
import time

from tests.bench import claude_code
from tests.bench.measuring import Samples, against, as_an_editor, at_rest, galley_run, heading, play, scripted
from tests.bench.trees import tree
from tests.editors.vscode.loopback import only_loopback
from tests.support.editor import FakeEditor
from tests.support.terminal import PseudoTerminal


async def starting(options):
    for name in options.trees:
        root, samples = tree(name), Samples()
        with only_loopback():
            # The first round warms the file cache, and is not counted.
            for into in (Samples(), *[samples] * options.rounds):
                server, started, _ = play(claude_code.command(), root, ["Done."], claude_code.scripted)
                into["claude"].append(1000 * (server.requests[0].arrived - started))
                with scripted(["Warm.", "Done."]) as server:
                    started = as_an_editor(join, root)["started"][0]
                    into["joined"].append(1000 * (server.requests[1].arrived - started))
                    type_at_the_prompt(root, into)
        heading(f"Starting on the {name} tree, against Claude Code's start to its first request")
        against("`galley run --editor` to its first request", samples("joined"), samples("claude"), 0.5)
        against("`galley` until it shows what is typed", samples("prompt"), samples("claude"), 1)


async def join(root):
    editor = await FakeEditor([root], "vscode").start()
    await editor.run()
    await at_rest(editor)
    started = time.monotonic()
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    terminal = await asyncio.create_subprocess_exec(*galley_run("--editor"), cwd=root, **quiet)
    assert await terminal.wait() == 0
    await editor.stop()
    return {"started": [started]}


def type_at_the_prompt(root, samples):
    with samples.timing("prompt"):
        terminal = PseudoTerminal([], root)
        terminal.expect("> ")
        terminal.press("zq")
        terminal.expect("zq")
    terminal.close()
