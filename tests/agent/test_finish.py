"""Ending with `finish`: no request that only reports, and a real verdict without any settings."""

import tomllib

import pytest

from galley.app.items import Ending, Reply, Step
from galley.scripted.replies import call, reply
from galley.task import Task

FILES = {"a.py": "value = 1\n"}
CHECK = "grep -q 'value = 2' a.py"


def edit(new=2, old=1):
    return call("edit_file", path="a.py", edits=[{"old": f"value = {old}", "new": f"value = {new}"}])


def finish(*check):
    return call("finish", report="I set it to 2.", check=list(check))


@pytest.fixture
def project(galley):
    return galley(FILES, allowed=("shell",))


async def test_one_request_edits_checks_and_reports(project):
    finished = await project.run(reply(edit(), finish(CHECK)))
    assert (finished.outcome, finished.summary, len(project.server.requests)) == ("done", "I set it to 2.", 1)
    *_, report, check, ending = project.session.transcript.items.values()
    assert (type(report), type(check), type(ending)) == (Reply, Step, Ending)
    assert (report.text, check.status) == ("I set it to 2.", "passed")
    proposal = await project.review.proposal()
    assert proposal.verdict == "passed" and "The agent chose" in proposal.details[-1].text
    assert tomllib.loads(proposal.details[-1].output) == {"check": [CHECK]}


async def test_the_model_hears_of_a_failure_and_cannot_drop_the_check_by_naming_none(project):
    await project.run(reply(edit(3), finish(CHECK)), finish())
    assert f"The check `{CHECK}` failed" in project.told()
    assert "fails" in (await project.review.gate()).obstacle
    await project.run(edit(2, old=3), "Fixed.")
    assert (await project.review.proposal()).verdict == "passed"


async def test_a_wrong_command_can_be_corrected(project):
    await project.run(reply(edit(), finish("grep 2 b.py")), finish("grep 2 c.py"), finish(CHECK))
    proposal = await project.review.proposal()
    assert (proposal.verdict, [check.command for check in proposal.checks]) == ("passed", [CHECK])


@pytest.mark.parametrize(
    "other",
    [edit(old=7), edit("("), call("run_shell", command="false"), call("run_shell", command="false | cat")],
    ids=["refused", "syntax error", "exit status", "pipeline"],
)
async def test_it_does_not_end_a_reply_in_which_something_went_wrong(project, other):
    finished = await project.run(reply(other, finish("true")), "I saw it.")
    assert finished.summary == "I saw it." and "You have not finished" in project.told()
    assert [check.command for check in project.review.checks] == ["true"]


async def test_chosen_checks_run_beside_the_configured_ones_and_never_in_their_place(galley):
    project = galley(FILES, allowed=("shell",), check=["false", CHECK])
    await project.run(reply(edit(), finish("true", CHECK)), "It is meant to fail.")
    proposal = await project.review.proposal()
    assert (proposal.verdict, sorted(check.command for check in proposal.checks)) == (
        "failed",
        ["false", CHECK, "true"],
    )


async def test_a_chosen_check_needs_approval_like_any_command(galley, tmp_path):
    project = galley(FILES, confinement="none", answers=["deny"])
    await project.run(reply(edit(), finish(f"touch '{tmp_path}/mark'")))
    assert not (tmp_path / "mark").exists() and (await project.review.proposal()).verdict != "failed"


async def test_they_end_with_their_draft_and_come_back_with_a_rewind(project):
    await project.run(reply(edit(), finish(CHECK)))
    second = await project.run(finish("true"))
    project.session.rewind(second.run)
    assert [check.command for check in project.review.checks] == [CHECK]
    await project.apply()
    await project.run(edit(3, old=2), "Done.")
    assert (await project.review.proposal()).verdict == "untested"


async def test_in_ask_mode_it_gives_the_answer_and_runs_nothing(project):
    finished = await project.run(finish("false"), task=Task("Why?", mode="ask"))
    assert finished.summary == "I set it to 2." and not (await project.review.proposal()).checks
