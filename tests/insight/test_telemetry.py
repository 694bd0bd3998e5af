"""OpenTelemetry, against a collector on loopback."""

import asyncio
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from galley.scripted.replies import call, reply, thinking
from tests.text.test_redaction import TOKEN

FILES = {"private.py": b"private_text = 'caf\xe9'\n"}
TURNS = (
    reply(
        thinking("private thought"),
        call("read_file", path="private.py"),
        call("read_file", path="private2.py"),
    ),
    call("delegate", task="private errand"),
    "private finding",
    "private ending",
)


class Collector(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.status, self.posts = f"http://127.0.0.1:{self.server_port}", 200, []

    @property
    def spans(self):
        requests = [ExportTraceServiceRequest.FromString(body) for _, _, body in self.posts]
        return [span for each in requests for span in each.resource_spans[0].scope_spans[0].spans]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(
            (self.path, self.headers, self.rfile.read(int(self.headers["content-length"])))
        )
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector():
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def traced(galley, *turns, **settings):
    driver = galley(FILES, **settings)
    finished = await driver.run(*turns or ["Done."], task="private task")
    for thread in threading.enumerate():
        if thread.name == "galley-otel":
            await asyncio.to_thread(thread.join)
    return finished


def attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


async def test_a_run_is_one_trace_without_content(galley, collector):
    finished = await traced(galley, *TURNS, otel_endpoint=collector.url)
    [(path, headers, body)] = collector.posts
    assert (path, headers["content-type"]) == ("/v1/traces", "application/x-protobuf")
    assert b"private" not in body
    root, *rest = spans = collector.spans
    names = {span.span_id: span.name for span in spans}
    assert {span.trace_id.hex() for span in spans} == {finished.run}
    assert sorted((span.name, names[span.parent_span_id]) for span in rest) == [
        ("chat claude-haiku-5-5", "execute_tool delegate"),
        *[("chat claude-sonnet-5-6", "invoke_agent galley")] * 3,
        ("execute_tool delegate", "invoke_agent galley"),
        *[("execute_tool read_file", "invoke_agent galley")] * 2,
    ]
    for span in rest:
        assert (
            root.start_time_unix_nano
            <= span.start_time_unix_nano
            < span.end_time_unix_nano
            <= root.end_time_unix_nano
        )
    assert [span.name for span in spans if span.status.code == Status.STATUS_CODE_ERROR] == [
        "execute_tool read_file"
    ]
    usage = finished.usage
    for key, total in (
        ("input_tokens", usage.prompt_tokens),
        ("output_tokens", usage.output_tokens),
        ("cost", usage.cost),
    ):
        assert sum(attributes(span).get(f"gen_ai.usage.{key}", 0) for span in spans) == pytest.approx(total)


async def test_content_goes_along_when_asked_for(galley, collector):
    await traced(galley, *TURNS, otel_endpoint=f"{collector.url}/api/public/otel/", otel_content=True)
    assert collector.posts[0][0] == "/api/public/otel/v1/traces"
    chats = [attributes(span) for span in collector.spans if span.name == "chat claude-sonnet-5-6"]
    told = [json.loads(chat["gen_ai.input.messages"]) for chat in chats]
    assert told[0] == [{"role": "user", "parts": [{"type": "text", "content": "private task"}]}]
    assert "private_text" in told[1][0]["parts"][0]["response"]
    assert [message["parts"][0]["response"] for message in told[2]] == ["private finding"]
    [answer] = json.loads(chats[0]["gen_ai.output.messages"])
    assert [part["type"] for part in answer["parts"]] == ["reasoning", "tool_call", "tool_call"]


async def test_content_goes_without_its_secrets(galley, collector):
    search = call("search", pattern=TOKEN)
    await traced(galley, search, f"It is {TOKEN}.", otel_endpoint=collector.url, otel_content=True)
    sent = b"".join(body for _, _, body in collector.posts)
    assert b"[secret:" in sent and TOKEN.encode() not in sent


async def test_ambient_variables_turn_nothing_on(galley, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    await traced(galley)
    assert not collector.posts
    await traced(galley, otel_endpoint=collector.url)
    assert b"private" not in collector.posts[0][2]


async def test_headers_go_only_to_the_collector_that_they_are_for(galley, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic ZmFrZQ==")
    await traced(galley, otel_endpoint=f"{collector.url}/v1/traces")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "https://another.invalid")
    await traced(galley, otel_endpoint=collector.url)
    sent = [(path, headers["authorization"]) for path, headers, _ in collector.posts]
    assert sent == [("/v1/traces", "Basic ZmFrZQ=="), ("/v1/traces", None)]


async def test_a_failure_is_one_warning_and_the_run_is_done(galley, collector, caplog, monkeypatch):
    collector.status = 401
    with Collector() as closed:
        pass
    for address in (collector.url, closed.url.replace("//", "//user:password@"), "localhost:4318"):
        assert (await traced(galley, otel_endpoint=address)).outcome == "done"
    monkeypatch.setitem(sys.modules, "galley.telemetry.otlp", None)
    await traced(galley, otel_endpoint=collector.url)
    hints = ("status 401", "cannot be reached", "must be an address", "galley-agent[otel]")
    assert all(hint in message for hint, message in zip(hints, caplog.messages, strict=True))
    assert "password" not in caplog.text
