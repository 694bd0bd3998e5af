import contextlib
import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from galley.events import Question, ToolFinished, ToolStarted
from galley.mcp import connection as mcp_connection
from galley.scripted.replies import call
from galley.task import Task
from tests.support.driver import until

SCRIPT = str(Path(__file__).with_name("example_server.py"))
STDIO = {"command": sys.executable, "args": [SCRIPT]}


def use(tool, /, **arguments):
    return call("mcp", action="call", server="example", tool=tool, arguments=arguments)


def look(action, tool=""):
    return call("mcp", action=action, server="example", tool=tool)


async def results(project, *calls, task="Do the task."):
    assert (await project.run(*calls, "Done.", task=task)).outcome == "done"
    return project.of(ToolFinished)[-len(calls) :]


async def processes(project):
    (result,) = await results(project, use("spawn"))
    return [psutil.Process(int(pid)) for pid in result.output.split()]


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def http_server():
    with subprocess.Popen([sys.executable, SCRIPT, "http"], stdout=subprocess.PIPE, text=True) as process:
        process.url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
        yield process
        process.kill()


async def test_a_stdio_server_end_to_end(galley, monkeypatch, capfd):
    monkeypatch.setenv("MY_TOKEN", "given")
    project = galley(mcp_servers={"example": STDIO | {"env": {"TOKEN": "${MY_TOKEN}"}}}, allowed=["mcp"])
    listed, filtered, described, added, wrong, failed, unknown, pictures, long = await results(
        project,
        *(look("list"), look("list", "NUMBERS"), look("describe", "add"), use("add", a=2, b=3)),
        *(use("add", a="x"), use("fail"), use("ad"), use("pictures"), use("lines", count=9000)),
    )
    assert listed.output.startswith("Mind the gap.\nadd: Add two numbers.\n")
    assert listed.output.endswith("filler_119: One of many.")
    assert filtered.output == "add: Add two numbers."
    assert json.loads(described.output.partition("Arguments: ")[2])["required"] == ["a", "b"]
    assert (added.output, added.is_error, wrong.is_error, failed.is_error) == ("5", False, True, True)
    assert "No such ticket." in failed.output
    assert "Did you mean add?" in unknown.output
    assert len(pictures.images) == 1
    assert "damaged PNG" in pictures.output

    rest = call("read_file", path=long.output.rpartition(" ")[2].removesuffix(".]"), offset=9000)
    variables = [use("variable", name=name) for name in ("TOKEN", "MY_TOKEN", "ANTHROPIC_API_KEY")]
    outputs = [each.output for each in await results(project, rest, *variables)]
    assert outputs == ["9000|line 9000", project.app.workspace.redactor.redact("given"), "unset", "unset"]

    assert "MCP servers, for the `mcp` tool: example" in project.told(0)
    assert len({json.dumps(request["tools"]) for request in project.server.requests}) == 1
    assert capfd.readouterr() == ("", "")


async def test_an_http_server_end_to_end_and_its_death(galley, http_server):
    server = {"url": http_server.url, "headers": {"X-Team": "blue"}}
    project = galley(mcp_servers={"example": server}, answers=["allow"] * 3)
    listed, added, header, died, after = await results(
        project, look("list"), use("add", a=2, b=3), use("header", name="X-Team"), use("die"), look("list")
    )
    assert "filler_119" in listed.output
    assert (added.output, header.output) == ("5", "blue")
    assert "may or may not have taken effect" in died.output
    assert "cannot be reached" in after.output


async def test_a_long_answer_and_a_refusal_over_http(galley, http_server):
    servers = {"example": {"url": http_server.url}, "astray": {"url": f"{http_server.url}/wrong"}}
    long, stalled, astray = await results(
        galley(mcp_servers=servers, allowed=["mcp"]),
        *(use("lines", count=100_000), use("stall"), call("mcp", action="list", server="astray")),
    )
    assert "of 1,088,894 characters" in long.output
    assert stalled.output == "The MCP server example kept putting off its answer."
    assert "Its last HTTP status was 404." in astray.output


@pytest.mark.parametrize(
    ("capabilities", "pages", "listing"),
    [
        ({"tools": {}}, {"first": ["a", ""], "": ["", "last"], "last": ["b", None]}, "a: \nb:"),
        ({"tools": {}}, {"first": ["a", ""], "": ["a", ""]}, "a:"),
        ({"resources": {}}, {}, "No tool matches."),
    ],
    ids=["an empty cursor and an empty page", "an empty cursor for the end", "no tools"],
)
async def test_lists_of_a_server_with_a_handshake(galley, capabilities, pages, listing):
    arguments = [str(Path(__file__).with_name("plain_server.py")), json.dumps([capabilities, pages])]
    project = galley(mcp_servers={"example": STDIO | {"args": arguments}}, allowed=["mcp"])
    assert (await results(project, look("list")))[0].output == listing


async def test_the_start_and_each_call_are_approved(galley):
    answers = ["deny", "allow", "deny", "session", "session", "deny"]
    project = galley(mcp_servers={"example": STDIO}, answers=answers)
    adding, counting = use("add", a=1, b=1), use("lines", count=1)
    done = await results(project, look("list"), use("die"), adding, counting, adding, counting)
    assert [each.is_error for each in done] == [True, True, False, False, False, False]
    questions = project.of(Question)
    assert len(questions) == 5
    assert all("not confined" in each.text for each in questions)
    assert SCRIPT in questions[0].text
    assert '"a": 1' in questions[3].text

    reading, changing = await results(project, adding, counting, task=Task("Why?", mode="ask"))
    assert (reading.is_error, changing.is_error) == (False, True)
    assert "ask mode" in project.of(Question)[5].text


async def test_a_dead_or_stuck_server_is_replaced_and_leaves_no_process(galley, monkeypatch):
    project = galley(mcp_servers={"example": STDIO | {"env": {"TOKEN": "hunter2"}}}, allowed=["mcp"])
    started = await processes(project)
    (died,) = await results(project, use("die"))
    assert died.is_error
    assert "Out of cheese, with [secret:" in died.output

    started += await processes(project)
    started[-2].kill()
    await until(lambda: all(map(is_gone, started)))

    started += await processes(project)
    monkeypatch.setattr(mcp_connection, "CALL_SECONDS", 0.1)
    assert "gave no answer" in (await results(project, use("hang")))[0].output
    await until(lambda: all(map(is_gone, started)))


async def test_a_server_outlasts_a_cancelled_run_but_not_galley(galley):
    project = galley(mcp_servers={"example": STDIO}, allowed=["mcp"])
    started = await processes(project)
    project.start(use("hang"))
    await until(lambda: len(project.of(ToolStarted)) == 2)
    project.session.runner.cancel()
    assert (await project.session.runner.wait()).outcome == "cancelled"
    started += await processes(project)
    assert started[0] == started[2]
    await project.app.close()
    await until(lambda: all(map(is_gone, started)))


KILLED = """
import asyncio, sys
from galley.mcp.servers import McpServers
from galley.settings import McpServer
deaf = "import os, sys, time; open(sys.argv[1], 'w').write(str(os.getpid())); time.sleep(60)"
server = McpServer(command=sys.executable, args=("-c", deaf, sys.argv[1]))
asyncio.run(McpServers(".").tools("deaf", server))
"""


async def test_a_server_that_ignores_its_input_ends_when_galley_is_killed(tmp_path):
    pid = tmp_path / "pid"
    with subprocess.Popen([sys.executable, "-c", KILLED, pid]) as owner:
        try:
            server = psutil.Process(int(await until(lambda: pid.exists() and pid.read_text())))
        finally:
            owner.kill()
    await until(lambda: is_gone(server))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": "no-such-program"}, "could not be started"),
        ({"command": sys.executable, "args": ["-c", "raise SystemExit('Bad config')"]}, "Bad config"),
        ({"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}, "gave no answer"),
        (STDIO | {"env": {"KEY": "${ANTHROPIC_API_KEY}"}}, "never passed on"),
        (STDIO | {"env": {"KEY": "${NOT_SET}"}}, "${NOT_SET}, which is not set"),
        ({"url": "no scheme"}, "cannot be reached"),
    ],
    ids=range(6),
)
async def test_a_server_that_cannot_start_does_not_end_the_run(galley, monkeypatch, settings, message):
    if message == "gave no answer":
        monkeypatch.setattr(mcp_connection, "LIST_SECONDS", 0.2)
    (result,) = await results(galley(mcp_servers={"example": settings}, allowed=["mcp"]), look("list"))
    assert result.is_error
    assert message in result.output


async def test_without_servers_there_is_no_tool(galley):
    project = galley()
    await project.run("Done.")
    assert "mcp" not in [tool["name"] for tool in project.server.requests[0]["tools"]]
