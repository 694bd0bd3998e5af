"""What spares the model a step: the first message, news, and the answers to its slips."""

import json
import os

import pytest

from galley.scripted.replies import call, reply

ENVIRONMENT = {".gitignore": ".venv\n", ".venv/pyvenv.cfg": "", ".venv/bin/pytest": ""}


async def test_the_prompt_and_the_tools_stay_under_eight_kilobytes(galley, server):
    await galley().run("Done.")
    (request,) = server.requests
    assert len(json.dumps([request["system"], request["tools"]])) < 8000


@pytest.mark.parametrize(
    ("files", "is_active", "is_named"),
    [(ENVIRONMENT, False, True), (ENVIRONMENT, True, False), ({}, False, False)],
)
async def test_a_python_environment_off_the_path_is_named(galley, monkeypatch, files, is_active, is_named):
    project = galley(files)
    if is_active:
        monkeypatch.setenv("PATH", str(project.root / ".venv/bin"), prepend=os.pathsep)
    await project.run("Done.")
    assert (".venv/bin/, which is not on the PATH" in project.told(0)) == is_named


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
