"""A command never waits for a person, and nothing of it is left: no process, no scratch space, no memory."""

import asyncio
import os
import secrets
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from galley.errors import GalleyError
from galley.sandbox.output import KEPT_BYTES, Capture
from galley.workspace.folders import cache_folder
from tests.sandbox.bench import commit_all
from tests.support.driver import until


@pytest.fixture
def sleepers():
    """A line that starts a child, a daemon and a child that ignores SIGTERM; and a way to find them."""
    seconds = f"60.{secrets.randbelow(10**9)}"
    daemon = f'python -Sc \'import os; os.setsid(); os.execlp("sleep", "sleep", "{seconds}")\' >&- 2>&-'
    line = f"sleep {seconds} & ({daemon} &); (trap '' TERM; exec env -i sleep {seconds}) &"

    def find():
        return [
            each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]
        ]

    return line, find


@pytest.mark.parametrize("way", ["overlay", "old bubblewrap", "copy"])
@pytest.mark.parametrize("end", ["exit", "time-out", "cancel"])
async def test_all_that_a_command_started_ends_with_it(open_bench, sleepers, way, end):
    line, find = sleepers
    bench = await open_bench(way)
    line += " wait" if end != "exit" else " until (( $(jobs -r | wc -l) < 2 )); do sleep 0.02; done"
    running = asyncio.create_task(bench.run(line, timeout=0.4 if end == "time-out" else 60))
    await until(lambda: len(find()) == 3 or (end == "time-out" and running.done()))

    if end == "cancel":
        running.cancel()
    elif end == "exit":
        child = next(each for each in find() if os.getsid(each.pid) != each.pid)
        child.kill()
    await asyncio.wait([running])

    await until(lambda: not find(), seconds=5)
    assert await bench.output("echo next") == "next\n"


KILLED = """
import asyncio, sys
from tests.sandbox.bench import Bench
asyncio.run(Bench([sys.argv[1]], sandbox=sys.argv[2]).run(sys.argv[3]))
"""


@pytest.mark.parametrize("way", ["overlay", "old bubblewrap", "copy"])
async def test_our_own_death_ends_the_command_and_its_scratch_space_is_swept(open_bench, sleepers, way):
    line, find = sleepers
    living = await open_bench(way, {"file": "x\n"})
    argv = [sys.executable, "-c", KILLED, living.root, living.settings.sandbox, f"{line} wait"]
    with subprocess.Popen(argv, cwd=Path(__file__).parents[2]) as galley:
        try:
            await until(lambda: len(find()) == 3)
        finally:
            galley.kill()

    await until(lambda: not find(), seconds=5)
    place = cache_folder() / "sandbox"
    left = set(place.iterdir()) - {place / "copies"}
    later = await open_bench(living.settings.sandbox)
    await until(lambda: len(left & set(place.iterdir())) == len(left) // 2)
    assert await living.output("cat file") == "x\n"
    await living.sandbox.close()
    await later.sandbox.close()
    assert not list(place.iterdir())


@pytest.mark.parametrize("access", ["draft", "host"])
async def test_nothing_waits_for_a_person(each_backend, monkeypatch, access):
    for name in ("PAGER", "GIT_PAGER", "EDITOR", "GIT_EDITOR"):
        monkeypatch.setenv(name, "sleep 60 #")
    bench = await each_backend({"file": ""})
    commit_all(bench.root)
    line = "cat; read answer; cat /dev/tty; git -p log; git config --edit; $EDITOR file; echo returned"

    assert (await bench.output(line, timeout=20, access=access)).endswith("returned\n")


@pytest.mark.parametrize("way", ["overlay", "copy"])
async def test_a_cancel_during_the_start_leaves_nothing(open_bench, sleepers, monkeypatch, way):
    line, find = sleepers
    bench, loop = await open_bench(way), asyncio.get_running_loop()
    spawn, tree = loop.subprocess_exec, []

    async def slow_spawn(*arguments, **options):
        started = await spawn(*arguments, **options)
        # bubblewrap's first process holds the command back until its loopback is ready.
        process = psutil.Process(started[0].get_pid())
        await until(lambda: len(find()) == 3 or (way == "overlay" and process.children()))
        tree.extend([process, *process.children(recursive=True)])
        running.cancel()
        await asyncio.sleep(0)
        return started

    monkeypatch.setattr(loop, "subprocess_exec", slow_spawn)
    running = asyncio.create_task(bench.run(f"{line} wait"))
    await asyncio.wait([running])

    assert running.cancelled()
    await until(lambda: not (find() or {*tree} & {*alive()}), seconds=5)


def alive():
    return [each for each in psutil.process_iter(["status"]) if each.info["status"] != psutil.STATUS_ZOMBIE]


async def test_a_command_is_stopped_before_the_disk_is_full(each_backend, monkeypatch):
    bench = await each_backend()
    usage = shutil.disk_usage(bench.root)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1) if bench.streamed else usage)

    with pytest.raises(GalleyError, match="nearly full"):
        await bench.run("echo large | tee file; sleep 60")
    assert await bench.output("ls") == ""


async def test_commands_take_turns(each_backend):
    bench = await each_backend()

    await asyncio.gather(*(bench.run("echo in; sleep 0.05; echo out") for _ in range(3)))

    assert "".join(bench.streamed) == "in\nout\n" * 3


async def test_a_gigabyte_of_output_takes_little_memory_and_disk(open_bench):
    bench = await open_bench("overlay")
    await bench.output("true")
    bench.on_output = len
    tracemalloc.start()
    try:
        result = await bench.run(f"echo first; yes {'x' * 99} | head -c {10**9}; echo last")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    kept = result.full_output
    assert peak < 16 * KEPT_BYTES
    assert len(kept) < 3 * KEPT_BYTES
    assert (kept[:6], result.tail[:100], result.tail[-5:]) == ("first\n", "x" * 99 + "\n", "last\n")
    assert "bytes were not kept" in kept


async def test_output_is_plain_text(each_backend):
    output = await (await each_backend()).output(
        r"printf '\e[31mred\e[0m\e]0;title\a \377 caf\303\251\r\n1\r2'"
    )

    assert output == "red \ufffd café\n1\n2"


@given(st.lists(st.sampled_from(["sécond", "séc", "ond", "/copy", "/co", " ", "\n"])), st.integers(1, 9))
def test_replacements_do_not_depend_on_how_output_is_split(pieces, size):
    text, streamed = "".join(pieces), []
    capture = Capture({"sécond": "other", "/copy": "/real"}, streamed.append)
    for start in range(0, len(text.encode()), size):
        capture.feed(text.encode()[start : start + size])
    capture.feed(b"", final=True)

    assert "".join(streamed) == text.replace("sécond", "other").replace("/copy", "/real")
