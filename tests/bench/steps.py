"""A twenty-step task with an instant model, through the terminal and through LSP, beside Claude Code."""

import json
import re
import statistics
import time
from pathlib import Path

import psutil

from galley.scripted.replies import pause, reply
from tests.bench import claude_code
from tests.bench.measuring import (
    Samples,
    against,
    as_an_editor,
    at_rest,
    galley_run,
    heading,
    play,
    scripted,
    within,
)
from tests.bench.trees import restore, task_on, tree
from tests.editors.vscode.loopback import only_loopback
from tests.support.editor import FakeEditor

FRONTS = ("terminal", "LSP")
GUARD_RAILS = {"read_file": 0.5, "edit_file": 0.5, "search": 1, "run_shell": 2}
"""The most that a step may take, as a multiple of Claude Code's."""
SESSIONS = 20


async def steps(options):
    for name in options.trees:
        with only_loopback():
            samples = measure(tree(name), options)
        heading(f"The twenty-step task on the {name} tree, against Claude Code")
        report(samples)


def measure(root, options):
    samples = Samples()
    # The first round warms the file cache, and is not counted.
    for round_number in range(options.rounds + 1):
        into = samples if round_number else Samples()
        calls, paths = task_on(root, f"{options.seed} {round_number}")
        through_claude_code(root, calls, into)
        restore(root, paths)
        turns = [*(reply("Next.", call) for call in calls), "Done."]
        for label, flags in (("terminal", ()), ("copy", ("--sandbox", "copy", "--allow", "shell"))):
            server, started, _ = play(galley_run(*flags), root, turns)
            into.add_steps(label, calls, server)
            add_requests(into, label, server.requests, started)
        through_lsp(root, calls, turns, into)
    with scripted([*turns, *[turns[-2], "Done."] * SESSIONS]):
        samples.update(as_an_editor(many_sessions, root))
    return samples


def through_claude_code(root, calls, samples):
    def weigh():
        (process,) = (each for each in psutil.Process().children() if "-p" in each.cmdline())
        samples["claude memory"].append(peak_memory(process))

    turns = [
        *(reply("Next.", claude_code.translated(call, root)) for call in calls),
        reply(pause(weigh), "Done."),
    ]
    server, started, _ = play(claude_code.command(), root, turns, claude_code.scripted)
    samples.add_steps("claude", calls, server)
    add_requests(samples, "claude", server.requests, started)


def add_requests(samples, label, requests, started):
    fixed = json.dumps(
        [requests[0]["system"], requests[0]["tools"]], separators=(",", ":"), ensure_ascii=False
    )
    samples[f"{label} start"].append(1000 * (requests[0].arrived - started))
    samples[f"{label} prompt"].append(len(fixed.encode()) / 1000)
    samples[f"{label} sent"].append(sum(each.size for each in requests) / 1000)


def through_lsp(root, calls, turns, samples):
    with scripted(["Warm.", *turns]) as server:
        asked = as_an_editor(ask_twice, root)["asked"][0]
    samples["LSP start"].append(1000 * (server.requests[1].arrived - asked))
    samples.add_steps("LSP", calls, server)


async def run_in_a_new_session(editor):
    editor.events.clear()
    await editor.command("galley.run", task="Do the task.", new=True)
    await editor.event("run_finished")


async def ask_twice(root):
    editor = await FakeEditor([root], "vscode").start()
    await run_in_a_new_session(editor)
    await at_rest(editor)
    asked = time.monotonic()
    await run_in_a_new_session(editor)
    await editor.stop()
    return {"asked": [asked]}


async def many_sessions(root):
    editor = await FakeEditor([root], "vscode").start()
    for _ in range(1 + SESSIONS):
        await run_in_a_new_session(editor)
    memory = peak_memory(await at_rest(editor))
    await editor.stop()
    return {"memory": [memory]}


def peak_memory(process):
    """In MB, with the children that it has now. A kernel may page out an idle process, so the peak counts."""
    family = [process, *process.children(recursive=True)]
    if not psutil.LINUX:
        return sum(each.memory_info().rss for each in family) / 1e6
    peaks = (re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{each.pid}/status").read_text()) for each in family)
    return sum(1024 * int(peak[1]) for peak in peaks if peak) / 1e6


def report(samples):
    within("system prompt and tools", samples("terminal prompt"), 5, "kB")
    for front in FRONTS:
        for tool, most in GUARD_RAILS.items():
            against(f"`{tool}`, {front}", samples(f"{front} {tool}"), samples(f"claude {tool}"), most)
    against("`run_shell` under `copy`", samples("copy run_shell"), samples("claude run_shell"), 2)
    against(f"peak memory after {SESSIONS} sessions", samples("memory"), samples("claude memory"), 1, "MB")
    first = [statistics.median(samples[f"{each} run_shell"][::4]) for each in ("terminal", "claude")]
    against("a session's first command", *first)
    against("all twenty steps, terminal", samples("terminal task"), samples("claude task"))
    against("bytes sent for them", samples("terminal sent"), samples("claude sent"), unit="kB")
    against("an editor's command to its first request", samples("LSP start"), samples("claude start"))
    against("a cold `galley run` to its first request", samples("terminal start"), samples("claude start"))
