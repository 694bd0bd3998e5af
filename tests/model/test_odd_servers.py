"""Gateways and small servers that bend the protocol."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from galley.model.assembly import Assembly
from galley.model.types import Call, Delta
from tests.model.conversation import Conversation

USE = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {"path": "a.py"}}
MESSAGE = {
    "type": "message",
    "content": [{"type": "text", "text": "Looking."}, USE],
    "stop_reason": "tool_use",
    "usage": {"input_tokens": 7, "output_tokens": 3},
}


def streamed(*blocks):
    events = [
        *(
            {"type": "content_block_start", "index": n, "content_block": each}
            for n, each in enumerate(blocks)
        ),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


@pytest.fixture
def answering(connect, monkeypatch):
    """A conversation with a server that gives one answer, with status 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", self.server.kind)
            self.end_headers()
            self.wfile.write(self.server.body.encode())

    def talk(kind, body):
        listener.kind, listener.body = kind, body
        threading.Thread(target=listener.handle_request, daemon=True).start()
        return Conversation(connect())

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{listener.server_port}")
        yield talk


async def test_a_whole_message_in_place_of_a_stream_is_taken(answering):
    talk = answering("application/json", json.dumps(MESSAGE))
    reply = await talk.step()
    assert talk.items[:-1] == [Delta("Looking."), Call("toolu_1", "read_file", {"path": "a.py"})]
    assert (reply.content, reply.stop_reason, reply.usage.tokens) == (MESSAGE["content"], "tool_use", 10)


async def test_a_stream_that_is_labelled_as_json_is_still_read(answering):
    assert (await answering("application/json", streamed(USE)).step()).content == [USE]


@pytest.mark.parametrize(
    ("kind", "body", "advice"),
    [
        ("text/html", "<!doctype html><title>Sign in</title>", "ANTHROPIC_BASE_URL"),
        ("application/json", '{"choices": []}', "ANTHROPIC_BASE_URL"),
        ("application/json", '{"error": {"type": "billing_error", "message": "Empty"}}', "add credit"),
    ],
)
async def test_another_kind_of_answer_names_its_cause_at_once(answering, kind, body, advice):
    error = await answering(kind, body).failure()
    assert error.kind == "fatal"
    assert advice in str(error)


def test_a_signature_that_comes_twice_is_kept_once():
    assembly, block = Assembly(), {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    for event in (
        {"type": "content_block_start", "content_block": block},
        {"type": "content_block_delta", "delta": {"type": "signature_delta", "signature": "signed"}},
        {"type": "content_block_start", "index": 1, "content_block": USE},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    ):
        assembly.add(event)
    assert assembly.finish()[0] == [block, USE]


async def test_calls_that_share_an_id_each_get_their_own(answering):
    talk = answering("text/event-stream", streamed(USE, USE, USE))
    ids = [block["id"] for block in (await talk.step()).content]
    assert len(set(ids)) == 3
    assert [call.id for call in talk.items[:-1]] == ids
