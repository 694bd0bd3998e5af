"""Bare `galley`, driven by keys in tmux."""

import re
import sys
import threading

import pytest

from galley.scripted.replies import call, fault, pause, reply
from tests.support.files import write_tree
from tests.support.terminal import Pane

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It needs tmux.")

TEXT = "".join(f"line {number}\n" for number in range(1, 21))
REPORT = "## Report\n\nI changed **two** lines:\n\n- the `first`\n- the last\n\n```python\nx = 1\n```\n"
EDITOR = """import pathlib, sys
file = pathlib.Path(sys.argv[1])
file.write_text(file.read_text().replace("10 changed", "10 by hand"))
"""


def edit(*numbers):
    edits = [{"old": f"line {number}\n", "new": f"line {number} changed\n"} for number in numbers]
    return call("edit_file", path="a.txt", edits=edits)


def told(server):
    return str(server.requests[-1]["messages"][-1])


@pytest.fixture
def talk(project, home, server):
    write_tree(
        project, {"a.txt": TEXT, "docs/my notes.md": "note\n", ".agents/prompts/greet.md": "Say hello."}
    )
    panes = []

    def start(*words, **options):
        panes.append(Pane(project, home).start(*words, **options))
        return panes[-1]

    yield start
    for pane in panes:
        pane.close()


@pytest.mark.parametrize("columns", [80, 200])
def test_task_after_task_with_the_model_and_checks_kept(talk, server, project, columns):
    server.add(edit(1, 20), REPORT, edit(10), "Also that.")
    user = talk("--check", "grep -q changed a.txt", columns=columns)
    user.say("/model opus")
    user.sees("opus-5-6 · edit")
    user.say("Change the ends")
    user.sees(r"context \d+% · 2 hunks, passed")
    user.shows(
        "> Change the ends",
        "● Edit a.txt",
        "Report",
        "I changed two lines:",
        "• the first",
        "  x = 1",
        "+ line 20 changed",
    )
    assert re.search(r"\x1b\[7m[^\n]* changed", user.history(colours=True))
    assert (project / "a.txt").read_text() == TEXT
    user.say("/apply")
    user.sees("Applied 2 hunks")
    user.say("And the middle")
    user.sees("1 hunk, passed")
    assert {request["model"] for request in server.requests} == {"claude-opus-5-6"}
    assert user.rang()
    user.say("/revert")
    user.has_on_disk({"a.txt": TEXT})
    assert user.leave() == 0
    user.shows("The draft keeps 3 hunks. To go on: galley --session")
    assert user.history().count("opus-5-6 · edit") == 0


def test_the_review_takes_single_keys_edits_a_hunk_and_can_be_put_off(talk, server, project, home):
    editor = write_tree(
        home,
        {"edit.py": EDITOR},
    )
    server.add(edit(1, 10, 20), "Done.", "Noted.")
    user = talk(EDITOR=f"{sys.executable} {editor}/edit.py")
    user.say("Change three")
    user.sees("Enter reviews the draft")
    user.keys("Enter")
    user.press("1/3 a.txt:1", "y")
    user.press("2/3 a.txt:10", "Escape")
    user.sees("Put off")
    user.say("What did you do?")
    user.sees("Noted.")
    assert (project / "a.txt").read_text() == TEXT
    user.say("/review")
    user.press("1/3 a.txt:1", "n")
    user.press("2/3 a.txt:10", "e")
    user.press("line 10 by hand", "y")
    user.press("3/3 a.txt:20", "q")
    user.has_on_disk({"a.txt": TEXT.replace("line 10", "line 10 by hand")})


def test_steering_a_question_a_resize_and_esc(talk, server):
    steered, never = threading.Event(), threading.Event()
    server.add(
        reply("Looking " + "and looking " * 12, pause(steered), call("ask_user", question="Tabs or spaces?"))
    )
    server.add(edit(1), reply("Half a thou", pause(never), "ght."))
    user = talk(columns=200)
    user.say("Do it")
    user.sees("and looking")
    user.tmux("resize-window", "-x", "60")
    user.write("keep it sh")
    user.sees("> keep it sh")
    steered.set()
    user.sees("Tabs or spaces")
    user.write("ort\r")
    user.sees("Your answer")
    user.say("Spaces")
    user.sees("Half a thou")
    assert "keep it short" in str(server.requests[1]) and server.results[0].text == "Spaces"
    user.keys("Escape")
    user.sees("Cancelled")
    never.set()
    user.sees("1 hunk, untested")
    user.shows("Half a thou")
    assert user.history().count("sonnet-5-6 · edit") == 1


def test_input_takes_lines_pastes_completion_and_history(talk, server):
    server.author = lambda _: "Fine."
    user = talk()
    user.write("one\\\rtwo")
    user.keys("C-j")
    user.tmux("set-buffer", "three\nfour @note")
    user.tmux("paste-buffer", "-p")
    user.sees("docs/my notes.md")
    user.keys("Tab")
    user.sees('@"docs/my notes.md"')
    user.keys("Enter", "Enter")
    user.sees("Done")
    assert r'one\ntwo\nthree\nfour @"docs/my notes.md"' in told(server) and "attached_file" in told(server)
    user.say("/modle haiku")
    user.sees("Did you mean /mode or /model")
    user.write("/gre")
    user.sees("Your own prompt")
    user.keys("Tab")
    user.sees("> /greet")
    user.keys("Enter")
    user.until(lambda: "Say hello." in told(server), "the prompt")
    assert len(server.requests) == 2
    user.leave()
    again = talk()
    again.keys("C-r")
    again.write("thre")
    again.sees("four @")


def test_without_colour_and_with_hostile_text(talk, server):
    hostile = "a\x1b]0;title\x07b &#x202e;c <!-- hidden --> [link](https://example.com/real)"
    server.add(fault(529, retry_after=2), reply(hostile, edit(1)), "Done.")
    user = talk(NO_COLOR="1")
    user.say("Go")
    user.sees("Trying again in [12] s")
    user.sees("1 hunk, untested")
    user.shows(r"a\x1b]0;title\x07b \u202ec <!-- hidden --> link (https://example.com/real)")
    assert "Trying again" not in user.history()
    assert not re.search(r"\x1b\[[0-9;]*[349]\d\b", user.history(colours=True))


def test_without_a_key_it_says_how_to_get_one(talk, server):
    user = talk(ANTHROPIC_API_KEY="")
    user.sees("There is no API key")
    user.shows("/demo")
    user.say("/login")
    user.sees("Key .not shown.")
    user.write(server.environment()["ANTHROPIC_API_KEY"] + "\r")
    user.shows("The key works", "What should Galley do?")
    server.add("Hello.")
    user.say("Hi")
    user.sees("Hello.")


def test_sessions_rewinds_and_compaction_by_command(talk, server):
    server.add(
        edit(1),
        "One.",
        edit(10),
        call("run_shell", command="sleep 600", background=True),
        "Two.",
        "A summary.",
    )
    user = talk("--mode", "edit", "--model", "claude-haiku-5-5")
    for line, outcome in (
        ("First", "1 hunk, untested"),
        ("Second", "(?s)Two.*2 hunks, untested · 1 job"),
        ("/jobs", "1. sleep 600"),
        ("/jobs 1", r"2 hunks, untested\n"),
        ("/rewind", "2. Second"),
        ("/rewind 2", "1 hunk, untested"),
        ("/compact", "Summarised the conversation"),
        ("/new", r"haiku-5-5 · edit\n"),
        ("/resume 1", "1 hunk, untested"),
        ("/discard not so", "Discarded the draft"),
        ("/cost", r"This session: <?\$"),
    ):
        user.say(line)
        user.sees(outcome)
        user.loses("Esc stops")
    user.leave()
    talk("--continue").shows("> First", "One.", "haiku-5-5")
