"""MCP servers as they really are: odd schemas, rich results, a proxy, and a sign-in."""

import asyncio
import base64
import hashlib
import json
import stat
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from galley.cli.main import main
from galley.workspace.folders import config_folder, state_folder
from tests.mcp_servers.test_mcp import STDIO, look, results, use
from tests.support.pictures import PIXEL

PLAIN = str(Path(__file__).with_name("plain_server.py"))


def plain(galley, *odd):
    arguments = [PLAIN, json.dumps([{"tools": {}}, {"first": ["echo", None]}, *odd])]
    return galley(mcp_servers={"example": {"command": sys.executable, "args": arguments}}, allowed=["mcp"])


def text(words):
    return {"type": "text", "text": words}


def blob(data, kind):
    resource = {"uri": "file:///x", "mimeType": kind, "blob": base64.b64encode(data).decode()}
    return {"type": "resource", "resource": resource}


async def test_odd_schemas_spare_every_tool(galley):
    odd = [
        {"inputSchema": {"type": "object"}, "outputSchema": {"description": "any"}},
        {"inputSchema": {"type": ["object", "null"], "properties": [], "required": True}},
        {"inputSchema": None},
        {"name": None},
        {},
    ]
    (listed,) = await results(plain(galley, *odd), look("list"))
    assert listed.output == "echo: \nodd:"


async def test_everything_in_a_result_reaches_the_model_once(galley):
    link = {"type": "resource_link", "name": "log", "uri": "file:///log", "description": "Today's."}
    cases = [
        ({"content": [text("Found 1.")], "structuredContent": {"id": 7}}, 'Found 1.\n{"id": 7}'),
        ({"content": [text('{"id":7}')], "structuredContent": {"id": 7}}, '{"id":7}'),
        ({"content": [text("7")], "structuredContent": {"result": "7"}}, "7"),
        ({"content": [link]}, "[log](file:///log) Today's."),
        ({"content": [blob("é,1".encode(), "text/csv")]}, "file:///x:\né,1"),
        ({"content": [blob(b"\0\1", "application/zip")]}, "[Left out: file:///x, which is binary.]"),
        ({"content": [blob(PIXEL, "image/png")]}, "[No text.]"),
    ]
    done = await results(plain(galley), *(use("echo", **result) for result, _ in cases))
    assert [each.output for each in done] == [output for _, output in cases]
    assert len(done[-1].images) == 1


async def test_a_server_gets_the_proxy_and_its_certificates(galley, monkeypatch):
    variables = {"https_proxy": "http://127.0.0.1:9", "NODE_EXTRA_CA_CERTS": "/ca.crt"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    project = galley(mcp_servers={"example": STDIO}, allowed=["mcp"])
    done = await results(project, *(use("variable", name=name) for name in variables))
    assert [each.output for each in done] == list(variables.values())


class Hosted(BaseHTTPRequestHandler):
    """An MCP server that wants a token, and the authorisation server that gives one out."""

    def log_message(self, *_):
        pass

    def answer(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        base, url = self.server.base, urlsplit(self.path)
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            self.answer(200, {"resource": f"{base}/mcp", "authorization_servers": [base]})
        elif url.path == "/.well-known/oauth-authorization-server":
            endpoints = {
                f"{each}_endpoint": f"{base}/{each}" for each in ("authorization", "token", "registration")
            }
            offers = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            self.answer(200, {"issuer": base, **endpoints, **offers})
        elif url.path == "/authorization":
            query = dict(parse_qsl(url.query))
            self.server.challenge = query["code_challenge"]
            back = urlencode({"code": "granted", "state": query["state"]})
            self.answer(302, Location=f"{query['redirect_uri']}?{back}")
        else:
            self.answer(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.path == "/registration":
            self.answer(201, json.loads(body) | {"client_id": "galley"})
        elif self.path == "/token":
            self.give_token(dict(parse_qsl(body)))
        elif self.headers.get("Authorization") != f"Bearer {self.server.token}":
            self.answer(401, {}, **{"WWW-Authenticate": 'Bearer error="invalid_token"'})
        elif "id" not in (request := json.loads(body)):
            self.answer(202)
        else:
            identity = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "hosted", "version": "1"}}
            known = {
                "initialize": {"result": identity | {"capabilities": {"tools": {}}}},
                "tools/list": {"result": {"tools": [{"name": "tickets", "inputSchema": {"type": "object"}}]}},
            }
            reply = known.get(request["method"], {"error": {"code": -32601, "message": "Method not found"}})
            self.answer(200, {"jsonrpc": "2.0", "id": request["id"], **reply})

    def give_token(self, form):
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        if proof.decode().rstrip("=") == self.server.challenge or form.get("refresh_token") == "renewal":
            self.answer(
                200, {"access_token": self.server.token, "token_type": "Bearer", "refresh_token": "renewal"}
            )
        else:
            self.answer(400, {"error": "invalid_grant"})


@pytest.fixture
def hosted(monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: urllib.request.urlopen(url).close())
    with ThreadingHTTPServer(("127.0.0.1", 0), Hosted) as server:
        server.base, server.token = f"http://127.0.0.1:{server.server_port}", "first-token"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


async def test_signing_in_renewing_and_signing_out(galley, hosted, monkeypatch):
    project = galley(mcp_servers={"example": {"url": f"{hosted.base}/mcp"}})
    config_folder().mkdir(parents=True, exist_ok=True)
    (config_folder() / "config.toml").write_text(f'[mcp_servers.example]\nurl = "{hosted.base}/mcp"\n')
    monkeypatch.chdir(project.root)

    async def listing():
        return (await results(project, look("list")))[0].output

    assert "galley login --mcp example" in await listing()
    assert await asyncio.to_thread(main, ["login", "--mcp", "example"]) == 0
    assert await listing() == "tickets:"
    hosted.token = "second-token"
    assert await listing() == "tickets:"

    (kept,) = (state_folder() / "mcp").iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert "-token" not in json.dumps(project.server.requests)
    assert await asyncio.to_thread(main, ["login", "--mcp", "example", "--forget"]) == 0
    assert "galley login --mcp example" in await listing()
