"""`kill -9` at seeded moments of a run, a command, an apply and a revert. The next server must recover."""

import asyncio
import contextlib
import functools
import os
import signal
from random import Random

import pytest

from galley.scripted.replies import call, reply
from tests.faults.leftovers import assert_no_process, assert_no_scratch
from tests.faults.unlucky import edit, impatient
from tests.support.files import tree_state, write_tree

TEXT = "".join(f"line {n}\n" for n in range(1, 10))
BEFORE = {"a.txt": TEXT, "b.txt": TEXT, "old/c.txt": TEXT, "gone.txt": TEXT, "run.sh": "#!/bin/sh\necho 1\n"}
AFTER = {
    "a.txt": TEXT.replace("line 2\n", "line 2\nadded\n"),
    "b.txt": TEXT.replace("line 5", "five"),
    "new/c.txt": TEXT.replace("line 1", "top"),
    "made/é.txt": "new\n",
    "run.sh": "#!/bin/sh\necho 2\n",
}


TURNS = [
    reply(
        edit("a.txt", "line 2", "line 2\nadded"),
        edit("run.sh", "1", "2"),
        call("delete_file", path="gone.txt"),
    ),
    reply(call("move_file", path="old/c.txt", to="new/c.txt"), edit("new/c.txt", "line 1", "top")),
    call("write_file", path="made/é.txt", content="new\n"),
    call("run_shell", command="sed -i 's/line 5/five/' b.txt"),
    "Done.",
]
WRITES = ("write", "fsync", "replace", "rename", "unlink", "chmod", "mkdir", "rmdir")
# What the log says as each phase begins, and about how many of those calls the phase makes.
PHASES = {"run": (b'"run_started"', 80), "apply": (b'"apply_started"', 36), "revert": (b'"reverts"', 36)}


def doomed(sign, calls, torn):
    """In the server: die at that many calls that write, counted from `sign`, and perhaps halfway through one."""
    left, pid = None, os.getpid()

    def counted(function, *arguments, **options):
        nonlocal left
        is_log = function.__name__ == "write" and bytes(arguments[1][:2]) == b'{"'
        if left is None and is_log and sign in bytes(arguments[1]).replace(b'"reverts":""', b""):
            left = calls
        if left == 0 and os.getpid() == pid:
            if torn and is_log:
                function(arguments[0], arguments[1][: len(arguments[1]) // 2])
            os.kill(pid, signal.SIGKILL)
        left = left and left - 1
        return function(*arguments, **options)

    for name in WRITES:
        setattr(os, name, functools.partial(counted, getattr(os, name)))


async def play(editor, server, phase, random):
    """Until the server dies. One that outlives its phase is killed at the end of it."""
    if phase == "command":
        server.add(*TURNS[:1], call("run_shell", command="touch x; setsid sleep 600 & sleep 600"))
        await editor.command("galley.run", "Go.")
        await editor.until(lambda: any(each.get("name") == "run_shell" for each in editor.events))
        await asyncio.sleep(random.random() ** 2)
        return
    server.add(*TURNS)
    await editor.run()
    if phase != "run":
        await editor.command("galley.proposal")
        await editor.command("galley.apply")
    if phase == "revert":
        await editor.command("galley.revert")


@pytest.mark.parametrize(
    "number", [n if n < 4 else pytest.param(n, marks=pytest.mark.opt_in) for n in range(200)]
)
async def test_a_killed_server_loses_nothing_and_leaves_nothing(connect, server, root, tmp_path, number):
    random = Random(number)
    phase = ["apply", "run", "revert", "command", "apply"][number % 5]
    habits = {"applies_edits": random.random() < 0.4}
    before, after = (
        tree_state(write_tree(at, files)) for at, files in ((root, BEFORE), (tmp_path / "x", AFTER))
    )
    sign, calls = PHASES.get(phase, (b"\0", 1))
    doom = functools.partial(doomed, sign, random.randrange(calls), random.random() < 0.5)
    editor = await connect(preparations=[impatient, doom], **habits)
    playing = asyncio.create_task(play(editor, server, phase, random))
    await asyncio.wait([playing, editor._listening], return_when=asyncio.FIRST_COMPLETED)
    playing.cancel()
    with contextlib.suppress(ConnectionError, asyncio.CancelledError):
        await playing
    ended_by_itself = editor._listening.done()
    await editor.kill()
    assert await editor.process.wait() == -signal.SIGKILL
    await assert_no_process(root)
    print(f"Killed {'within' if ended_by_itself or phase == 'command' else 'after'} the {phase}.")

    editor = await connect(buffers=editor.buffers, **habits)
    sessions = await editor.command("galley.sessions")
    proposal = await editor.command("galley.proposal", session=sessions[0]["session"] if sessions else None)
    editor.save()
    assert not [name for name in tree_state(root) if ".galley" in name]
    assert not any(hunk["conflict"] for file in proposal["files"] for hunk in file["hunks"])
    if phase in ("run", "command"):
        assert tree_state(root) == before
    else:
        if phase == "revert" and editor.text("new/c.txt") == TEXT:
            # The server died between an edit and its move, which a second revert finishes.
            await editor.command("galley.revert")
            await editor.command("galley.proposal")
        await editor.command("galley.apply")
        editor.save()
        assert files_of(tree_state(root)) == files_of(after)
        while (await editor.command("galley.proposal"))["canRevert"]:
            await editor.command("galley.revert")
        editor.save()
        assert files_of(tree_state(root)) == files_of(before)

    server.turns.clear()
    server.add(call("run_shell", command="echo alive"), "Done.")
    assert (await editor.run("Go on."))["outcome"] == "done"
    assert server.results[-1].text.startswith("alive")
    await editor.stop()
    await assert_no_process(root)
    assert_no_scratch()


def files_of(state):
    return {name: entry for name, entry in state.items() if entry[1] is not None}
