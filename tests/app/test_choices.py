"""What a user sets for one session, compaction on request, and a run that Galley's closing cut short."""

import threading

import pytest

from galley.errors import GalleyError, UsageError
from galley.events import Compacted, Notice, TextDelta
from galley.scripted.replies import call, fault, pause, reply
from galley.task import Task
from tests.support.driver import until


def last_item(session):
    return [*session.transcript.items.values()][-1]


async def test_a_choice_holds_for_its_session_also_after_a_resume(galley, server):
    project = galley()
    project.client.choose(project.session, {"model": "claude-opus-5-6", "effort": "low", "check": ["false"]})
    assert project.session.transcript.state.model == "claude-opus-5-6"
    with pytest.raises(UsageError, match="Use one of"):
        project.client.choose(project.session, {"effort": "huge"})
    await project.run("Done.")
    await project.app.close()
    again = galley()
    state = again.client.latest_session().transcript.state
    assert 0 < state.context_tokens < state.context_window
    await again.run("Done.")
    assert [check.command for check in again.review.settings.checks] == ["false"]
    again.client.new_session()
    await again.run("Done.")
    sent = [(request["model"], request.get("output_config")) for request in server.requests]
    assert sent == [("claude-opus-5-6", {"effort": "low"})] * 2 + [(again.client.settings.model, None)]


async def test_compacting_on_request(galley, server):
    project = galley({"a.txt": "word\n" * 2000})
    with pytest.raises(GalleyError, match="nothing to compact"):
        project.session.runner.compact(project.client)
    await project.run(call("read_file", path="a.txt"), "It is long.")
    for turn in (fault(400), "So far: a long file."):
        server.add(turn)
        project.session.runner.compact(project.client)
        await project.session.runner.wait()
    (failure,), (compacted,) = project.of(Notice), project.of(Compacted)
    assert "as it was" in failure.text and compacted.tokens_after < compacted.tokens_before / 2
    assert (await project.run("Done.")).outcome == "done"
    assert "So far: a long file." in str(server.requests[-1]["messages"][0])


async def test_closing_in_mid_reply_keeps_its_text_and_gives_the_true_cause(galley):
    project, never = galley(), threading.Event()
    project.start(reply("So far", pause(never), "unsaid"))
    await until(lambda: "".join(each.text for each in project.of(TextDelta)) == "So far")
    await project.app.close()
    never.set()
    *_, said, ending = galley().client.latest_session().transcript.items.values()
    assert (said.text, ending.title) == ("So far", "Interrupted")


@pytest.mark.parametrize("reopened", [0, 2])
@pytest.mark.parametrize(("answer", "mode"), [("Yes, go ahead!", "edit"), ("yes, but add tests", "plan")])
async def test_a_plan_takes_plain_agreement_also_after_a_restart(galley, server, reopened, answer, mode):
    project = galley()
    project.start("The plan.", "Next.", task=Task("Plan it.", mode="plan"))
    await until(lambda: project.session.question)
    for _ in range(reopened):
        await project.app.close()
        (project := galley()).client.latest_session()
    (prompt,) = project.session.transcript.waiting
    project.client.answer(project.session, prompt.question, answer)
    await until(lambda: len(server.requests) == 2)
    assert project.session.transcript.state.mode == mode
    assert not project.session.transcript.items[prompt.id].waiting


@pytest.mark.parametrize(
    ("turn", "setting", "needs_key"),
    [
        (call("read_file", path="a"), "max_steps", False),
        (fault(401), "", True),
        (fault(404, message="model"), "model", False),
    ],
)
async def test_an_ending_says_what_to_change_as_data(galley, turn, setting, needs_key):
    project = galley(max_steps=1)
    await project.run(turn)
    ending = last_item(project.session)
    assert (ending.setting, ending.needs_key) == (setting, needs_key)
    assert ending.problem and "`" not in ending.problem and "ANTHROPIC" not in ending.problem
