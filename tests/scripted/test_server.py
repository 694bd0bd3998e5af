"""The scripted server, as the real SDK sees it."""

import json
import socket
import threading

import anthropic
import httpx2
import pytest

from galley.scripted.replies import call, fault, pause, reply, thinking
from galley.scripted.server import KEY, ScriptedServer

MARK = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "read_file", "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def use(id):
    return {"type": "tool_use", "id": id, "name": "read_file", "input": {}}


def result(id, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **more}


HELLO = user(text("Hello"))
BASE = {"model": "claude-sonnet-5-6", "max_tokens": 2000, "messages": [HELLO]}


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(trust_env=False, headers={"anthropic-version": "2023-06-01"}) as client:
        yield client


@pytest.fixture
def post(server, http):
    def send(key=KEY, **fields):
        content = json.dumps({**BASE, **fields})
        return http.post(f"{server.url}/v1/messages", content=content, headers={"x-api-key": key})

    return send


@pytest.fixture
def sdk(server):
    with anthropic.Anthropic(max_retries=0) as client:
        yield client


def test_a_stream_adds_up_to_the_plain_reply(server, sdk):
    turn = reply(thinking("Hm. " * 40), "Reading. " * 20, call("read_file", name="é" * 99))
    server.add(turn, turn)
    plain = sdk.messages.create(**BASE)
    with sdk.messages.stream(**BASE) as stream:
        streamed = stream.get_final_message()
    for message in (plain, streamed):
        assert message.stop_reason == "tool_use"
        assert message.content[0].signature == plain.content[0].signature
        assert message.content[1].text == "Reading. " * 20
        assert message.content[2].input == {"name": "é" * 99}
        assert message.usage.output_tokens == plain.usage.output_tokens > 100
    first, second = server.requests
    assert first.arrived <= first.finished <= second.arrived
    assert first.connection == second.connection


def test_turns_may_be_strings_calls_functions_and_faults(server, post):
    server.add("Hi", call("a"), lambda body: body["model"], fault(429, retry_after=7))
    assert post().json()["stop_reason"] == "end_turn"
    assert post().json()["stop_reason"] == "tool_use"
    assert post().json()["content"] == [text("claude-sonnet-5-6")]
    limited = post()
    assert (limited.status_code, limited.headers["retry-after"]) == (429, "7")
    assert limited.json()["error"]["type"] == "rate_limit_error"


def schema(**fields):
    return {"tools": [{"name": "a", "input_schema": {"type": "object", **fields}}]}


def history(*messages):
    return {"messages": [HELLO, *messages]}


REJECTED = {
    "Invalid API key": {"key": "wrong"},
    "model: claude-nope": {"model": "claude-nope"},
    "temperature: Extra inputs": {"temperature": 0},
    "colour: Extra inputs": history(user(text("a", colour=1))),
    "at least one message": {"messages": []},
    "non-empty content": history(user()),
    "non-whitespace": history(user(text(" \n"))),
    "not valid JSON": history(user(text("a\udce9"))),
    "first message": {"messages": [assistant(text("a")), HELLO]},
    "immediately after: a": history(assistant(use("a")), HELLO),
    "immediately after: b": history(assistant(use("a"), use("b")), user(result("a"))),
    "immediately after: c": history(assistant(use("c")), user(text("first"), result("c"))),
    "immediately after: d": history(assistant(use("d"))),
    "blocks: a": history(user(result("a"))),
    "blocks: b": history(assistant(use("b")), user(result("b"), result("b"))),
    "ids must be unique": history(*[assistant(use("a")), user(result("a"))] * 2),
    "cannot be empty": history(assistant(use("a")), user(result("a", "", is_error=True))),
    "not allowed in user": history(user(use("a"))),
    "prefill": history(assistant(text("Sure"))),
    "Found 5": {**history(user(*[text("a", **MARK)] * 4)), **MARK},
    "should match pattern": {"tools": [{**TOOL, "name": "read file"}]},
    "names must be unique": {"tools": [TOOL, TOOL]},
    "should be 'object'": schema(type="string"),
    "top level": schema(anyOf=[]),
    "schema is invalid": schema(properties={"a": {"type": "str"}}),
    "JSON schema is invalid": schema(properties={"a": {"$ref": "#/$defs/Gone"}}),
    "while providing tools": {"tool_choice": {"type": "none"}},
    "forcing a tool": {"tools": [TOOL], "tool_choice": {"type": "any"}},
    "adaptive thinking is not": {"model": "claude-haiku-4-5", "thinking": {"type": "adaptive"}},
    "enabled thinking is not": {"thinking": {"type": "enabled", "budget_tokens": 1024}},
    "effort": {"model": "claude-haiku-4-5", "output_config": {"effort": "low"}},
    "128001 > 128000": {"max_tokens": 128_001},
    "prompt is too long": {"model": "claude-haiku-4-5", **history(user(text("a" * 900_000)))},
    "no turn": {},
}


@pytest.mark.parametrize("complaint", REJECTED)
def test_rejects(server, post, complaint):
    response = post(**REJECTED[complaint])
    assert complaint in response.json()["error"]["message"]
    assert [each.status for each in server.take_rejections()] == [response.status_code]


@pytest.mark.parametrize("change", ["nothing", "breakpoint", "thinking", "system", "tools", "message"])
def test_thinking_is_bound_to_what_precedes_it(server, post, change):
    server.add(reply(thinking("Hm."), "Hi"), "Bye")
    thought, words = post(system="Be brief.", tools=[TOOL]).json()["content"]
    first = {"breakpoint": user(text("Hello", **MARK)), "message": user(text("Hullo"))}.get(change, HELLO)
    response = post(
        system="Be long." if change == "system" else "Be brief.",
        tools=[] if change == "tools" else [TOOL],
        messages=[
            first,
            assistant({**thought, "thinking": "Ha."} if change == "thinking" else thought, words),
            HELLO,
        ],
    )
    assert response.is_success == (change in ("nothing", "breakpoint"))
    assert all("signature" in each.message for each in server.take_rejections())


def test_a_paused_turn_may_come_last(server, post):
    server.add(reply("So far", stop="pause_turn"), "Done")
    assert post(**history(assistant(*post().json()["content"]))).is_success


def test_results_are_listed_once_in_order(server, post):
    server.add("a", "b")
    first = [assistant(use("a")), user(result("a", [text("one")]))]
    post(**history(*first))
    post(**history(*first, assistant(use("b")), user(result("b", "two", is_error=True))))
    assert [(each.text, each.is_error) for each in server.results] == [("one", False), ("two", True)]


@pytest.mark.parametrize(("blocks", "hit"), [(19, True), (20, False)])
def test_the_cache_looks_back_twenty_blocks(server, post, blocks, hit):
    server.add("a", "b")
    long = text("word " * 2000)
    written = post(messages=[user(long)], **MARK).json()["usage"]["cache_creation_input_tokens"]
    usage = post(messages=[user(long, *[text("more")] * blocks)], **MARK).json()["usage"]
    assert written > 2000
    assert usage["cache_read_input_tokens"] == (written if hit else 0)


def test_a_pause_holds_the_rest_of_the_reply(server, sdk):
    go = threading.Event()
    server.add(reply("Before", pause(go), "After"))
    with sdk.messages.stream(**BASE) as stream:
        assert next(stream.text_stream) == "Before"
        assert server.requests[0].finished is None
        go.set()
        assert list(stream.text_stream) == ["After"]


def test_pacing_sets_the_least_time_that_a_reply_takes(server, post):
    server.add(reply("word" * 100, first_token=0.02, rate=5000))
    post()
    assert server.requests[0].finished - server.requests[0].arrived >= 0.039


def test_a_failing_script_is_a_rejection(server, post):
    server.add(lambda body: body["absent"])
    assert post().status_code == 400
    assert "KeyError" in server.take_rejections()[0].message


def test_the_models_api_can_be_turned_off():
    with ScriptedServer(context_window=40_000) as server:
        sdk = anthropic.Anthropic(base_url=server.url)
        assert sdk.models.retrieve("claude-haiku-4-5").max_input_tokens == 40_000
        server.models_api = False
        with pytest.raises(anthropic.NotFoundError):
            sdk.models.retrieve("claude-haiku-4-5")


def test_a_client_that_gives_up_while_sending_is_not_rejected(server):
    with socket.create_connection(("127.0.0.1", httpx2.URL(server.url).port)) as connection:
        connection.sendall(b"POST /v1/messages HTTP/1.1\r\ncontent-length: 99\r\n\r\n{")
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    assert server.rejections == []
