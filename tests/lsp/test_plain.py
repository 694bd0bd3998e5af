"""The interface of editors with no plugin: code actions, messages and the documents in `.galley/`."""

import os
import subprocess
import threading

import pytest

from galley.scripted.replies import call, fault, pause, reply
from tests.lsp.scripts import edit
from tests.support.editor import ReplyError
from tests.support.files import write_tree
from tests.support.programs import require

LINES = "".join(f"line{number} = {number}\n" for number in range(20))
TWO_EDITS = reply(edit("a.py", "line1 = 1", "one = 1"), edit("a.py", "line15 = 15", "fifteen = 15"))


async def document_with(editor, words):
    """The document that was shown last, once it says this."""
    await editor.until(lambda: editor.shown and words in editor.text(editor.shown[-1]))
    return editor.shown[-1]


async def reviewing(editor, server, turn=TWO_EDITS):
    server.add(turn, "Renamed them.")
    await editor.command("galley.run", "Rename.")
    return await document_with(editor, "Renamed them.")


def last_message(server):
    return "\n".join(block.get("text", "") for block in server.requests[-1]["messages"][-1]["content"])


async def test_only_choosing_an_instruction_starts_a_run_and_the_proposal_removes_it(connect, server, root):
    editor = await connect({"a.py": "x = 1\n# galley: name it\ny = 2\n"}, "generic")
    subprocess.run([require("git"), "init", "-q", root], check=True)
    editor.open("a.py")
    assert await editor.actions("a.py", "x = 1") == {}
    assert await editor.actions("a.py", "name it", only=["source.fixAll"]) == {}
    stale, _ = (await editor.actions("a.py", "name it")).values()
    editor.type("a.py", " well", after="name it")
    with pytest.raises(ReplyError, match="comment has changed"):
        await editor.command("galley.run", *stale["command"]["arguments"])
    assert not server.requests

    server.add(edit("a.py", "y = 2", "why = 2"), "Named it.")
    await editor.choose("Galley: “name it well”", "a.py", "name it")
    review = await document_with(editor, "-# galley: name it well")
    assert all(words in editor.text(review) for words in ("| Named it.", "Checks: Untested", "Cost: 2 steps"))
    assert ".galley" not in subprocess.check_output(["git", "status", "--short"], cwd=root, text=True)
    await editor.choose("Apply all", review)
    assert editor.text("a.py") == "x = 1\nwhy = 2\n"
    await editor.message("Applied 1 hunk in 1 file.")
    await editor.until(lambda: editor.progress[-1]["kind"] == "end")
    assert [each["kind"] for each in editor.progress if each["kind"] != "report"] == ["begin", "end"]


async def test_a_selection_and_a_diagnostic_offer_tasks(connect, server):
    editor = await connect({"a.py": "total = price * 2\n"}, "generic")
    editor.open("a.py")
    titles = await editor.actions("a.py", "price * 2", select=True)
    assert [title.split()[1] for title in titles] == ["Fix", "Explain", "Document", "Write", "list"]
    assert await editor.actions("a.py", "t", select=True) == {}
    server.add("It doubles the price. " * 9, "Nothing to fix.")
    await editor.choose("Explain the selection", "a.py", "price * 2", select=True)
    await document_with(editor, "| It doubles the price.")
    assert '<selection lines="1-1">\nprice * 2\n' in last_message(server)

    diagnostic = {"range": editor.span("a.py", "price"), "message": "Undefined name", "severity": 1}
    await editor.choose("Fix “Undefined name”", "a.py", "price", diagnostics=[diagnostic])
    await editor.message("Nothing to fix.")
    assert "a.py:1: error: Undefined name" in last_message(server)


async def test_a_user_who_is_typing_keeps_the_focus_and_has_not_been_shown_the_proposal(connect, server):
    editor, typed = await connect({"a.py": LINES, "b.py": ""}, "neovim"), threading.Event()
    server.add(TWO_EDITS, reply(pause(typed), "Done."))
    await editor.command("galley.run", "Rename.")
    editor.type("b.py", "typing")
    await editor.command("galley.sessions")
    typed.set()
    await editor.message("1 file to review")
    await editor.until(lambda: editor.diagnostics.get(editor.path("b.py")))
    assert not editor.shown
    with pytest.raises(ReplyError, match="not been shown"):
        await editor.command("galley.apply")

    await editor.choose("open the review", "b.py")
    await editor.choose("Apply this file", await document_with(editor, "+one = 1"), "+one")
    assert "fifteen" in editor.text("a.py") and editor.diagnostics[editor.path("b.py")] == []


@pytest.mark.parametrize("kind", ["generic", "helix", "eglot"])
async def test_the_review_follows_what_is_done_in_it(connect, server, root, kind):
    editor = await connect({"a.py": LINES, ".galley/review-999999999-1.diff": "abandoned"}, kind)
    editor.open("a.py")
    review = await reviewing(editor, server)
    where = {"textDocument": {"uri": editor.uri(review)}}
    lenses = await editor.request("textDocument/codeLens", where)
    assert [lens["range"]["start"] for lens in lenses if lens["command"]["title"] == "Apply this hunk"] == [
        editor.span(review, heading)["start"] for heading in ("@@ -1,", "@@ -13,")
    ]
    for text, line in (("line14 =", 14), ("line15 =", 15), ("line16 =", 16)):
        position = editor.span(review, text)["start"]
        target = await editor.request("textDocument/definition", {**where, "position": position})
        assert (target["uri"], target["range"]["start"]["line"]) == (editor.uri("a.py"), line)

    await editor.choose("Apply this hunk", review, "+fifteen")
    await editor.choose("Discard this hunk", await document_with(editor, "# 1 hunk"), "+one")
    review = await document_with(editor, "Nothing is pending")
    assert editor.text("a.py") == LINES.replace("line15", "fifteen")
    await editor.choose("Revert the last apply", review)
    review = await document_with(editor, "+fifteen")
    await editor.until(lambda: editor.text("a.py") == LINES)
    if kind != "generic":
        await editor.until(lambda: not [path for path in editor.modified() if path.parent.name == ".galley"])
    assert sorted(os.listdir(root / ".galley")) == [".gitignore", review.name]
    await editor.stop()
    assert not (root / ".galley").exists()


@pytest.mark.parametrize("kind", ["neovim", "helix"])
async def test_a_conflict_appears_and_is_resolved_and_comments_revise(connect, server, kind):
    editor = await connect({"a.py": LINES}, kind)
    review = await reviewing(editor, server)
    editor.type("a.py", "mine = 1", over="line1 = 1")
    if kind == "helix":
        while "Refresh" not in str(await editor.actions(review)):
            pass
        await editor.choose("Refresh", review)
    await editor.choose("Keep my text", await document_with(editor, "# CONFLICT"), "+one")
    review = await document_with(editor, "# 1 hunk")

    editor.type(review, "- call it XV\n", after="+fifteen = 15\n")
    server.add(edit("a.py", "fifteen", "XV"), "Revised.")
    await editor.choose("Revise from my comments", review)
    review = await document_with(editor, "Revised.")
    assert "On a.py:16: - call it XV" in str(server.requests[2]["messages"][-1])
    assert "call it XV" not in editor.text(review)


async def test_a_hunk_whose_old_lines_were_changed_in_the_review_cannot_be_applied(connect, server):
    editor = await connect(
        {"a.py": LINES, "galley.toml": 'check = ["true"]\n'}, "generic", arguments=["--allow", "shell"]
    )
    review = await reviewing(editor, server)
    editor.type(review, "-uno = 1", over="-line1 = 1")
    assert not [title for title in await editor.actions(review, "-uno") if title.startswith(("Apply", "Put"))]
    await editor.choose("Refresh", review)
    await document_with(editor, "-line1 = 1")
    assert "-uno = 1" in editor.text(review) and "Apply all" in await editor.actions(review)
    await editor.choose("Run the checks", review)
    await editor.message("The check passes")


async def test_a_check_of_one_hunk_does_not_pass_for_the_whole_draft(connect, server):
    editor = await connect(
        {"a.py": LINES, "galley.toml": 'check = ["true"]\n'}, "generic", arguments=["--allow", "shell"]
    )
    await editor.choose("with this hunk alone", await reviewing(editor, server), "+one")
    await editor.until(lambda: "passed on 1 picked hunk alone" in str(editor.progress))
    await editor.command("galley.open", "transcript")
    await document_with(editor, "* Check true: passed on 1 picked hunk alone")


async def test_a_question_goes_with_its_folder(connect, server, root):
    editor = await connect({"a.py": ""}, "helix")
    editor.open("a.py")
    server.add(call("ask_user", question="Which?", options=["this", "that"]))
    await editor.command("galley.run", "Go.")
    await editor.until(lambda: editor.diagnostics.get(editor.path("a.py")))
    change = {"added": [], "removed": [{"uri": root.as_uri(), "name": root.name}]}
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": change})
    await editor.until(lambda: not editor.diagnostics[editor.path("a.py")])


async def test_questions_are_noticed_and_answered_without_a_dialog(connect, server):
    editor = await connect({"a.py": "", "galley.toml": ""}, "helix", arguments=["--set", "confinement=none"])
    editor.open("a.py")
    hidden = "echo short" + " " * 500 + "; echo hidden"
    server.add(
        call("run_shell", command="echo hello"),
        call("run_shell", command=hidden),
        call("ask_user", question="What name?"),
        reply(pause(threading.Event()), "."),
    )
    await editor.command("galley.run", "Go.")
    await editor.message("echo hello")
    assert (
        "echo hello"
        in (await editor.until(lambda: editor.diagnostics.get(editor.path("a.py"))))[0]["message"]
    )
    await editor.choose("Allow once", await document_with(editor, "echo hello"))

    transcript = await document_with(editor, "echo hidden")
    assert not [title for title in await editor.actions("a.py") if "Allow" in title]
    await editor.choose("Deny", transcript)

    transcript = await document_with(editor, "? What name?")
    editor.type(transcript, "Ada\nLovelace", after="code action\n")
    await editor.choose("Answer: “Ada", transcript)
    await editor.until(lambda: len(server.results) == 3)
    assert "hello" in server.results[0].text and server.results[1].is_error
    assert "Ada\nLovelace" in server.results[2].text
    await editor.choose("cancel the run", "a.py")
    await editor.message("You cancelled it")
    assert editor.diagnostics[editor.path("a.py")] == []


async def test_a_plan_is_read_approved_and_steered_in_the_transcript(connect, server):
    editor, steered = await connect({"a.py": LINES}, "neovim"), threading.Event()
    server.add("1. Rename two lines.", reply("Starting.", pause(steered), *TWO_EDITS.parts), "Done.")
    await editor.command("galley.run", task="Rename.", mode="plan")
    await editor.choose("approve the plan", await document_with(editor, "? Carry out this plan?"))
    transcript = await document_with(editor, "| Starting.")
    editor.type(transcript, "Be brief.", after="code action\n")
    await editor.choose("Steer the run", transcript)
    await document_with(editor, "> Be brief.")
    steered.set()
    await document_with(editor, "+one = 1")
    assert "Be brief." in last_message(server)


async def test_an_editor_with_dialogs_gets_one_and_can_cancel_from_its_progress(connect, server):
    editor = await connect({}, "generic")
    editor.dialog_answer = "that"
    server.add(
        call("ask_user", question="Which?", options=["this", "that"]), reply(pause(threading.Event()), ".")
    )
    await editor.command("galley.run", "Go.")
    await editor.until(lambda: server.results and editor.progress)
    assert "that" in server.results[0].text
    editor.notify("window/workDoneProgress/cancel", {"token": editor.progress[0]["token"]})
    assert (await editor.finished())["outcome"] == "cancelled"
    server.add(fault(400, message="No such luck"))
    await editor.command("galley.run", "Again.")
    await editor.message("No such luck")


async def test_sessions_are_listed_resumed_rewound_and_deleted(connect, server):
    editor = await connect({"a.py": LINES}, "neovim")
    editor.open("a.py")
    await reviewing(editor, server)
    await editor.choose("start a new session", "a.py")
    await document_with(editor, "no session yet")
    server.add("Hello.")
    await editor.run("Greet.")

    await editor.choose("list the sessions", "a.py")
    sessions = await document_with(editor, "> Greet.")
    await editor.choose("Resume “Rename.”", sessions, "> Rename.")
    await editor.choose("Rewind to before run 1", await document_with(editor, "| Renamed them."), "| Renamed")
    assert (await editor.command("galley.proposal"))["files"] == []
    await editor.until(lambda: "Renamed them." not in editor.text(editor.shown[-1]))
    # The rewind moves its session to the top of the list.
    await editor.until(lambda: "> Rename." in editor.text(sessions).partition("> Greet.")[0])
    await editor.choose("Delete “Greet.”", sessions, "> Greet.")
    await editor.until(lambda: "Greet." not in editor.text(sessions))


async def test_nothing_is_written_through_a_link(connect, server, root):
    outside = write_tree(root.with_name("outside"), {"precious": "kept"})
    (root / ".galley").symlink_to(outside)
    editor = await connect({"a.py": LINES}, "generic")
    server.add(TWO_EDITS, "Done.")
    await editor.run()
    await editor.message("is a link or a file")

    (root / ".galley").unlink()
    (root / ".galley").mkdir()
    name = f"review-{editor.process.pid}-1.diff"
    for each in (".gitignore", name, f"{name}.new"):
        (root / ".galley" / each).symlink_to(outside / "precious")
    await editor.command("galley.open", "review")
    await document_with(editor, "+one = 1")
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"precious": "kept"}


async def test_comments_that_were_saved_but_not_sent_outlast_the_server(connect, server, root):
    editor = await connect({"a.py": LINES}, "generic")
    review = await reviewing(editor, server)
    editor.type(review, "- call it XV\n", after="+fifteen = 15\n")
    editor.save(review)
    await editor.stop()
    (kept,) = root.glob(".galley/review-*.unsent")
    assert "call it XV" in kept.read_text()


async def test_a_job_is_announced_and_can_be_stopped_from_any_file(connect, server):
    editor = await connect({"a.py": ""}, "generic", arguments=["--allow", "shell"])
    editor.open("a.py")
    server.add(call("run_shell", command="python3 -m http.server 0 --bind 127.0.0.1", background=True), "Up.")
    await editor.run()
    await editor.message("http://127.0.0.1:")
    await editor.choose("stop job 1", "a.py")
    await editor.message("stopped by the user")
