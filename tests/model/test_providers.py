"""The SDK's cloud clients, with dummy credentials, against a loopback gateway to the scripted server."""

import base64
import json
import struct
import sys
import threading
import zlib
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from types import SimpleNamespace

import httpx2
import pytest

from galley.scripted.replies import call, fault, reply, thinking
from galley.scripted.server import KEY
from tests.model.conversation import SONNET, Conversation

PATHS = {
    "bedrock": f"/model/global.anthropic.{SONNET}/invoke-with-response-stream",
    "vertex": f"/projects/dummy/locations/global/publishers/anthropic/models/{SONNET}:streamRawPredict",
    "foundry": "/v1/messages",
}


def aws_frame(event):
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    fields = {b":message-type": b"event", b":event-type": b"chunk"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


class Gateway(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, str(self.headers)))
        body.pop("anthropic_version", None)
        answer = self.server.upstream.post("/v1/messages", json={**body, "model": SONNET, "stream": True})
        content = answer.content
        if answer.is_success and self.path == PATHS["bedrock"]:
            content = b"".join(aws_frame(line[6:]) for line in content.splitlines() if line[:6] == b"data: ")
        self.send_response(answer.status_code)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def gateway(server, monkeypatch):
    headers = {"x-api-key": KEY, "anthropic-version": "2023-06-01"}
    with (
        ThreadingTCPServer(("127.0.0.1", 0), Gateway) as listener,
        httpx2.Client(base_url=server.url, headers=headers) as listener.upstream,
    ):
        listener.seen = []
        url = f"http://127.0.0.1:{listener.server_address[1]}"
        variables = {
            **{f"ANTHROPIC_{provider.upper()}_BASE_URL": url for provider in PATHS},
            "ANTHROPIC_FOUNDRY_API_KEY": "cloud-dummy",
            "ANTHROPIC_VERTEX_PROJECT_ID": "dummy",
            "CLOUD_ML_REGION": "global",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "cloud-dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        # Google's own search for credentials would end at a metadata address.
        credentials = SimpleNamespace(token="cloud-dummy", expired=False, refresh=lambda request: None)
        monkeypatch.setattr("google.auth.default", lambda *_, **__: (credentials, "dummy"))
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        yield listener
        listener.shutdown()


@pytest.mark.parametrize("provider", PATHS)
async def test_a_conversation(server, gateway, connect, provider):
    server.add(reply(thinking("Hm."), call("read_file", path="é.py")), "Done.", fault(429))
    talk = Conversation(connect(provider=provider))
    assert (await talk.step()).content[1]["input"] == {"path": "é.py"}
    assert (await talk.step()).usage.cost > 0
    assert (await talk.failure()).kind == "transient"
    assert [path for path, _ in gateway.seen] == [PATHS[provider]] * 3
    assert all("cloud-dummy" in headers and KEY not in headers for _, headers in gateway.seen)
    assert server.lookups == []


@pytest.mark.parametrize(
    ("provider", "variable"), [("vertex", "CLOUD_ML_REGION"), ("foundry", "ANTHROPIC_FOUNDRY_API_KEY")]
)
async def test_a_missing_variable_is_named_and_can_be_supplied(server, gateway, connect, provider, variable):
    talk = Conversation(connect(provider=provider))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(variable)
        assert variable in str(await talk.failure())
    server.add("Done.")
    await talk.step()


async def test_a_missing_extra_is_named(gateway, connect, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "galley-agent[bedrock]" in str(await Conversation(connect(provider="bedrock")).failure())
