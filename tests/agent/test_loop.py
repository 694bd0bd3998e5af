"""The loop, through the real SDK: stop reasons, faults, limits and cancelling."""

import asyncio
import threading

import pytest

from galley.agent import retries
from galley.events import Notice, Question, ReplyDropped, ReplyFinished, Steered, ToolFinished, ToolStarted
from galley.scripted.replies import call, fault, pause, reply, thinking
from galley.task import Task
from tests.support.driver import until

FILES = {"a.py": "one = 1\ntwo = 2\n", "b.py": "three = 3\n"}
READ = call("read_file", path="a.py")
EDIT = call("edit_file", path="a.py", edits=[{"old": "one = 1", "new": "one = 11"}])


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(retries, "LONGEST_BACKOFF_SECONDS", 0.001)


def create(number):
    return call("write_file", path=f"new{number}.txt", content="text\n")


async def test_results_return_in_one_message_as_in_strict_order(galley, server):
    project = galley(FILES)
    calls = reply(thinking("Look, then edit."), "Working.", READ, EDIT, READ, call("nope"), call("read_file"))
    finished = await project.run(calls, "All done.")
    assert (finished.outcome, finished.summary, finished.steps) == ("done", "All done.", 2)
    assert len(server.requests[1]["messages"]) == 3
    before, _, after, unknown, invalid = server.results
    assert "one = 11" not in before.text
    assert "one = 11" in after.text
    assert unknown.is_error and "read_file" in unknown.text
    assert invalid.is_error and "path" in invalid.text
    assert (project.root / "a.py").read_text() == FILES["a.py"]


async def test_history_only_grows_and_is_cached(galley, server):
    project = galley(FILES)
    await project.run(reply(thinking("Hm."), READ), reply(thinking("So."), EDIT), "Done.")
    finished = await project.run("Again.", task="And now?")
    assert finished.usage.cache_read_tokens > 10 * finished.usage.input_tokens
    assert finished.usage.cost > 0
    assert [len(request["messages"]) for request in server.requests] == [1, 3, 5, 7]


async def test_a_call_starts_while_its_reply_streams_and_is_not_offered_until_it_ends(galley):
    project, gate = galley(FILES), threading.Event()
    project.start(reply(EDIT, pause(gate), "More."), "Done.")
    await until(lambda: project.of(ToolFinished))
    assert not project.of(ReplyFinished)
    assert await project.hunks() == []
    gate.set()
    await project.session.runner.wait()
    assert len(await project.hunks()) == 1


BAD_ENDS = {
    "cut off": (reply(EDIT, create(1).truncated(), stop="max_tokens"), "done"),
    "overloaded in mid-stream": (reply(EDIT, "More.", error_after=5), "done"),
    "ended early": (reply(EDIT, "More.", cut_after=5), "done"),
    "connection dropped": (reply(EDIT, "More.", drop_after=5), "done"),
    "schema": (reply(EDIT, stop="schema_enforcement_failed"), "done"),
    "refusal": (reply(EDIT, stop="refusal"), "failed"),
    "unknown": (reply(EDIT, stop="something_new"), "failed"),
    "overloaded": (fault(529), "done"),
    "rate limit": (fault(429, retry_after=0), "done"),
    "rate limit for an hour": (fault(429, retry_after=3600), "failed"),
    "bad request": (fault(400), "failed"),
}


@pytest.mark.parametrize(("bad", "outcome"), BAD_ENDS.values(), ids=BAD_ENDS)
async def test_a_reply_that_ends_badly_leaves_no_trace(galley, server, bad, outcome):
    project = galley(FILES)
    finished = await project.run(create(0), bad, "Done.")
    assert finished.outcome == outcome
    assert bool(finished.reason) == (outcome == "failed")
    assert [file.path for file in (await project.review.proposal()).files] == ["new0.txt"]
    assert len(project.of(ReplyDropped)) == 1
    assert "one = 11" not in str(server.requests[-1]["messages"])


async def test_a_stream_cut_at_every_event_is_retried(galley):
    project = galley(FILES)
    for events in range(1, 12):
        whole = (thinking("Hm."), "Text.", create(events))
        finished = await project.run(reply(*whole, cut_after=events), "Nothing to do.")
        assert (finished.outcome, await project.hunks()) == ("done", [])


async def test_a_read_in_a_dropped_reply_does_not_count_as_seen(galley, server):
    project = galley(FILES)
    await project.run(
        reply(READ, "More.", cut_after=6), call("write_file", path="a.py", content="x\n"), READ, "Done."
    )
    assert server.results[0].is_error
    assert "two = 2" in server.results[1].text


async def test_cut_off_replies_are_asked_to_be_smaller_a_bounded_number_of_times(galley, server):
    project = galley(FILES)
    server.author = lambda _: reply(create(1).truncated(), stop="max_tokens")
    finished = await project.run()
    assert (finished.outcome, len(server.requests)) == ("limit", 4)
    assert "smaller pieces" in project.told()


async def test_a_lasting_fault_ends_the_run_and_the_session_goes_on(galley, server):
    project = galley(FILES)
    finished = await project.run(*[fault(503)] * (1 + retries.FREE_RETRIES))
    assert finished.outcome == "failed" and finished.reason.endswith("Try again later.")
    assert (await project.run("Back.")).outcome == "done"


async def test_a_paused_turn_is_sent_back(galley, server):
    finished = await galley(FILES).run(reply("Half", stop="pause_turn"), "The rest.")
    assert finished.summary == "The rest."
    assert server.requests[1]["messages"][-1]["role"] == "assistant"


@pytest.mark.parametrize(
    "limit", [{"max_steps": 3}, {"max_tokens": 5000}, {"max_cost": 0.01}, {"max_minutes": 0.01}], ids=str
)
async def test_endless_calls_stop_at_a_limit_and_can_be_continued(galley, server, limit):
    project = galley(FILES, **{"max_steps": 100_000} | limit)
    server.author = lambda _: create(len(server.requests))
    finished = await project.run()
    assert finished.outcome == "limit"
    assert next(iter(limit)) in finished.reason
    server.author = lambda _: "Done."
    assert (await project.run(task="Continue.")).outcome == "done"


async def test_waiting_for_the_user_is_not_counted(galley):
    project = galley(FILES, max_minutes=0.02)
    project.client.model.warm_up()
    await project.run("Warm.")
    project.start(call("ask_user", question="Which?", options=["this", "that"]), "Done.")
    (question,) = await until(lambda: project.of(Question))
    await asyncio.sleep(1.3)
    project.session.questions.answer(question.id, "neither, really")
    assert (await project.session.runner.wait()).outcome == "done"
    assert project.server.results[-1].text == "neither, really"


@pytest.mark.parametrize(
    "cycle", [[READ], [READ, call("search", pattern="one")]], ids=["one call", "two calls"]
)
async def test_repeating_calls_get_one_warning_and_then_end_the_run(galley, server, cycle):
    project = galley(FILES)
    server.author = lambda _: cycle[len(server.requests) % len(cycle)]
    finished = await project.run()
    assert finished.outcome == "stuck"
    assert str(server.requests[-1]["messages"]).count("same calls") == 1


async def test_cancel_in_mid_reply_keeps_the_draft_so_far(galley):
    project, gate = galley(FILES), threading.Event()
    project.start(create(0), reply(EDIT, pause(gate)))
    await until(lambda: len(project.of(ToolFinished)) == 2)
    project.session.runner.cancel()
    assert (await project.session.runner.wait()).outcome == "cancelled"
    gate.set()
    assert [file.path for file in (await project.review.proposal()).files] == ["new0.txt"]
    assert (await project.run("Fine.")).outcome == "done"


async def test_cancel_between_a_call_and_its_result_leaves_a_valid_history(galley, server):
    project = galley(FILES)
    project.start(reply(call("ask_user", question="Well?"), EDIT))
    await until(lambda: project.of(Question))
    project.session.runner.cancel()
    await project.session.runner.wait()
    assert project.session.questions.waiting == []
    assert (await project.run("Fine.")).outcome == "done"
    assert [result.is_error for result in server.results] == [True, True]


async def test_cancel_at_once_still_ends_the_run(galley):
    project = galley(FILES)
    project.start()
    project.session.runner.cancel()
    assert (await project.session.runner.wait()).outcome == "cancelled"


@pytest.mark.parametrize("during", [READ, "Done already."], ids=["a call", "the closing words"])
async def test_a_message_during_a_run_steers_its_next_step(galley, server, during):
    project, gate = galley(FILES), threading.Event()
    project.start(reply(pause(gate), during), "As you wish.")
    await until(lambda: server.requests)
    project.start(task="Use tabs.")
    gate.set()
    assert (await project.session.runner.wait()).summary == "As you wish."
    assert project.told() == "Use tabs."
    assert len(project.of(Steered)) == 1


@pytest.mark.parametrize(
    ("first", "second", "text"), [("ask", "edit", "one = 11"), ("edit", "ask", "one = 1")]
)
async def test_a_task_in_another_mode_gets_a_run_of_its_own(galley, server, first, second, text):
    project, gate = galley(FILES), threading.Event()
    project.start(reply(pause(gate), "First."), EDIT, "Second.", task=Task("One.", mode=first))
    project.start(task=Task("Two.", mode=second))
    gate.set()
    assert (await project.session.runner.wait()).summary == "Second."
    assert project.drafted("a.py").splitlines()[0] == text


async def test_a_message_that_comes_too_late_for_its_run_reaches_the_next(galley, server):
    project, gate = galley(FILES, max_steps=1), threading.Event()
    project.start(reply(pause(gate), READ))
    await until(lambda: server.requests)
    project.start(task="Use tabs.")
    gate.set()
    assert (await project.session.runner.wait()).outcome == "limit"
    await project.run("Done.", task="Continue.")
    assert project.told() == "Use tabs.\nContinue."


async def test_an_unknown_price_is_said_and_the_token_limit_holds(galley, server):
    project = galley(FILES, model="unpriced-model", max_tokens=5000)
    server.author = lambda _: create(len(server.requests))
    finished = await project.run()
    assert (finished.outcome, finished.usage.cost) == ("limit", None)
    assert ["price" in notice.text for notice in project.of(Notice)] == [True]


async def test_helpers_run_at_once_on_the_small_model_and_only_read(galley, server):
    project, both = galley(FILES), threading.Barrier(2, timeout=20)

    def author(request):
        messages = request["messages"]
        if request["model"] != project.client.settings.small_model:
            first = reply(call("delegate", task="First?"), call("delegate", task="Second?"))
            return [first, call("write_file", path="a.py", content="x\n"), "Done."][len(messages) // 2]
        if len(messages) == 1:
            return reply(pause(both.wait), READ, EDIT, call("delegate", task="Deeper?"))
        return f"Answer to {messages[0]['content'][0]['text']}"

    server.author = author
    finished = await project.run()
    last = server.requests[-1]["messages"]
    assert [block["content"] for block in last[2]["content"]] == ["Answer to First?", "Answer to Second?"]
    assert "two = 2" not in str(last), "what a helper read stays out of the model's context"
    assert last[4]["content"][0]["is_error"], "and does not count as read by it"
    assert (finished.steps, await project.hunks()) == (7, [])
    assert len({event.helper for event in project.of(ToolStarted)}) == 3
