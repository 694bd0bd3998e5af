"""What the benchmarks share: scripted runs of a program, and the table that they fill."""

import asyncio
import contextlib
import itertools
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from galley.scripted.server import ScriptedServer
from galley.workspace.listing import ripgrep

GALLEY = str(Path(sys.executable).with_name("galley"))


class Samples(defaultdict):
    """Lists of measurements by name. Calling it gives a median."""

    def __init__(self, measured=()):
        super().__init__(list, measured)

    def __call__(self, name):
        return statistics.median(self[name])

    @contextlib.contextmanager
    def timing(self, name):
        started = time.monotonic()
        yield
        self[name].append(1000 * (time.monotonic() - started))

    def add_steps(self, label, calls, server):
        """A step lasts from the end of one reply to the arrival of the next request."""
        failed = [result.text for result in server.results if result.is_error]
        assert not (failed or server.rejections), f"An error path was timed: {failed} {server.rejections}"
        requests = server.requests[-len(calls) - 1 :]
        self[f"{label} task"].append(1000 * (requests[-1].arrived - requests[0].finished))
        for call, (before, after) in zip(calls, itertools.pairwise(requests), strict=True):
            self[f"{label} {call.name}"].append(1000 * (after.arrived - before.finished))


@contextlib.contextmanager
def scripted(turns, **options):
    with ScriptedServer(turns, **options) as server:
        os.environ.update(server.environment())
        yield server


def as_an_editor(play_editor, *arguments):
    """Its result, from a process of its own: here it would wait for the scripted server's thread, and that for it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_play_editor, play_editor, *arguments).result()


def _play_editor(play_editor, *arguments):
    return dict(asyncio.run(play_editor(*arguments)))


async def at_rest(editor):
    process = psutil.Process(editor.process.pid)
    await editor.until(lambda: process.cpu_percent(0.5) < 3, 120)
    return process


def galley_run(*flags):
    return [GALLEY, "run", "Do the task.", *flags]


def bare_loop(*checks):
    return [sys.executable, str(Path(__file__).with_name("bare_loop.py")), "Do the task.", ripgrep(), *checks]


def play(command, root, turns, serving=scripted, **options):
    """Run a program against a script. Return the server, and when the program started and ended."""
    with serving(turns, **options) as server:
        started = time.monotonic()
        done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
        return server, started, time.monotonic()


def heading(title):
    print(
        f"\n### {title}\n\n| | measured | baseline | ratio | target | met |\n| --- | --- | --- | --- | --- | --- |"
    )


def figure(value, unit):
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.{3 if value >= 10 else 2}g} {unit}"


def against(name, value, baseline, most=None, unit="ms"):
    """A row whose target is a ratio to a baseline from the same run."""
    target = f"{most} × | {'yes' if value / baseline <= most else 'NO'}" if most else " | "
    print(
        f"| {name} | {figure(value, unit)} | {figure(baseline, unit)} | {value / baseline:.2f} | {target} |",
        flush=True,
    )


def within(name, value, most=None, unit="ms"):
    """A row whose target is an amount."""
    target = f"{most} {unit} | {'yes' if value <= most else 'NO'}" if most else " | "
    print(f"| {name} | {figure(value, unit)} | | | {target} |", flush=True)
