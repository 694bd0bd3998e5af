"""What the model is told: the first message, rules, news, modes and compaction."""

import json

import pytest

from galley.changes import File
from galley.events import Compacted, Notice, PlanUpdated, Problem, Question
from galley.scripted.replies import call, fault, reply, thinking
from galley.task import Selection, Task
from galley.workspace.folders import config_folder
from tests.support.files import write_tree

FILES = {"a.py": "one = 1\ntwo = 2\nthree = 3\n", "b.py": "four = 4\n"}
READ = call("read_file", path="a.py")
EDIT = call("edit_file", path="a.py", edits=[{"old": "one = 1", "new": "one = 11"}])


async def test_the_first_message_carries_what_the_user_sees(galley, server):
    project = galley({**FILES, "CLAUDE.md": b"\xef\xbb\xbfUse tabs.\r\nBe kind.", "c d.txt": "spaced\n"})
    project.type("a.py", "one = 1\nunsaved = 2\n")
    task = Task(
        'Fix @b.py, @"c d.txt" and the @property.',
        path=str(project.root / "a.py"),
        selection=Selection(2, 2, "unsaved"),
        problems=[Problem(path="a.py", line=2, message="odd name", source="lint")],
    )
    await project.run(call("write_file", path="a.py", content="one = 2\nunsaved = 2\n"), "Done.", task=task)
    for part in (
        "unsaved = 2",
        'lines="2-2"',
        "a.py:2: error: odd name",
        "four = 4",
        "spaced",
        "Use tabs.\nBe kind.",
    ):
        assert part in project.told(0)
    assert project.told(0).endswith(task.text)
    assert not server.results[0].is_error, "the active file counts as read"


async def test_a_secret_is_withheld_as_the_active_file_a_selection_or_rules(galley, server):
    project = galley({".env": "TOKEN=hunter2\n"})
    (project.root / "AGENTS.md").symlink_to(".env")
    path = str(project.root / ".env")
    problems = [Problem(path=".env", line=1, message="hunter2 is weak")]
    await project.run(
        "Done.", task=Task("See @.env", path=path, selection=Selection(1, 1, "hunter2"), problems=problems)
    )
    assert "hunter2" not in json.dumps(server.requests[0]["messages"])
    assert "rules were left out" in project.of(Notice)[0].text


async def test_rules_come_from_the_user_every_root_and_touched_folders(galley, tmp_path):
    roots = [write_tree(tmp_path / name, {"AGENTS.md": f"Rule of {name}."}) for name in ("r1", "r2", "r3")]
    write_tree(
        roots[2], {"sub/CLAUDE.md": "Nested rule.", "sub/deep/x.py": "x\n", "other/AGENTS.md": "Not met."}
    )
    write_tree(config_folder(), {"AGENTS.md": "My own rule."})
    project = galley(roots=roots)
    await project.run(call("read_file", path=str(roots[2] / "sub/deep/x.py")), "Done.")
    assert all(
        rule in project.told(0) for rule in ("My own rule.", "Rule of r1.", "Rule of r2.", "Rule of r3.")
    )
    assert "Nested rule." in project.told(1)
    (roots[0] / "AGENTS.md").write_text("A new rule.")
    await project.run("Done.")
    assert "A new rule." in project.told()
    assert str(project.server.requests[-1]["messages"]).count("Rule of r2.") == 1
    assert "Not met." not in str(project.server.requests[-1]["messages"])


async def test_the_model_hears_once_of_typing_conflicts_and_decisions(galley):
    project = galley(FILES)
    edit_b = call("edit_file", path="b.py", edits=[{"old": "4", "new": "44"}])
    await project.run(READ, reply(EDIT, edit_b, call("write_file", path="c.py", content="c\n")), "Done.")
    _, in_b, in_c = await project.hunks()
    await project.apply([in_b.id])
    project.review.discard([in_c.id], "No new files.")
    project.type("a.py", "one = 111\ntwo = 2\nthree = 3\n")
    await project.run(call("search", pattern="x"), "Done.")
    for part in (
        "applied hunks in b.py",
        "No new files.",
        "+one = 111",
        "conflicts with the user's at a.py:1",
    ):
        assert part in project.told(-2)
    assert project.told() == ""


async def test_an_instruction_comment_is_removed_by_the_proposal(galley):
    written = "# galley: double it\n" + FILES["a.py"]
    project = galley({"a.py": written})
    task = Task("double it", path="a.py", without_instruction=(File(written), File(FILES["a.py"])))
    await project.run("Done.", task=task)
    assert project.drafted("a.py") == FILES["a.py"]


async def test_ask_mode_only_answers(galley, server):
    project = galley(FILES, mode="ask")
    await project.run(EDIT, "It is one.")
    assert server.results[0].is_error
    assert await project.hunks() == []


async def test_a_plan_is_amended_then_approved_and_carried_out(galley, server):
    project = galley(FILES, answers=["Only a.py.", "approve"])
    plan = call("update_plan", steps=[{"text": "Edit a.py", "status": "active"}])
    turns = (EDIT, "Plan: edit both.", "Plan: edit a.py.", reply(plan, EDIT), "Done.")
    await project.run(*turns, task=Task("Improve it.", mode="plan"))
    assert [result.is_error for result in server.results] == [True, False, False]
    assert [question.text.split("\n")[0] for question in project.of(Question)] == list(turns[1:3])
    assert "Only a.py." in project.told(2)
    assert project.of(PlanUpdated)[0].steps[0].text == "Edit a.py"
    assert len(await project.hunks()) == 1


async def test_an_unapproved_plan_is_not_carried_out(galley):
    project = galley(FILES, interactive=False, mode="plan")
    finished = await project.run("Plan: edit.")
    assert (finished.outcome, finished.summary) == ("done", "Plan: edit.")


def long_work(server, steps, summarise):
    """A model that reads a new page at each step, with thinking, and summarises as told."""
    taken = []

    def author(request):
        if "Write that summary now" in str(request["messages"][-1]["content"][-1]):
            return summarise(request)
        taken.append(request)
        if len(taken) == 1:
            return call("update_plan", steps=[{"text": "Read it all", "status": "active"}])
        page = call("read_file", path="long.txt", offset=len(taken) * 7 % 5000 + 1, limit=60)
        return reply(thinking("Next."), page) if len(taken) < steps else "Done."

    server.author = author
    return taken


LONG = {
    "long.txt": "".join(f"line {n} of a long and dull file\n" for n in range(6000)),
    "AGENTS.md": "Always hum.",
}
SUMMARISERS = {
    "works": lambda _: "So far: much reading.",
    "calls a tool first": lambda request: READ if request.get("tools") else "So far: much reading.",
    "fails": lambda _: fault(500),
}


@pytest.mark.parametrize("summarise", SUMMARISERS.values(), ids=SUMMARISERS)
async def test_compaction_keeps_the_task_the_rules_the_plan_and_recent_turns(galley, server, summarise):
    server.context_window = 16_000
    project = galley(LONG, context_window=16_000)
    taken = long_work(server, 50, summarise)
    assert (await project.run(task="Read the long file.")).outcome == "done"
    assert len(project.of(Compacted)) >= 2
    opening = "\n".join(block["text"] for block in taken[-1]["messages"][0]["content"])
    assert all(opening.count(part) == 1 for part in ("Always hum.", "[active] Read it all"))
    assert "Read the long file." in opening
    assert ("much reading" in opening) == (summarise is not SUMMARISERS["fails"])
    assert all(len(request["messages"]) >= 3 for request in taken[1:])


async def test_an_overflow_is_recovered_from_where_the_window_was_believed_larger(galley, server):
    server.context_window = 12_000
    project = galley(LONG, context_window=100_000)
    long_work(server, 40, SUMMARISERS["works"])
    assert (await project.run()).outcome == "done"
    assert server.take_rejections()


async def test_a_task_that_cannot_fit_ends_with_the_cause(galley, server):
    server.context_window = 8000
    finished = await galley(context_window=8000).run(*["Summary."] * 4, task="word " * 20_000)
    assert finished.outcome == "failed"
    assert "window" in finished.reason
    server.take_rejections()


async def test_a_thousand_steps_in_a_small_window_are_never_rejected_and_resume(galley, server):
    server.context_window = 40_000
    project = galley(LONG, context_window=40_000, max_steps=1000, max_cost=1000, max_tokens=10**9)
    long_work(server, 1000, SUMMARISERS["works"])
    finished = await project.run()
    assert (finished.outcome, finished.steps) == ("done", 1000)
    await project.app.close()
    again = galley(context_window=40_000)
    again.client.latest_session()
    assert (await again.run()).outcome == "done"
