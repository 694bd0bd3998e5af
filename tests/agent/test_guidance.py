"""What spares the model a step: the first message, news, and the answers to its slips."""

import datetime
import re
import sys
import time

import pytest

from galley.events import Notice
from galley.scripted.replies import call, pause, reply
from galley.workspace.folders import config_folder
from tests.support.files import write_tree
from tests.support.terminal import git


async def test_wrong_arguments_are_answered_with_the_right_names_at_every_depth(galley, server):
    plan = call("update_plan", steps=[{"text": "Test", "status": "completed"}])
    await galley({"a": "x\n"}).run(reply(plan, call("edit_file", path="a", old_string="x")), "Done.")
    assert server.results[0].text.endswith("takes {steps: [{text, status: active|done|pending}]}.")
    assert server.results[1].text.endswith("takes {path, edits: [{old, new, all?}]}.")


async def test_a_file_written_after_the_news_of_its_removal_is_no_conflict(galley):
    project = galley({"a.txt": "old\n"})
    await project.run(call("read_file", path="a.txt"), "Done.")
    (project.root / "a.txt").unlink()
    await project.run(call("search"), call("write_file", path="a.txt", content="new\n"), "Done.")
    assert str(project.server.requests[-1]["messages"]).count("a.txt was removed outside the draft") == 1
    assert [hunk.conflict for hunk in await project.hunks()] == [False]
    assert project.drafted("a.txt") == "new\n"


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize(
    ("encoding", "sent", "warning"),
    [
        ("utf-8-sig", "Say café.\nHum.", ""),
        ("cp1252", "Say caf\ufffd.\nHum.", "some letters"),
        ("utf-16", "", "left out"),
    ],
)
async def test_rules_arrive_whole_or_the_user_hears_why_not(galley, is_own, encoding, sent, warning):
    project = galley()
    write_tree(
        config_folder() if is_own else project.root, {"AGENTS.md": "Say café.\r\nHum.".encode(encoding)}
    )
    await project.run("Done.")
    assert re.findall(r">\n(.*)\n</rules>", project.told(0), re.DOTALL) == [sent] * bool(sent)
    assert [warning in each.text and "not UTF-8" in each.text for each in project.of(Notice)] == [
        True
    ] * bool(warning)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot change a process's time zone")
async def test_the_cached_prefix_outlasts_a_new_date_and_a_new_branch_between_two_steps(galley, server):
    def move_on():
        before = datetime.date.today()
        patch.setenv("TZ", "EAST-14")
        time.tzset()
        assert datetime.date.today() != before
        git(project.root, "checkout", "-b", "other")

    project = galley({"a.txt": "one\n"})
    git(project.root, "init")
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "WEST+12")
            time.tzset()
            # The service caches nothing shorter than about 1,000 tokens.
            task = "Look. " * 500
            await project.run(reply(pause(move_on), call("read_file", path="a.txt")), "Done.", task=task)
    finally:
        time.tzset()
    first, second = (request.usage for request in server.requests)
    assert second["cache_read_input_tokens"] == first["cache_creation_input_tokens"] > 0
