"""Replies, whole and broken, through the real SDK."""

import asyncio
import contextlib
import json
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from galley.model.assembly import Assembly
from galley.model.types import INVALID_JSON, Call, Delta, ModelError, Progress
from galley.scripted.replies import call, pause, reply, thinking
from tests.model.conversation import Conversation
from tests.support.driver import until

READ = call("read_file", path="a.py")
PARTS = (thinking("Hm."), "Reading.", READ)
EVENTS = 13


@pytest.mark.parametrize("overlap", [False, True])
async def test_a_reply_streams_and_can_be_sent_back(server, model, overlap):
    server.add(reply(*PARTS, " \n", call("list"), overlap=overlap), "Done.")
    talk = Conversation(model)
    first = await talk.step()
    assert talk.items[:3] == [Progress(), Delta("Hm.", thinking=True), Delta("Reading.")]
    calls = [(item.name, item.input) for item in talk.items if isinstance(item, Call)]
    assert calls == [("read_file", {"path": "a.py"}), ("list", {})]
    assert [block["type"] for block in first.content] == ["thinking", "text", "tool_use", "tool_use"]
    assert first.stop_reason == "tool_use"
    assert first.usage.output_tokens == server.requests[0].usage["output_tokens"]
    assert (await talk.step()).content == [{"type": "text", "text": "Done."}]
    assert server.requests[0].connection == server.requests[1].connection


async def test_a_call_arrives_while_the_reply_goes_on(server, model):
    go = threading.Event()
    server.add(reply(READ, pause(go), "More."))
    stream = Conversation(model).stream()
    assert (await anext(stream)).input == {"path": "a.py"}
    go.set()
    assert [item async for item in stream][-1].stop_reason == "tool_use"


async def test_a_large_input_arrives_whole(server, model):
    content = 'print("é😀\\n")\r\n' * 25_000
    server.add(call("write_file", content=content))
    assert (await Conversation(model).step()).content[0]["input"] == {"content": content}


@pytest.mark.parametrize("how", ["cut_after", "drop_after", "error_after"])
async def test_a_stream_broken_at_any_event_is_worth_another_try(server, model, how):
    talk = Conversation(model)
    for count in range(EVENTS):
        server.add(reply(*PARTS, **{how: count}))
        error = await talk.failure()
        assert error.kind == "transient"
        assert (error.usage.cost > 0) == (count > 0)
    server.add(reply(*PARTS, **{how: EVENTS}))
    assert len((await talk.step()).content) == 3


async def test_a_stall_ends_unless_the_reply_is_whole(server, connect):
    server.add(reply(*PARTS, stall_after=3))
    error = await Conversation(connect(stall_seconds=0.2)).failure()
    assert (error.kind, "stopped answering" in str(error)) == ("transient", True)
    server.add(reply(*PARTS, stall_after=EVENTS))
    assert (await Conversation(connect(stall_seconds=3600)).step()).stop_reason == "tool_use"


async def test_broken_json_is_kept_as_text_and_can_be_sent_back(server, model):
    server.add(reply(READ.truncated(), READ), "Done.")
    talk = Conversation(model)
    await talk.step()
    assert [item.input for item in talk.items[:2]] == [{INVALID_JSON: '{"path": "a.py'}, READ.input]
    await talk.step()


@pytest.mark.parametrize(
    ("parts", "kept"), [((READ, READ.truncated()), 2), ((READ.truncated(),), 1), ((thinking("Hm."),), 0)]
)
async def test_what_is_left_after_max_tokens_can_be_sent_back(server, model, parts, kept):
    server.add(reply(*parts, stop="max_tokens"), "Done.")
    talk = Conversation(model)
    cut = await talk.step()
    assert (cut.stop_reason, len(cut.content)) == ("max_tokens", kept)
    assert sum(isinstance(item, Call) for item in talk.items) == kept
    await talk.step()


@pytest.mark.parametrize("stop", ["pause_turn", "refusal", "a_reason_of_next_year"])
async def test_any_stop_reason_is_passed_on(server, model, stop):
    server.add(reply(thinking("Hm."), "So", stop=stop), "Done.")
    talk = Conversation(model)
    assert (await talk.step()).stop_reason == stop
    await talk.step()


async def test_cancelling_does_not_wait_for_the_model(server, model):
    server.add(reply("Start", pause(threading.Event())), reply("Start", pause(threading.Event())), "Done.")
    talk = Conversation(model)
    task = asyncio.create_task(talk.step())
    await until(lambda: talk.items)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    async with contextlib.aclosing(talk.stream()) as abandoned:
        await anext(abandoned)
    assert (await talk.step()).stop_reason == "end_turn"


async def test_one_waiter_giving_up_during_the_import_does_not_fail_another(server, model):
    server.add("Done.")
    first, second = (asyncio.create_task(Conversation(model).step()) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).stop_reason == "end_turn"


def test_constructing_imports_nothing_heavy():
    program = (
        "import sys; from galley.model.client import *; import galley.scripted.server;"
        "AnthropicModel(Settings()).limits('any');"
        "sys.exit(' '.join({'anthropic', 'httpx2', 'pydantic', 'genai_prices'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def assemble(events):
    assembly = Assembly()
    for event in events:
        assembly.add(event)
    return assembly.finish()[0]


ENDING = [{"type": "message_delta", "delta": {"stop_reason": "tool_use"}}, {"type": "message_stop"}]
TOOL_USE = {"type": "tool_use", "id": "a", "name": "b"}
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(st.text(), values, max_size=3), st.integers(1, 9), st.booleans())
def test_an_input_survives_any_split(value, size, escaped):
    units = json.dumps(value, ensure_ascii=escaped).encode("utf-16-le")
    pieces = [
        units[at : at + 2 * size].decode("utf-16-le", "surrogatepass")
        for at in range(0, len(units), 2 * size)
    ]
    deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    events = [{"type": "content_block_delta", "delta": delta} for delta in deltas]
    start = {"type": "content_block_start", "content_block": TOOL_USE}
    assert assemble([start, *events, *ENDING]) == [{**TOOL_USE, "input": value}]


def shaped(kinds, **fields):
    return st.fixed_dictionaries({"type": st.sampled_from(kinds)}, optional=fields)


scraps = st.sampled_from(["", " ", "a", "{", "{}", "[]", "\ud800", None, 1, [], {}])
blocks = shaped(["text", "thinking", "tool_use", "new"], id=scraps, name=scraps, input=scraps, text=scraps)
deltas = shaped(["text_delta", "input_json_delta", "new"], text=scraps, partial_json=scraps)
events = shaped(
    [
        "message_start",
        "content_block_start",
        "content_block_start",
        "content_block_delta",
        "content_block_stop",
    ],
    index=st.integers(0, 1),
    content_block=blocks,
    delta=deltas,
)


@given(st.lists(events | scraps, max_size=5))
def test_any_events_give_sound_content_or_a_passing_error(stream):
    try:
        content = assemble([*stream, *ENDING])
    except ModelError as error:
        assert error.kind == "transient"
    else:
        assert all(block["text"].strip() for block in content if block["type"] == "text")
        assert all(isinstance(block["input"], dict) for block in content if block["type"] == "tool_use")
