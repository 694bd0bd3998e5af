"""A server that runs for weeks stays level in memory, watches, descriptors and threads."""

import contextlib
import sys
from pathlib import Path

import psutil
import pytest

from galley.scripted.replies import call, reply

FOLDERS = 100
FILES = {".gitignore": "deps/\n", "a.txt": "0\n"} | {f"deps/{number}/lib": "" for number in range(FOLDERS)}
CHECK = "--set=check=['test -s a.txt']"
WARM_UP = 12
# A session that is still closing, or a thread of asyncio's pool, may or may not be counted.
SLACK = {"watches": FOLDERS // 2, "descriptors": 6, "threads": 6, "MB": 25}
LONG = pytest.param(1000, marks=[pytest.mark.opt_in, pytest.mark.timeout(1800)])

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def usage(editor):
    process, watches = psutil.Process(editor.process.pid), 0
    for table in Path(f"/proc/{process.pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            watches += table.read_text().count("inotify wd:")
    return {
        "watches": watches,
        "descriptors": process.num_fds(),
        "threads": process.num_threads(),
        "MB": process.memory_info().rss >> 20,
    }


async def play_sessions(editor, server, numbers):
    for number in numbers:
        write = call("write_file", path="a.txt", content=f"{number}\n")
        server.add(
            reply(call("read_file", path="a.txt"), write, call("run_shell", command="cat a.txt")), "Done."
        )
        await editor.run(new=True)
        assert server.results[-1].text.startswith(f"{number}\n")
        assert (await editor.command("galley.proposal"))["verdict"] == "passed"
        await editor.command("galley.discard")


@pytest.mark.parametrize("sandbox", ["auto", "copy"])
@pytest.mark.parametrize("sessions", [10, LONG])
async def test_it_stays_level(connect, server, sandbox, sessions):
    editor = await connect(FILES, arguments=["--allow", "shell", f"--set=sandbox='{sandbox}'", CHECK])
    await play_sessions(editor, server, range(1, WARM_UP))
    before = usage(editor)

    await play_sessions(editor, server, range(WARM_UP, WARM_UP + sessions))

    with contextlib.suppress(TimeoutError):
        await editor.until(
            lambda: all(usage(editor)[name] <= before[name] + SLACK[name] for name in SLACK), 60
        )
    after = usage(editor)
    print(before, after)
    assert not [name for name in SLACK if after[name] > before[name] + SLACK[name]]


async def test_sessions_share_the_watches_on_the_project(connect, server):
    editor = await connect(FILES, arguments=["--set=sandbox='overlay'", CHECK])
    await play_sessions(editor, server, [1])
    first = usage(editor)["watches"]

    await play_sessions(editor, server, [2, 3])

    assert FOLDERS < first <= usage(editor)["watches"] < first + FOLDERS
