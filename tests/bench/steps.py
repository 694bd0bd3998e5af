"""A twenty-step task with an instant model, through the terminal and through LSP, beside the bare loop."""

import json
import re
import statistics
import subprocess
import time
from pathlib import Path

import psutil

from galley.scripted.replies import reply
from galley.workspace.listing import ripgrep
from tests.bench.measuring import (
    GALLEY,
    Samples,
    against,
    as_an_editor,
    at_rest,
    bare_loop,
    galley_run,
    heading,
    play,
    scripted,
    within,
)
from tests.bench.trees import restore, task_on, tree
from tests.support.editor import FakeEditor

FRONTS = ("terminal", "LSP")
IDLE_SECONDS = 3
QUICK_COMMANDS = ("--help", "sessions", "stats", "memory", "setup neovim")


async def steps(options):
    measured = {name: measure(tree(name), options) for name in options.trees}
    for name, samples in measured.items():
        heading(f"The twenty-step task on the {name} tree")
        report(samples)
    if {"django", "large"} <= measured.keys():
        heading("100,000 files against Django")
        for what in ("start", "read_file", "edit_file", "run_shell"):
            for front in FRONTS:
                key = f"{front} {what}"
                against(f"{what}, {front}", measured["large"](key), measured["django"](key), 1.5)


def measure(root, options):
    samples = Samples()
    # The first round warms the file cache, and is not counted.
    for round_number in range(options.rounds + 1):
        into = samples if round_number else Samples()
        calls, paths = task_on(root, f"{options.seed} {round_number}")
        turns = [*(reply("Next.", call) for call in calls), "Done."]
        for label, command in (
            ("bare", bare_loop()),
            ("terminal", galley_run()),
            ("copy", galley_run("--sandbox", "copy", "--allow", "shell")),
        )[: 3 if round_number == 1 else 2]:
            server, started, _ = play(command, root, turns)
            restore(root, paths)
            into.add_steps(label, calls, server)
            into[f"{label} start"].append(1000 * (server.requests[0].arrived - started))
            if label == "terminal":
                add_request_sizes(into, server.requests)
        through_lsp(root, calls, turns, into)
        for call in calls:
            if call.name == "search":
                with into.timing("ripgrep"):
                    subprocess.run(
                        [ripgrep(), "-n", call.input["pattern"], "."], cwd=root, capture_output=True
                    )
        for command in QUICK_COMMANDS:
            with into.timing(f"galley {command}"):
                subprocess.run([GALLEY, *command.split()], cwd=root, capture_output=True, check=True)
    return samples


def add_request_sizes(samples, requests):
    fixed = json.dumps(
        [requests[0]["system"], requests[0]["tools"]], separators=(",", ":"), ensure_ascii=False
    )
    samples["prompt"].append(len(fixed.encode()) / 1000)
    cached = sum(request.usage["cache_read_input_tokens"] for request in requests)
    sizes = [sum(count for kind, count in each.usage.items() if "input_tokens" in kind) for each in requests]
    samples["cached"].append(100 * cached / sum(sizes))
    samples["cacheable"].append(100 * sum(sizes[:-1]) / sum(sizes))


def through_lsp(root, calls, turns, samples):
    with scripted(["Warm.", *turns]) as server:
        measured = as_an_editor(ask_twice, root)
    samples["LSP start"].append(1000 * (server.requests[1].arrived - measured.pop("asked")[0]))
    samples.add_steps("LSP", calls, server)
    for name, values in measured.items():
        samples[name] += values


async def ask_twice(root):
    editor, samples = FakeEditor([root], "vscode"), Samples()
    with samples.timing("initialize"):
        await editor.start()
    await editor.run()
    await at_rest(editor)
    editor.events.clear()
    samples["asked"].append(time.monotonic())
    await editor.command("galley.run", task="Do the task.", new=True)
    await editor.event("run_finished")
    process = await at_rest(editor)
    samples["memory"].append(sum(map(peak_memory, [process, *process.children(recursive=True)])) / 1e6)
    before = wakings(process)
    samples["idle"].append(process.cpu_percent(IDLE_SECONDS))
    samples["wakings"].append(wakings(process) - before)
    await editor.stop()
    return samples


def peak_memory(process):
    """A kernel may page out an idle process, which would flatter its present size."""
    if not psutil.LINUX:
        return process.memory_info().rss
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def wakings(process):
    threads = [psutil.Process(each.id) for each in process.threads()] if psutil.LINUX else [process]
    return sum(each.num_ctx_switches().voluntary for each in threads)


def report(samples):
    step, start = samples("bare read_file"), samples("bare start")
    search = step + 1.15 * samples("ripgrep")
    for front in FRONTS:
        against(f"read step, {front}", samples(f"{front} read_file"), step, 1.5)
        against(f"edit step with its syntax check, {front}", samples(f"{front} edit_file"), step, 2.5)
        against(f"confined shell step, {front}", samples(f"{front} run_shell"), step, 5)
        against(f"search step, {front}", samples(f"{front} search"), search, 1)
        for last in ("read_file", "run_shell"):
            against(f"those after `{last}`", samples(f"{front} search after {last}"), search)
        within(
            f"the first shell step, which surveys the tree, {front}",
            statistics.median(samples[f"{front} run_shell"][::4]),
        )
        against(f"all twenty steps, {front}", samples(f"{front} task"), samples("bare task"))
    against("shell step under a warm `copy`", min(samples["copy run_shell"]), samples("bare run_shell"))
    against("editor command to first request, server warm", samples("LSP start"), step, 10)
    against("spawn to the `initialize` reply", samples("initialize"), start, 0.45)
    against("`galley run` to first request", samples("terminal start"), start, 1.15)
    for command in QUICK_COMMANDS:
        within(f"`galley {command}`", samples(f"galley {command}"), 150)
    within("memory of a warm server, at its peak", samples("memory"), 150, "MB")
    within("CPU of an idle server", samples("idle"), unit="%")
    within(f"how often it woke in {IDLE_SECONDS} s", samples("wakings"), unit="times")
    within("system prompt and all tools", samples("prompt"), 8, "kB")
    within("input read from the cache", samples("cached"), unit="%", least=92)
    within("the most that the task allows, since each token is new once", samples("cacheable"), unit="%")
