"""Each limit in docs/reliability.md, met by a server whose memory and processor time are capped."""

import resource

import pytest

from galley.scripted.replies import call
from tests.faults.unlucky import edit
from tests.support.editor import ReplyError

pytestmark = pytest.mark.opt_in

MEMORY_BYTES = 2 << 30
PROCESSOR_SECONDS = 60
DEEP = "d/" * 300


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))


def shell(command):
    return call("run_shell", command=command)


def many(count, folder="many"):
    return shell(f"mkdir {folder}; for n in $(seq {count}); do echo $n > {folder}/$n; done")


def lines(megabytes):
    return lambda: {"big.txt": "first\n" + "".join(f"{n:063}\n" for n in range(megabytes << 14))}


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


# The files, the calls, and what the last call's result says.
TOOLS = {
    "a file past the limit": (lines(65), [call("read_file", path="big.txt")], "limit of 64 MB"),
    "a file just within it": (lines(63), [edit("big.txt", "first", "top")], "Edited big.txt"),
    "one enormous line": (lambda: {"big.txt": "x" * (60 << 20)}, [call("read_file", path="big.txt")], "xxx"),
    "a search with a million matches": (lines(63), [call("search", pattern="0")], "big.txt"),
    "a gigabyte of output": (dict, [shell("yes | head -c 1000000000")], "read_file pages through"),
    "a command that writes too many files": (dict, [many(2001)], "held back"),
    "a command that writes too much": (dict, [shell("head -c 40000000 /dev/zero > big")], "held back"),
    "a draft with too many files": (dict, [many(2000, f"f{n}") for n in range(6)], "at most 10,000 files"),
    "a command line too long": (dict, [shell("echo " + "x" * 200_000)], "100,000"),
    "too many edits": (dict, [call("edit_file", path="a", edits=[{"old": "a", "new": "b"}] * 201)], "200"),
    "folders nested too deeply": (dict, [call("write_file", path="d/" * 5000 + "f", content="")], "too long"),
    "a command that nests folders": (
        dict,
        [shell(f"mkdir -p {DEEP}; echo > {DEEP}f")],
        "at most 100 folders deep",
    ),
    "arguments nested deeply": (dict, [call("update_plan", steps=nested(300))], "Wrong arguments"),
    "code nested deeply": (dict, [call("write_file", path="a.py", content="(" * 20_000)], "Created a.py"),
    "long rules": (lambda: {"AGENTS.md": "Be brief.\n" * 5_000_000}, [call("search")], "AGENTS.md"),
}


@pytest.mark.parametrize(("files", "calls", "answer"), TOOLS.values(), ids=TOOLS)
async def test_a_tool_answers_briefly_and_the_draft_still_applies(connect, server, files, calls, answer):
    editor = await connect(files(), preparations=[capped], applies_edits=False)
    server.add(*calls, "Done.")
    await editor.command("galley.run", "Go.")
    await editor.until(lambda: any(each["type"] == "run_finished" for each in editor.events), 150)
    finished = await editor.event("run_finished")
    assert finished["outcome"] == "done", finished["reason"]
    assert answer in server.results[-1].text and len(server.results[-1].text) < 41_000
    await editor.command("galley.proposal")
    assert not (await editor.command("galley.apply"))["pending"]


REFUSALS = {
    "long settings": ({"galley.toml": "# x\n" * 300_000}, "Go.", "limit of 1 MB"),
    "settings nested deeply": ({"galley.toml": "check = " + "[" * 100_000}, "Go.", "not valid TOML"),
    "a long task": ({}, "x" * 1_000_001, "at most 1,000,000 characters"),
}


@pytest.mark.parametrize(("files", "task", "answer"), REFUSALS.values(), ids=REFUSALS)
async def test_a_run_is_refused_in_one_sentence(connect, files, task, answer):
    editor = await connect(files, preparations=[capped])
    with pytest.raises(ReplyError, match=answer):
        await editor.command("galley.run", task)
