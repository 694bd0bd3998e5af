"""`galley run` on a pseudo-terminal."""

import errno
import json
import sys
import threading

from galley.apply import disk
from galley.scripted.replies import call, pause, reply
from galley.terminal.keyboard import Keyboard
from tests.support.files import tree_state, write_tree

LINES = "".join(f"line {number}.\n" for number in range(40))
PROMPT = "? help"


def edits(*numbers):
    return call("edit_file", path="a.txt", edits=[{"old": f"line {n}.", "new": f"new {n}."} for n in numbers])


def edited(*numbers):
    return "".join(f"{'new' if n in numbers else 'line'} {n}.\n" for n in range(40))


def told(server):
    return json.dumps(server.requests[-1]["messages"])


def test_a_weakened_test_is_named_while_the_review_waits(terminal, server, project):
    test = "import unittest, app\nclass T(unittest.TestCase):\n    def test_%s(self): assert app.X %s\n"
    write_tree(
        project, {"app.py": "X = 1\n", "test_a.py": test % ("one", "== 1"), "test_b.py": test % ("any", "")}
    )
    change = call("edit_file", path="app.py", edits=[{"old": "1", "new": "22"}])
    finish = call("finish", report="Changed.", check=[f"{sys.executable} -Bm unittest"])
    server.add(reply(change, call("delete_file", path="test_a.py"), finish))
    user = terminal("run", "--allow", "shell", "Do it")
    user.expect("test_a.T.test_one")


def test_pick_discard_follow_up_check_and_revert(terminal, server, project):
    write_tree(project, {"a.txt": LINES})
    server.add(edits(1, 10, 20), "Done.", edits(30), "Added.")
    user = terminal("run", "--allow", "shell", "--check", "grep -c new a.txt", "Do it")
    user.expect("3 hunks in 1 file", "The check passes on this draft.", "1/3")
    user.answer(PROMPT, "d too loud")
    user.answer("1/2", "also do line 30")
    user.expect("Added.")
    assert "too loud" in told(server) and "also do line 30" in told(server)
    user.answer("1/3", "y")
    user.answer("2/3", "y")
    user.answer("3/3", "b")
    user.answer("2/3", "n")
    user.answer("3/3", "y")
    user.answer("have not run on just those", "c")
    user.expect("│ 2", "passed")
    assert (project / "a.txt").read_text() == LINES
    user.answer("apply them", "y")
    assert user.finish() == 0
    assert b"\x1b[32m+ " in user.raw and b"\x1b[6n" not in user.raw
    assert (project / "a.txt").read_text() == edited(10, 30)

    user = terminal("run", "--continue")
    user.answer("1/1", "r")
    user.expect("Reverted 2 hunks")
    assert (project / "a.txt").read_text() == LINES
    user.answer("1/3", "a")
    assert user.finish() == 0
    assert (project / "a.txt").read_text() == edited(10, 20, 30)


def test_conflicts_and_sensitive_hunks_are_each_asked(cli, terminal, server, project):
    write_tree(project, {"a.txt": LINES})
    sensitive = [call("write_file", path=f"z/.vscode/{name}", content="x\n") for name in "ab"]
    server.add(reply(edits(1, 10, 20), *sensitive), "Done.")
    cli("run", "Do it")
    user = terminal("run", "--continue")
    user.expect("1/5", PROMPT)
    write_tree(project, {"a.txt": LINES.replace("line 10.", "mine 10.").replace("line 1.", "mine 1.")})
    user.press("a\r")
    user.answer("You changed this too", "m")
    user.answer("You changed this too", "t")
    user.answer("- mine 10.", "y")
    user.answer("z/.vscode/a  create  sensitive", "a")
    user.answer("leave it in the draft", "n")
    user.answer("z/.vscode/b  create  sensitive", "y")
    assert user.finish() == 0
    assert (project / "a.txt").read_text() == edited(10, 20).replace("line 1.", "mine 1.")
    assert [path.name for path in (project / "z/.vscode").iterdir()] == ["b"]


def test_the_exit_status_follows_the_check_of_what_was_picked(cli, terminal, server, project):
    write_tree(project, {"a.txt": LINES})
    server.add(edits(1, 20), "Done.")
    user = terminal("run", "--allow", "shell", "--check", "grep 'new 20' a.txt", "Do it")
    user.expect("The check passes on this draft.", "1/2")
    user.answer(PROMPT, "y")
    user.answer("2/2", "n")
    user.answer("have not run on just those", "c")
    user.answer("A check fails on just those", "y")
    assert user.finish() == 1
    assert (project / "a.txt").read_text() == edited(1)
    assert "✗ exit status 1 on 1 picked hunk alone" in cli("replay").out.decode()


def test_a_pass_that_went_stale_during_the_review_is_not_applied_unasked(terminal, server, project):
    write_tree(project, {"a.txt": LINES, "b.txt": "good\n"})
    server.add(edits(1), "Done.")
    user = terminal("run", "--allow", "shell", "--check", "grep good b.txt", "Do it")
    user.expect("The check passes on this draft.")
    write_tree(project, {"b.txt": "bad\n"})
    user.answer(PROMPT, "y")
    user.answer("has changed since it was tested", "n")
    user.finish()
    assert (project / "a.txt").read_text() == LINES


def test_an_apply_that_only_partly_arrives_fails(cli, server, project, monkeypatch):
    write_tree(project, {"a.txt": LINES})
    server.add(reply(edits(1), call("write_file", path="b.txt", content="b\n")), "Done.")
    cli("run", "Do it")
    write_file, keys = disk.write_file, iter("aq")

    def fill_the_disk(path, file):
        if path.endswith("b.txt"):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_file(path, file)

    async def press(*_):
        return next(keys)

    monkeypatch.setattr(disk, "write_file", fill_the_disk)
    monkeypatch.setattr(Keyboard, "read", press)
    monkeypatch.setattr("galley.cli.options.has_terminal", lambda: True)
    done = cli("run", "--continue")
    assert done.status == 1 and "No space left" in done.err and "The draft keeps 1 hunk" in done.err
    assert (project / "a.txt").read_text() == edited(1)


def test_steering_a_plan_questions_and_an_approval(terminal, server, project):
    steered = threading.Event()
    server.add(reply("Thinking it over, ", pause(steered), "so far."), "The plan.", "A better plan.")
    server.add(call("ask_user", question="Which?", options=["tabs", "spaces"]))
    server.add(call("run_shell", command="echo made > b.txt"), call("run_shell", command="ls", access="host"))
    server.add("Done.")
    user = terminal("run", "--mode", "plan", "--set", "confinement=none", "Do it")
    user.expect("Thinking it")
    user.answer("Type to steer", "keep it short")
    user.expect("> keep it short\n")
    user.press("add tes")
    user.expect("tes")
    steered.set()
    user.answer("y approve", "ts")
    user.expect("A better plan.")
    user.answer("y approve", "Approve")
    user.answer("A number", "2")
    user.answer("y allow", "what")
    user.answer("Answer with one of", "y")
    user.expect("real workspace")
    user.answer("r review", "r")
    user.answer(PROMPT, "y")
    user.expect("Applied 1 hunk")
    user.answer("r review", "n")
    assert user.finish() == 0
    assert "keep it short" in told(server) and "Amend the plan: add tests" in told(server)
    assert [result.is_error for result in server.results] == [False, False, True]
    assert server.results[0].text == "spaces" and (project / "b.txt").read_text() == "made\n"


def test_ctrl_c_keeps_the_draft_and_nothing_steers_the_terminal(terminal, server, project):
    hostile = "\x1b]0;title\x07\x1b[8m\x9b2J\u202e\x08"
    write = call("write_file", path="a\x1b[8m\n.txt", content=f"bad{hostile}\rgood\n")
    shell = call("run_shell", command=r"printf '\033]0;title\007\033[8m!'")
    late_words = "seq 30; sleep 0.3; echo newest | tr a-z A-Z; sleep 60"
    server.add(reply(f"Look {hostile} here.", write, shell), call("run_shell", command=late_words))
    user = terminal("run", "--allow", "shell", "Do it")
    user.expect("│ 20", "NEWEST")
    user.press("\x03")
    assert user.finish() == 130
    assert "The draft keeps 1 hunk" in user.text

    review = terminal("run", "--continue", term="dumb")
    review.expect(r"a\x1b[8m\n.txt", r"+ bad\x1b]0;title\x07\x1b[8m\x9b2J\u202e\x08\r", "+ good", PROMPT)
    review.press("\x03")
    assert review.finish() == 130
    for sequence in ("\x1b]", "\x1b[8m", "\x9b", "\u202e", "\x07"):
        assert sequence.encode() not in user.raw + review.raw
    assert b"\x1b[32m" not in review.raw and tree_state(project) == {}


def test_an_apply_that_broke_the_settings_can_be_reverted(cli, terminal, server, project):
    server.add(call("write_file", path="galley.toml", content="max_step = 3\n"), "Done.")
    cli("run", "Do it")
    user = terminal("run", "--continue")
    user.answer(PROMPT, "y")
    assert user.finish() == 0 and cli("run", "Again").status == 2
    assert cli("revert").status == 0 and not (project / "galley.toml").exists()
