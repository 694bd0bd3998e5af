"""A twenty-step task with an instant model, through the terminal and through LSP, beside the bare loop."""

import json
import subprocess
import time

import psutil

from galley.scripted.replies import reply
from galley.workspace.listing import ripgrep
from tests.bench.measuring import (
    GALLEY,
    Samples,
    against,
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


async def steps(options):
    measured = {name: await measure(tree(name), options) for name in options.trees}
    for name, samples in measured.items():
        heading(f"The twenty-step task on the {name} tree")
        report(samples)
    if {"django", "large"} <= measured.keys():
        heading("100,000 files against Django")
        for what in ("start", "read_file", "edit_file", "run_shell"):
            for front in FRONTS:
                key = f"{front} {what}"
                against(f"{what}, {front}", measured["large"](key), measured["django"](key), 1.5)


async def measure(root, options):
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
        await through_lsp(root, calls, turns, into)
        for call in calls:
            if call.name == "search":
                with into.timing("ripgrep"):
                    subprocess.run(
                        [ripgrep(), "-n", call.input["pattern"], "."], cwd=root, capture_output=True
                    )
        for command in ("--help", "sessions"):
            with into.timing(command):
                subprocess.run([GALLEY, command], cwd=root, capture_output=True, check=True)
    return samples


def add_request_sizes(samples, requests):
    fixed = json.dumps(
        [requests[0]["system"], requests[0]["tools"]], separators=(",", ":"), ensure_ascii=False
    )
    samples["prompt"].append(len(fixed.encode()) / 1000)
    cached = sum(request.usage["cache_read_input_tokens"] for request in requests)
    total = sum(
        count for request in requests for kind, count in request.usage.items() if "input_tokens" in kind
    )
    samples["cached"].append(100 * cached / total)


async def through_lsp(root, calls, turns, samples):
    with scripted(["Warm.", *turns]) as server:
        editor = FakeEditor([root], "vscode")
        with samples.timing("initialize"):
            await editor.start()
        await editor.run()
        process = psutil.Process(editor.process.pid)
        await at_rest(editor, process)
        editor.events.clear()
        started = time.monotonic()
        await editor.command("galley.run", task="Do the task.", new=True)
        await editor.event("run_finished")
        samples["LSP start"].append(1000 * (server.requests[1].arrived - started))
        samples.add_steps("LSP", calls, server)
        await at_rest(editor, process)
        samples["memory"].append(process.memory_info().rss / 1e6)
        samples["idle"].append(process.cpu_percent(IDLE_SECONDS))
        await editor.stop()


async def at_rest(editor, process):
    await editor.until(lambda: process.cpu_percent(0.5) < 3, 120)


def report(samples):
    step, start = samples("bare read_file"), samples("bare start")
    for front in FRONTS:
        against(f"read step, {front}", samples(f"{front} read_file"), step, 1.5)
        against(f"edit step with its syntax check, {front}", samples(f"{front} edit_file"), step, 2.5)
        against(f"confined shell step, {front}", samples(f"{front} run_shell"), step, 5)
        against(f"search step, {front}", samples(f"{front} search"), step + 1.15 * samples("ripgrep"), 1)
    against("shell step under a warm `copy`", min(samples["copy run_shell"]), samples("bare run_shell"))
    against("editor command to first request, server warm", samples("LSP start"), step, 10)
    against("spawn to the `initialize` reply", samples("initialize"), start, 0.45)
    against("`galley run` to first request", samples("terminal start"), start, 1.15)
    within("`galley --help`", samples("--help"), 150)
    within("`galley sessions`", samples("sessions"), 150)
    within("memory of a warm server", samples("memory"), 150, "MB")
    within("CPU of an idle server", samples("idle"), unit="%")
    within("system prompt and all tools", samples("prompt"), 8, "kB")
    within("input read from the cache", samples("cached"), unit="%", least=92)
