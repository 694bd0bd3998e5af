"""What LSP 3.17 and JSON-RPC 2.0 ask of a server, tried with messages that the fake editor would not send."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from galley.scripted.replies import call
from tests.lsp.conftest import LITERALS
from tests.lsp.scripts import edit
from tests.support import lsp_process

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, NOT_INITIALIZED = -32700, -32600, -32601, -32002
START = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 0}}


class Wire:
    def __init__(self, process, root):
        self.process, self.root = process, root

    def send(self, message):
        body = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def receive(self, method=None):
        """The next message with that method, or else the next reply."""
        async with asyncio.timeout(30):
            while True:
                header = await self.process.output.readuntil(b"\r\n\r\n")
                message = json.loads(await self.process.output.readexactly(int(header.split()[1])))
                if message.get("method") == method:
                    return message

    async def ask(self, method, **params):
        """The result, or the code of the error."""
        self.send({"id": method, "method": method, "params": params})
        reply = await self.receive()
        assert reply["id"] == method
        return reply["error"]["code"] if "error" in reply else reply["result"]

    async def initialize(self, capabilities, **more):
        result = await self.ask(
            "initialize", **{"rootUri": self.root.as_uri(), **more}, capabilities=capabilities
        )
        assert result["serverInfo"]["name"] == "galley"
        return result["capabilities"]

    async def command(self, command, argument):
        return await self.ask("workspace/executeCommand", command=command, arguments=[argument])

    def open(self, uri, text):
        item = {"uri": uri, "languageId": "python", "version": 1, "text": text}
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": item}})

    async def actions(self, text, **context):
        self.open(uri := (self.root / "a.py").as_uri(), text)
        context = {"diagnostics": [], **context}
        return await self.ask(
            "textDocument/codeAction", textDocument={"uri": uri}, range=START, context=context
        )


@pytest.fixture
async def wire(root, server):
    process = await lsp_process.fork(["lsp"], root)
    yield Wire(process, root)
    process.end_input()
    await process.wait()
    await process.close()


async def test_every_request_is_refused_before_initialize_and_after_shutdown(wire):
    methods = ("shutdown", "textDocument/hover", "textDocument/codeLens")
    assert [await wire.ask(method) for method in methods] == [NOT_INITIALIZED] * 3
    await wire.initialize({})
    assert await wire.ask("$/unknown") == METHOD_NOT_FOUND
    assert await wire.ask("shutdown") is None
    assert [await wire.ask(method) for method in (*methods, "initialize")] == [INVALID_REQUEST] * 4
    wire.send({"method": "exit"})
    assert await wire.process.wait() == 0


async def test_what_is_not_a_request_gets_an_error_and_the_server_goes_on(wire):
    for message, number, code in [
        (b"{oops", None, PARSE_ERROR),
        (b'"\xff"', None, PARSE_ERROR),
        (b"[" * 100_000, None, PARSE_ERROR),
        (b"[]", None, INVALID_REQUEST),
        (b'{"id": 1, "method": "shutdown"}', 1, INVALID_REQUEST),
        ({"id": 2, "method": 5}, 2, INVALID_REQUEST),
    ]:
        wire.send(message)
        reply = await wire.receive()
        assert (reply["id"], reply["error"]["code"]) == (number, code)
    await wire.initialize({})


async def test_values_that_galley_does_not_know_are_passed_over(wire, server):
    capabilities = {
        "general": {"positionEncodings": ["utf-7", "utf-8"]},
        "window": [],
        "workspace": {
            "symbol": {"symbolKind": {"valueSet": [99]}},
            "workspaceEdit": {"resourceOperations": ["copy"]},
        },
        "textDocument": LITERALS,
    }
    assert (await wire.initialize(capabilities, trace="compact"))["positionEncoding"] == "utf-8"
    diagnostic = {"range": START, "message": "Odd", "severity": 9, "tags": [9], "data": {"jsonrpc": "2.0"}}
    fix, *_ = await wire.actions("a = 1\n", diagnostics=[diagnostic], triggerKind=9)
    server.add("Fixed.")
    await wire.command(fix["command"]["command"], *fix["command"]["arguments"])
    await wire.receive("window/showMessage")
    assert "a.py:1: error: Odd" in str(server.requests[0]["messages"])


async def test_a_client_without_literal_support_gets_commands(wire):
    await wire.initialize({})
    action, _ = await wire.actions("# galley: name it\n")
    assert (set(action), action["command"]) == ({"title", "command", "arguments"}, "galley.run")


async def test_a_request_without_parameters_leaves_them_out(wire, server):
    (wire.root / "a.py").write_text("a = 1\n")
    await wire.initialize({"workspace": {"codeLens": {"refreshSupport": True}}})
    server.add(edit("a.py", "1", "2"), "Done.")
    await wire.command("galley.run", "Go.")
    await wire.receive("window/showMessage")
    (review,) = wire.root.glob(".galley/review-*")
    wire.open(review.as_uri(), review.read_text("utf-8"))
    wire.send({"id": 1, "method": "workspace/executeCommand", "params": {"command": "galley.sessions"}})
    assert "params" not in await wire.receive("workspace/codeLens/refresh")


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a name cannot hold any byte")
async def test_a_uri_may_name_localhost_and_bytes_that_are_not_utf8(wire, server):
    folder = wire.root / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    uri = folder.as_uri().replace("file://", "file://localhost")
    await wire.initialize({}, rootUri=uri)
    wire.open(f"{uri}/a.py", "unsaved = 1\n")
    server.add(call("read_file", path="a.py"), "Read.")
    assert "session" in await wire.command("galley.run", "Go.")
    await wire.receive("window/showMessage")
    assert "unsaved = 1" in server.results[0].text


async def test_the_server_ends_with_the_editor_although_its_input_stays_open(root):
    code = "import subprocess, sys; subprocess.run([sys.executable, '-P', '-m', 'galley', 'lsp'])"
    editor = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process = await lsp_process.Process(editor.pid, editor.poll, editor.kill).connect(
        editor.stdin, editor.stdout
    )
    try:
        await Wire(process, root).initialize({}, processId=editor.pid)
        editor.kill()
        await process.wait()
        assert await asyncio.wait_for(process.output.read(), 20) == b""
    finally:
        await process.close()


async def test_a_process_id_from_outside_a_container_is_not_taken_for_the_editor(wire):
    with subprocess.Popen(
        [sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE
    ) as stranger:
        await wire.initialize({}, processId=stranger.pid)
    assert await wire.command("galley.sessions", {}) == []
    assert await wire.ask("shutdown") is None
