"""Each failure is one sentence, and says whether to try again."""

import email.utils
import time

import anthropic
import pytest
from anthropic.lib.credentials import AccessToken

from galley.model.failures import RequestTarget, refusal
from galley.model.types import ModelError
from galley.scripted.replies import fault, reply
from galley.scripted.server import KEY, ScriptedServer
from tests.model.conversation import SONNET, Conversation

FAULTS = [
    (fault(400, message="Your credit balance is too low."), "fatal", "add credit"),
    (fault(400, message="Odd\n\x1b[2Jrequest" + "!" * 9000), "fatal", "Odd [2Jrequest"),
    (fault(402), "fatal", "add credit"),
    (fault(403, message="Not in this region"), "fatal", "Not in this region"),
    (fault(404, message="File Not Found"), "fatal", "ANTHROPIC_BASE_URL"),
    (fault(413), "overflow", "too long"),
    (fault(422), "fatal", "refused the request"),
    (fault(429), "transient", "rate"),
    (fault(429, details={"error_code": "enforced_spend_limit_reached"}), "fatal", "raise its limit"),
    (fault(429, details={"error_code": "contract_spend_limit_reached"}), "fatal", "raise its limit"),
    (fault(429, details={"error_code": "ramp_limit_exceeded"}), "transient", "rate"),
    (fault(400, details={"error_code": "media_processing_failed"}), "invalid_history", "refused the request"),
    (
        fault(400, details={"error_code": "image_dimensions_too_large"}),
        "invalid_history",
        "refused the request",
    ),
    (fault(400, details={"error_code": "request_json_values_limit_exceeded"}), "overflow", "too long"),
    *[
        (fault(status), "transient", "overloaded or failing")
        for status in (408, 409, 500, 502, 503, 504, 529)
    ],
    (reply("Hi", error_after=2, error="invalid_request_error"), "fatal", "refused the request"),
]


@pytest.mark.parametrize(("turn", "kind", "advice"), FAULTS)
async def test_faults(server, model, turn, kind, advice):
    server.add(turn)
    error = await Conversation(model).failure()
    assert (error.kind, len(server.requests)) == (kind, 1)
    assert advice in str(error)
    assert len(str(error)) < 500


async def test_retry_after(server, model):
    in_an_hour = email.utils.formatdate(time.time() + 3600, usegmt=True)
    for header, seconds in [
        (7, 7),
        ("0.5", 0.5),
        (0, None),
        (-1, None),
        ("soon", None),
        ("inf", None),
        (None, None),
    ]:
        server.add(fault(429, retry_after=header))
        assert (await Conversation(model).failure()).retry_after == seconds
    server.add(fault(529, retry_after=in_an_hour))
    assert 3000 < (await Conversation(model).failure()).retry_after <= 3600


async def test_an_overflow_teaches_the_window(server, model):
    server.context_window = 5000
    assert (await Conversation(model, task="word " * 5000).failure()).kind == "overflow"
    assert (model.limits(SONNET).context_window, len(server.take_rejections())) == (5000, 1)
    server.add(fault(400, "exceed_context_size_error", "Too big", n_ctx=2048))
    assert (await Conversation(model).failure()).kind == "overflow"
    assert model.limits(SONNET).context_window == 2048


SET_UPS = {
    "no key": ({"ANTHROPIC_API_KEY": None}, SONNET, "set ANTHROPIC_API_KEY"),
    "empty key": ({"ANTHROPIC_API_KEY": ""}, SONNET, "ANTHROPIC_API_KEY"),
    "wrong key": ({"ANTHROPIC_API_KEY": "hidden"}, SONNET, "check ANTHROPIC_API_KEY"),
    "key on two lines": ({"ANTHROPIC_API_KEY": "hidden\nkey"}, SONNET, "ANTHROPIC_API_KEY"),
    "key in curly quotes": ({"ANTHROPIC_API_KEY": "“hidden”"}, SONNET, "ANTHROPIC_API_KEY"),
    "unknown model": ({}, "claude-nope", "no model claude-nope: set `model`"),
    "nobody listens": ({"ANTHROPIC_BASE_URL": "http://me:hidden@127.0.0.1:1"}, SONNET, "check the network"),
    "no scheme": ({"ANTHROPIC_BASE_URL": "127.0.0.1:1"}, SONNET, "ANTHROPIC_BASE_URL"),
    "no address": ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:port"}, SONNET, "ANTHROPIC_BASE_URL"),
}


@pytest.mark.parametrize("case", SET_UPS)
async def test_a_bad_set_up_says_what_to_do(server, connect, monkeypatch, case):
    variables, name, advice = SET_UPS[case]
    for variable, value in variables.items():
        monkeypatch.delenv(variable) if value is None else monkeypatch.setenv(variable, value)
    model = connect(model=name)
    await model.ready()
    *_, error = [await Conversation(model, name).failure() for _ in range(3)]
    with pytest.raises(ModelError) as diagnosis:
        await model.diagnose()
    server.take_rejections()
    assert error.kind == "fatal"
    assert advice in str(error)
    assert "hidden" not in str(error)
    assert str(diagnosis.value) == str(error)


async def test_an_endpoint_that_goes_away_is_worth_another_try(connect, monkeypatch):
    with ScriptedServer(["One.", "Two."]) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        talk = Conversation(connect())
        await talk.step()
    assert [(await talk.failure()).kind for _ in range(5)] == ["transient"] * 5


@pytest.mark.parametrize(("models_api", "words"), [(True, "1,000,000"), (False, "taken to have 1,000,000")])
async def test_diagnosing_spends_nothing(server, model, models_api, words):
    server.models_api = models_api
    assert words in await model.diagnose()
    assert server.requests == []


async def test_a_refused_token_from_a_profile_is_renewed_once(server, connect, monkeypatch):
    tokens = iter(["expired", KEY, "revoked", "revoked"])

    class SignedIn(anthropic.AsyncAnthropic):
        def __init__(self, **options):
            super().__init__(credentials=lambda force_refresh=False: AccessToken(next(tokens)), **options)

    monkeypatch.setattr(anthropic, "AsyncAnthropic", SignedIn)
    server.add("Hello.", fault(401))
    talk = Conversation(connect())
    assert (await talk.failure()).kind == "transient"
    await talk.step()
    assert [(await talk.failure()).kind for _ in range(2)] == ["transient", "fatal"]
    server.take_rejections()


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (429, {"retry-after-ms": "1500", "retry-after": "2"}, ("transient", 1.5)),
        (429, {"retry-after-ms": "soon", "retry-after": "2"}, ("transient", 2)),
        (400, {"x-should-retry": "true"}, ("transient", None)),
        (400, {"x-should-retry": "true", "retry-after": "3"}, ("transient", 3)),
        (500, {"x-should-retry": "false"}, ("fatal", None)),
    ],
)
def test_the_headers_that_the_sdk_obeys_are_obeyed(status, headers, expected):
    error = refusal(status, {}, headers, RequestTarget("anthropic", "host", SONNET))
    assert (error.kind, error.retry_after) == expected
