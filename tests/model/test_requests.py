"""What is sent: caching, limits and thinking, and what it costs."""

import threading

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from galley.events import Usage
from galley.model.prices import SELLERS, priced
from galley.scripted.replies import call, fault, pause, reply, thinking
from galley.scripted.rules import ModelCard
from galley.workspace.folders import cache_folder
from tests.model.conversation import SONNET, TOOLS, Conversation, said
from tests.support.driver import until

LONG = "A long system prompt. " * 300
THOUGHTFUL = reply(thinking("Hm."), call("read_file"))


async def test_each_step_reads_all_of_the_last_from_the_cache(server, model):
    server.add(THOUGHTFUL, reply(*[call("read_file")] * 30), "Well.", THOUGHTFUL, "Done.")
    talk = Conversation(model, system=LONG)
    before = 0
    while server.turns:
        usage = (await talk.step()).usage
        assert (usage.cache_read_tokens, usage.input_tokens) == (before, 0)
        before = usage.prompt_tokens
    assert "cache_control" not in repr(talk.messages)


@pytest.mark.parametrize("system", [LONG, ""])
async def test_sessions_share_the_cached_tools_and_system_prompt(server, connect, system):
    server.add("One.", "Two.")
    tools = [{"name": "a", "description": LONG, "input_schema": {"type": "object"}}]
    first = await Conversation(connect(), task="First", system=system, tools=tools).step()
    second = await Conversation(connect(), task="Second", system=system, tools=tools).step()
    assert second.usage.cache_read_tokens > 0.99 * first.usage.prompt_tokens
    assert second.usage.cost < first.usage.cost / 5


async def test_a_rewound_or_replaced_message_is_sent_as_it_is_now(server, model):
    server.author = lambda body: THOUGHTFUL
    talk = Conversation(model)
    for _ in range(4):
        await talk.step()
    talk.messages[2:] = [{"role": "user", "content": [*talk.messages[2]["content"], *said("New")["content"]]}]
    for _ in range(3):
        await talk.step()
    assert server.requests[-1]["messages"][:3] == talk.messages[:3]


async def test_bytes_that_were_not_utf8_are_replaced(server, model):
    server.add(THOUGHTFUL, "Done.")
    talk = Conversation(model, task="caf\udce9", system="\ud800 😀")
    await talk.step(result="na\udcefve")
    await talk.step()
    assert server.results[0].text == "na\ufffdve"
    assert server.requests[1]["system"][0]["text"] == "\ufffd 😀"


async def test_a_request_may_have_no_tools(server, model):
    server.add("Summary.")
    await Conversation(model, tools=[]).step()
    assert "tools" not in server.requests[0]


def limits(model, name):
    traits = model.limits(name)
    return traits.context_window, traits.max_output


async def test_limits_arrive_in_the_background_and_are_remembered(server, connect):
    answer = threading.Event()
    server.models["alias"], server.models_api, server.author = ModelCard(), pause(answer), lambda body: "Hi."
    model = connect()
    talk = Conversation(model, "alias")
    await talk.step()
    assert limits(model, "alias") == (200_000, 32_000)
    answer.set()
    await until(lambda: limits(model, "alias") == (1_000_000, 128_000))
    await talk.step()
    assert [each["max_tokens"] for each in server.requests] == [32_000, 128_000]
    assert server.lookups == ["alias"]
    assert limits(connect(), "alias") == (1_000_000, 128_000)
    assert limits(connect(provider="vertex"), "alias") == (200_000, 32_000)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        (SONNET, {"provider": "vertex"}, (1_000_000, 128_000)),
        ("us.anthropic.claude-opus-4-7", {"provider": "bedrock"}, (1_000_000, 128_000)),
        ("anthropic/claude-sonnet-4.6", {}, (1_000_000, 128_000)),
        ("claude-haiku-4-5", {}, (200_000, 32_000)),
        (SONNET, {"context_window": 40_000}, (40_000, 10_000)),
        ("local", {"max_reply_tokens": 90_000}, (200_000, 90_000)),
    ],
)
async def test_limits_without_the_models_api(connect, name, settings, expected):
    assert limits(connect(**settings), name) == expected


def test_a_gateways_spelling_and_the_one_hour_cache_are_priced():
    written = Usage(cache_write_tokens=100_000)
    assert priced("anthropic", "anthropic/claude-sonnet-5.6", written).cost == 0.25
    assert (
        priced("anthropic", SONNET, Usage(cache_write_tokens=100_000, long_cache_write_tokens=100_000)).cost
        == 0.4
    )


@pytest.mark.parametrize("content", [b"", b'{"a', b"[]", b'{"\xff": 1}'])
async def test_a_damaged_cache_is_replaced(server, connect, content):
    cache_folder().mkdir(parents=True)
    (cache_folder() / "models-1.json").write_bytes(content)
    server.context_window = 500_000
    assert "500,000 tokens" in await connect().diagnose()
    assert connect().limits(SONNET).context_window == 500_000


@pytest.mark.parametrize(
    ("name", "adaptive"),
    [(SONNET, True), ("claude-sonnet-4-6", True), ("claude-haiku-4-5", False), ("unpriced-model", False)],
)
async def test_thinking_and_effort_are_guessed_without_the_models_api(server, connect, name, adaptive):
    server.models_api, server.author = False, lambda body: "Hi."
    usage = (await Conversation(connect(effort="low"), name).step()).usage
    (request,) = server.requests
    assert request.get("thinking") == ({"type": "adaptive", "display": "summarized"} if adaptive else None)
    assert request.get("output_config") == ({"effort": "low"} if adaptive else None)
    assert (usage.cost is None) == (name == "unpriced-model")


async def test_thinking_can_start_in_mid_history(server, model):
    server.models["alias"], server.author = ModelCard(), lambda body: THOUGHTFUL
    talk = Conversation(model, "alias")
    await talk.step()
    await until(lambda: model.limits("alias").context_window == 1_000_000)
    await talk.step()
    talk.name = "claude-haiku-4-5"
    await talk.step()
    assert ["thinking" in each for each in server.requests] == [False, True, False]


async def test_a_wrong_guess_is_corrected_once_from_the_refusals(server, connect):
    server.models_api, server.models[SONNET] = False, ModelCard(200_000, 4096, (), ())
    server.add(fault(400, message="tools.0.custom.eager_input_streaming: Extra inputs are not permitted"))
    server.add(THOUGHTFUL, "Done.")
    tools = [{"name": "a", "input_schema": {"type": "object"}, "eager_input_streaming": True}]
    talk = Conversation(connect(effort="max"), tools=[*tools, *TOOLS])
    await talk.step()
    assert len(server.take_rejections()) == 3
    await talk.step()
    assert ["eager_input_streaming" in each["tools"][0] for each in server.requests] == [True, False, False]


async def test_a_refusal_that_nothing_cures_is_final(server, model):
    server.author = lambda body: fault(400, message="thinking effort eager_input_streaming max_tokens: 9 > 5")
    assert (await Conversation(model).failure()).kind == "fatal"


tokens = st.integers(0, 300_000)


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("anthropic", SONNET),
        ("anthropic", "claude-haiku-5-5"),
        ("bedrock", "us.anthropic.claude-sonnet-4-6"),
        ("vertex", "claude-haiku-4-5@20251001"),
        ("foundry", SONNET),
    ],
)
@given(fresh=tokens, output=tokens, read=tokens, written=tokens)
def test_cost_is_what_the_library_calculates(provider, name, fresh, output, read, written):
    counts = {"output_tokens": output, "cache_read_tokens": read, "cache_write_tokens": written}
    theirs = genai_prices.Usage(input_tokens=fresh + read + written, **counts)
    expected = genai_prices.calc_price(theirs, name, provider_id=SELLERS[provider]).total_price
    assert priced(provider, name, Usage(input_tokens=fresh, **counts)).cost == float(expected)
