"""The history stays valid, and keeps what matters, in unusual orders of events."""

import base64
import threading

import pytest

from galley.agent import retries
from galley.agent.history import History
from galley.events import Compacted, ReplyFinished, RunStarted, ToolFinished, Usage
from galley.scripted.prompts import Prompts
from galley.scripted.replies import call, fault, pause, reply, thinking
from galley.task import Task
from tests.agent.test_context import EDIT, FILES, LONG, READ, SUMMARISERS, long_work
from tests.support.driver import until

IMAGE = {
    "type": "image",
    "source": {"type": "base64", "media_type": "image/gif", "data": base64.b64encode(b"GIF89a").decode()},
}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_DELAY_SECONDS", 0.001)


def first_message(request):
    return "\n".join(block.get("text", "") for block in request["messages"][0]["content"])


async def test_an_outage_at_the_moment_of_compaction_costs_no_history(galley, server, monkeypatch):
    monkeypatch.setattr(retries, "LONGEST_BACKOFF_SECONDS", 0.001)
    server.context_window = 16_000
    project = galley(LONG, context_window=16_000)

    def outage(_):
        server.author = lambda _: fault(529)
        return fault(529)

    long_work(server, 50, outage)
    assert (await project.run()).outcome == "failed"
    assert not project.of(Compacted)
    long_work(server, 2, SUMMARISERS["works"])
    assert (await project.run(task="Continue.")).outcome == "done"
    assert "much reading" in first_message(server.requests[-1])


@pytest.mark.parametrize(
    ("window", "words"), [(40_000, 15_000), (1_000_000, 160_000)], ids=["to fit", "to save money"]
)
async def test_a_long_task_is_not_compacted_at_every_step(galley, server, window, words):
    server.context_window = window
    project = galley(LONG, context_window=window, max_cost=1000)
    long_work(server, 20, SUMMARISERS["works"])
    assert (await project.run(task="words " * words)).outcome == "done"
    assert len(project.of(Compacted)) <= 4


async def test_no_second_summary_is_asked_for_past_the_cost_limit(galley, server):
    server.context_window = 16_000
    project, summaries = galley(LONG, context_window=16_000, max_cost=0.5), []

    def ramble(request):
        summaries.append(request)
        return reply("word " * 60_000, stop="max_tokens")

    long_work(server, 50, ramble)
    assert ((await project.run()).outcome, len(summaries)) == ("limit", 1)


async def test_a_paused_turn_survives_a_compaction(galley, server):
    server.context_window = 16_000
    project = galley(FILES, context_window=16_000)
    server.author = lambda request: (
        "So far: talk."
        if "Write that summary now" in str(request["messages"][-1])
        else reply("talk " * 400, stop="pause_turn" if len(server.requests) < 30 else None)
    )
    assert (await project.run()).outcome == "done"
    assert project.of(Compacted)


async def test_only_the_latest_version_of_a_rules_file_counts(galley, server):
    server.context_window = 16_000
    project = galley(LONG, context_window=16_000)
    for rule in ("Always hum.", "Never hum.", "Always hum."):
        (project.root / "AGENTS.md").write_text(rule)
        await project.run("Done.")
        assert rule in project.told()
    long_work(server, 30, SUMMARISERS["works"])
    await project.run()
    assert "Always hum." in first_message(server.requests[-1])
    assert "Never hum." not in first_message(server.requests[-1])


@pytest.mark.parametrize("undone_by", ["rewind", "cancel"])
async def test_the_model_hears_that_it_may_edit_again(galley, undone_by):
    project = galley(FILES)
    await project.run("It is one.", task=Task("What is it?", mode="ask"))
    if undone_by == "rewind":
        await project.run("Done.")
        project.session.rewind(project.of(RunStarted)[-1].run)
    else:
        project.start()
        project.session.runner.cancel()
        await project.session.runner.wait()
    await project.run("Done.")
    assert "Edit mode" in project.told()
    await project.run("Done.")
    assert project.told() == "Do the task."


async def test_a_discard_during_a_reply_that_is_cut_off_reaches_the_model(galley, server):
    project, gate = galley(FILES), threading.Event()
    project.start(EDIT, reply(pause(gate), "Long", stop="max_tokens"), "Done.")
    await until(lambda: len(server.requests) == 2)
    project.review.discard(reason="Leave a.py alone.")
    gate.set()
    await project.session.runner.wait()
    assert "Leave a.py alone." in project.told()


@pytest.mark.parametrize(
    "complaint",
    [
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "messages.0.content.1.image.source.base64.data: over the size for requests with many images",
        "Could not process image",
    ],
)
async def test_a_history_with_a_block_that_the_api_refuses_goes_on_without_it(galley, server, complaint):
    project = galley(FILES)
    turns = reply(thinking("Hm."), READ), fault(400, message=complaint), "Done."
    assert (await project.run(*turns, task=Task("Copy this.", images=[IMAGE]))).outcome == "done"
    history = str(server.requests[-1]["messages"])
    assert all(part in history for part in ("Copy this.", "two = 2"))
    assert not any(part in history for part in ("Hm.", "image/gif"))
    assert (await project.run(*[fault(400, message=complaint)] * 2)).outcome == "failed"


def test_a_failed_call_has_only_text_in_its_result():
    history, use = History(), {"type": "tool_use", "id": "a", "name": "mcp", "input": {}}
    fields = {"model": "", "usage": Usage(), "total": Usage(), "seconds": 0, "first_token_seconds": 0}
    history.observe(ReplyFinished(content=[use], stop_reason="tool_use", **fields))
    history.observe(ToolFinished(id="a", name="mcp", output="No.", is_error=True, seconds=0, images=[IMAGE]))
    (result,) = history.now.last_content
    assert (result["content"], result["is_error"]) == ("No.", True)


@pytest.mark.parametrize("reported", [0, 100])
async def test_a_server_that_reports_too_few_tokens_is_not_believed(galley, server, monkeypatch, reported):
    monkeypatch.setattr(Prompts, "charge", lambda *_: {"input_tokens": reported})
    server.context_window = 16_000
    long_work(server, 40, SUMMARISERS["works"])
    project = galley(LONG, context_window=16_000)
    assert (await project.run()).outcome == "done"
    assert project.of(Compacted)


async def test_each_apply_and_revert_is_told_in_one_sentence(galley):
    project = galley(FILES)
    await project.run(reply(EDIT, call("write_file", path="c.py", content="c\n")), "Done.")
    await project.apply()
    await project.review.revert()
    await project.run("Done.")
    assert [project.told().count(words) for words in ("user applied", "user reverted", "c.py")] == [1, 1, 2]


async def test_a_conflict_is_told_again_after_a_rewind(galley):
    project = galley(FILES)
    await project.run(EDIT, "Done.")
    project.type("a.py", FILES["a.py"].replace("= 1", "= 111"))
    await project.run("Done.")
    project.session.rewind(project.of(RunStarted)[-1].run)
    await project.run("Done.")
    assert "conflicts with the user's" in project.told()
