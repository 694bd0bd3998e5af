import os
import signal
import subprocess
import sys

import psutil
import pytest

from galley.scripted.replies import call, reply
from tests.support.editor import ReplyError

SLEEPER = "python -c \"import time; print('asleep', flush=True); time.sleep(600)\""


@pytest.mark.parametrize(
    ("end", "status"),
    [
        (lambda editor: editor.notify("exit"), 1),
        (lambda editor: editor.process.end_input(), 0),
        (lambda editor: os.kill(editor.process.pid, signal.SIGTERM), 0),
    ],
    ids=["exit", "end of input", "SIGTERM"],
)
async def test_the_server_ends_with_all_its_children(connect, server, end, status):
    editor = await connect(arguments=["--allow", "shell"])
    server.add(call("run_shell", command=SLEEPER))
    await editor.command("galley.run", "Sleep.")
    await editor.event("tool_output")
    children = psutil.Process(editor.process.pid).children(recursive=True)
    end(editor)
    assert await editor.process.wait() == status
    assert children
    await editor.until(lambda: not any(map(is_alive, children)), 5)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_messages_out_of_place_or_out_of_shape_do_no_harm(connect, server):
    editor = await connect({"a.py": "a = 1\n"}, "generic", initialize=False)
    with pytest.raises(ReplyError, match="`initialize` first"):
        await editor.command("galley.sessions")
    await editor.initialize()
    for method, params, code in [
        ("initialize", {"capabilities": {}}, -32600),
        ("textDocument/hover", {}, -32601),
        ("textDocument/codeAction", {"range": 5}, -32602),
        ("workspace/executeCommand", None, -32602),
    ]:
        with pytest.raises(ReplyError) as raised:
            await editor.request(method, params)
        assert raised.value.code == code

    editor.notify("$/cancelRequest", {"id": 99})
    item = {"uri": "untitled:a.py", "languageId": "python", "version": 1, "text": "untitled"}
    editor.notify("textDocument/didOpen", {"textDocument": item})
    editor.open("a.py"), editor.close("a.py")
    late = {"textDocument": {"uri": editor.uri("a.py"), "version": 9}, "contentChanges": [{"text": "late"}]}
    editor.notify("textDocument/didChange", late)
    server.add(call("read_file", path="a.py"), "Read.")
    await editor.run(uri="untitled:a.py")
    assert "a = 1" in server.results[0].text


def test_what_answers_initialize_does_not_wait_for_the_sdk():
    code = "import sys, galley.cli.lsp; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "galley.lsp.server" in modules and "anthropic" not in modules


def test_neither_a_print_nor_a_child_reaches_the_protocols_streams():
    code = (
        "import os; from galley.lsp.stdio import take_streams; source, sink = take_streams(); "
        "print('stray', flush=True); os.system('cat; echo child'); os.write(sink, os.read(source, 99))"
    )
    done = subprocess.run([sys.executable, "-c", code], input=b"message", capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"message", b"stray\nchild\n")


@pytest.mark.parametrize("backend", ["auto", "copy"])
async def test_jobs_are_listed_and_stopped_and_end_when_the_server_is_killed(connect, server, backend):
    editor = await connect(arguments=["--allow", "shell", "--set", f"sandbox={backend}"])
    assert await editor.command("galley.jobs") == []
    job = call(
        "run_shell", command="setsid sleep 600 & python3 -m http.server 0 --bind 127.0.0.1", background=True
    )
    server.add(reply(job, job), "Up.")
    session = (await editor.run())["session"]
    await editor.until(
        lambda: len({url for each in editor.events for url in each.get("job", {}).get("urls", ())}) == 2
    )
    await editor.command("galley.stopJob", job="1")
    listed = await editor.command("galley.jobs")
    assert [(each["id"], each["running"], len(each["urls"])) for each in listed] == [
        ("1", False, 0),
        ("2", True, 1),
    ]
    with pytest.raises(ReplyError, match="no job '3'"):
        await editor.command("galley.stopJob", job="3")

    children = psutil.Process(editor.process.pid).children(recursive=True)
    os.kill(editor.process.pid, signal.SIGKILL)
    await editor.process.wait()
    await editor.until(lambda: not any(map(is_alive, children)), 20)
    assert not any(
        each["running"] for each in await (await connect()).command("galley.jobs", session=session)
    )
