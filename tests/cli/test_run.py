"""`galley run` without a terminal."""

import base64
import io
import json
import os
import subprocess
import sys
import time

import pytest

from galley.scripted.replies import call, fault, reply
from galley.store.sessions import SessionStore
from tests.support.files import tree_state, write_tree
from tests.support.terminal import GALLEY, git

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
FIZZBUZZ = "for n in range(1, 16):\n    print('Fizz' * (n % 3 == 0) + 'Buzz' * (n % 5 == 0) or n)\n"
SHELL = ("--allow", "shell")


def edit(old="one", new="two", path="a.txt"):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


def told(server):
    return json.dumps(server.requests[-1]["messages"], ensure_ascii=False)


@pytest.fixture(autouse=True)
def a_file(project):
    write_tree(project, {"a.txt": "one\n"})


@pytest.mark.parametrize("sandbox", ["auto", "copy"])
def test_create_fizzbuzz_then_run_it(cli, server, project, sandbox):
    server.add(call("write_file", path="fizzbuzz.py", content=FIZZBUZZ))
    server.add(call("run_shell", command="python fizzbuzz.py"), "It works.")
    done = cli("run", "--yes", "--sandbox", sandbox, *SHELL, "Create fizzbuzz.py, then run it")
    assert (done.status, done.out) == (0, b"")
    assert "│ FizzBuzz" in done.err and "FizzBuzz" in told(server)
    assert "% cached" in done.err and "$0.0" in done.err
    assert (project / "fizzbuzz.py").read_text() == FIZZBUZZ


@pytest.mark.parametrize("repository", [None, ".", ".."])
def test_it_prints_a_patch_and_changes_nothing(cli, server, project, repository):
    write_tree(project, {"a.txt": b"caf\xe9\r\none\r\nend", "old name": "x\n", "gone": ""})
    if repository:
        git(project / repository, "init")
    moves = call("move_file", path="old name", to="né/new"), call("delete_file", path="gone")
    server.add(reply(edit(), *moves), "Done.")
    before = tree_state(project)
    done = cli("run", "Do it")
    assert done.status == 0 and tree_state(project) == before
    git(project, "apply", given=done.out)
    assert (project / "a.txt").read_bytes() == b"caf\xe9\r\ntwo\r\nend"
    assert (project / "né/new").exists() and not (project / "gone").exists()
    git(project / (repository or "."), "apply", "--reverse", given=done.out)
    assert (project / "a.txt").read_bytes() == b"caf\xe9\r\none\r\nend"


def test_every_question_is_denied_even_with_yes(cli, server, project):
    server.add(call("run_shell", command="touch made"), call("ask_user", question="Which?"), "I could not.")
    done = cli("run", "--yes", "--set", "confinement=none", "Do it")
    assert done.status == 0 and "--allow" in done.err
    assert [result.is_error for result in server.results] == [True, True]
    assert not (project / "made").exists()


@pytest.mark.parametrize(
    ("flags", "status", "text", "says"),
    [
        ([], 0, "two\n", "Applied 1 hunk"),
        (["--check", "grep two a.txt", *SHELL], 0, "two\n", "Applied 1 hunk"),
        (["--check", "grep one a.txt", *SHELL], 1, "one\n", "`grep one a.txt` fails"),
        (["--check", "true", "--set", "confinement=none"], 1, "one\n", "has no result"),
        (["--set", 'check=[{command="false", paths=["*.rs"]}]'], 0, "two\n", "Applied 1 hunk"),
        (["--max-steps", "1"], 3, "one\n", "the run is not done"),
    ],
)
def test_yes_applies_only_a_done_run_whose_checks_pass(cli, server, project, flags, status, text, says):
    server.add(edit(), "Done.", "It still fails.")
    done = cli("run", "--yes", *flags, "Do it")
    assert (done.status, (project / "a.txt").read_text()) == (status, text)
    assert says in done.err
    assert ("The draft keeps 1 hunk" in done.err) == bool(status)


def test_yes_checks_again_what_has_changed_since(cli, server, project):
    write_tree(project, {"b.txt": "good\n"})
    server.add(edit(), "Done.")
    check = ("--check", "grep good b.txt", *SHELL)
    assert cli("run", *check, "Do it").status == 0
    write_tree(project, {"b.txt": "bad\n"})
    assert cli("run", "--continue", "--yes", *check).status == 1
    assert (project / "a.txt").read_text() == "one\n"


@pytest.mark.parametrize(("check", "status", "text"), [("true", 0, "two\n"), ("ls .vscode/x", 1, "one\n")])
def test_yes_leaves_sensitive_hunks_and_checks_the_rest_alone(cli, server, project, check, status, text):
    server.add(reply(edit(), call("write_file", path=".vscode/x", content="{}\n")), "Done.")
    done = cli("run", "--yes", "--check", check, *SHELL, "Do it")
    assert (done.status, (project / "a.txt").read_text()) == (status, text)
    assert "sensitive" in done.err and not (project / ".vscode").exists()
    again = cli("run", "--continue")
    assert b".vscode" not in again.out and "Left out of the patch: .vscode/x" in again.err


def test_yes_applies_nothing_beside_a_conflict(cli, server, project):
    server.add(reply(edit(), call("write_file", path="b.txt", content="b\n")), "Done.")
    cli("run", "Do it")
    write_tree(project, {"a.txt": "mine\n"})
    done = cli("run", "--continue", "--yes")
    assert done.status == 1 and "1 conflict" in done.err
    assert [path.name for path in project.iterdir()] == ["a.txt"]


@pytest.mark.parametrize(
    "flags", [("--check", "false", *SHELL), ("--check", "true", "--set", "confinement=none")]
)
def test_a_check_that_fails_or_cannot_run_still_gives_the_patch(cli, server, flags):
    server.add(edit(), "Done.", "I give up.")
    done = cli("run", *flags, "Do it")
    assert done.status == 1 and b"+two" in done.out


def test_a_draft_that_is_offered_again_gets_the_checks_that_it_lacks(cli, server, project):
    server.add(edit(), "Done.")
    cli("run", "Do it")
    again = ("run", "--continue", "--check", "grep two a.txt && ls b.txt", *SHELL)
    assert cli(*again).status == 1
    write_tree(project, {"b.txt": ""})
    done = cli(*again)
    assert done.status == 0 and "The check passes" in done.err and b"+two" in done.out
    assert "● Check" not in cli(*again).err


def test_a_draft_that_is_left_from_an_earlier_run_is_not_called_sound_untested(cli, server):
    server.add(edit(), "Done.", "A plan.")
    cli("run", "Do it")
    done = cli("run", "--continue", "--mode", "plan", "--check", "false", *SHELL, "Plan more")
    assert done.status == 1 and "because the check `false` fails" in " ".join(done.err.split())


@pytest.mark.parametrize(("words", "task"), [("fix --yes the bug", "fix the bug"), ("-- --yes", "--yes")])
def test_flags_may_stand_among_the_words_of_the_task(cli, server, words, task):
    server.add("Done.")
    assert cli("run", *words.split()).status == 0
    assert server.requests[0]["messages"][-1]["content"][-1]["text"] == task


def test_a_dropped_first_reply_is_not_left_standing(cli, server):
    server.add(reply(edit(), call("read_file", path="a.txt"), drop_after=-1), "Done.")
    done = cli("run", "Do it")
    assert done.err.index("Edit a.txt") < done.err.index("Retrying") and not done.out


def test_an_unanswered_question_is_shown_once(cli, server):
    server.add(call("ask_user", question="Which one?"), "Done.")
    assert cli("run", "Do it").err.count("Which one?") == 1


def test_a_project_cannot_void_the_cost_limit_with_a_model_that_has_no_price(cli, server, project):
    write_tree(project, {"galley.toml": 'model = "unpriced-model"'})
    server.add(edit())
    done = cli("run", "--max-cost", "0.0001", "Do it")
    assert done.status == 3 and "no known price. Run `galley trust`" in done.err
    cli("trust")
    server.add("Done.")
    assert cli("run", "Do it").status == 0
    assert [request["model"] for request in server.requests] == ["claude-sonnet-5-6", "unpriced-model"]


def test_a_command_that_wrote_the_draft_is_not_denied_and_no_evidence(cli, server):
    server.add(call("run_shell", command="echo two > a.txt"), "Done.")
    shown = cli("run", *SHELL, "Do it").err
    assert (
        "Untested: no check is configured, and no command has run on the draft since it last changed" in shown
    )


def test_a_check_that_the_agent_has_passed_is_not_printed_twice(cli, server):
    server.add(edit(), call("run_shell", command="cat a.txt"), "Done.")
    shown = cli("run", *SHELL, "--check", "cat a.txt", "Do it").err
    assert shown.count("│ two") == 1 and "● Check cat a.txt\n  ✓ passed when the agent ran it" in shown


@pytest.mark.parametrize(
    ("others", "status", "said", "text"),
    [([], 0, "Applied 1 hunk", "two\n"), (["server.log"], 1, "files changed while the check", "one\n")],
)
def test_yes_minds_a_log_in_the_project_unless_it_is_its_own(server, project, others, status, said, text):
    server.add(edit(), "Done.")
    command = [*GALLEY, "run", "--yes", *SHELL, "--check", "sleep 0.3", "Do it"]
    with open(project / "log.txt", "wb") as log, subprocess.Popen(command, stderr=log) as galley:
        while galley.poll() is None:
            for name in others:
                (project / name).write_text("Still serving.")
            time.sleep(0.01)
    assert galley.returncode == status and said in (project / "log.txt").read_text()
    assert (project / "a.txt").read_text() == text


def test_a_check_with_too_many_paths_is_named(cli, server):
    server.add(edit())
    done = cli("run", "--set", 'check=[{command = "true", paths = ["{1..99999}"]}]', "Do it")
    assert done.status == 2 and "has too many `paths`" in done.err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_a_piped_task_in_another_encoding_is_refused(cli, server, monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("Fix the café".encode(encoding))))
    done = cli("run", "-")
    assert (done.status, server.requests) == (2, []) and "not UTF-8" in done.err


def test_json_is_only_events(cli, server):
    server.add(reply("caf\u00e9 \x1b[2J", edit()), "Done.")
    done = cli("run", "--json", "Do it")
    events = [json.loads(line) for line in done.out.splitlines()]
    assert (events[0]["type"], events[-1]["type"], events[-1]["outcome"]) == (
        "run_started",
        "run_finished",
        "done",
    )
    assert {event["session"] for event in events} == {events[0]["session"]}
    assert b"\x1b" not in done.out


def test_an_answer_goes_to_standard_output(cli, server):
    server.add("It says one.")
    assert cli("run", "--mode", "ask", "What", "does it say?")[:2] == (0, b"It says one.\n")
    assert "What does it say?" in told(server)


def test_continue_rewind_and_delete(cli, server):
    server.add(edit(), "Done.", edit("two", "three"), "Done again.")
    cli("run", "First")
    assert b"+three" in cli("run", "--continue", "Second").out
    (listed,) = json.loads(cli("sessions", "--json").out)
    session = listed["session"]
    assert (listed["runs"], listed["files"]) == (2, 1) and "First" in cli("sessions").out.decode()
    second = cli("sessions", session).out.decode().splitlines()[2].split()[0]
    assert cli("run", "--rewind", "no such run").status == 2
    assert b"+two" in cli("run", "--session", session, "--rewind", second).out
    assert [run["task"] for run in json.loads(cli("sessions", session, "--json").out)] == ["First"]
    assert cli("sessions", "--delete", session).status == 0
    assert json.loads(cli("sessions", "--json").out) == []


def test_revert_finds_the_session_that_applied_last(cli, server, project):
    server.add(edit(), "Done.", edit("two", "three"), "Done.", "An answer.")
    for words in (["--yes", "First"], ["--yes", "Second"], ["--mode", "ask", "Third"]):
        cli("run", *words)
    for expected in ("two\n", "one\n"):
        assert cli("revert").status == 0
        assert (project / "a.txt").read_text() == expected
    assert "nothing to revert" in cli("revert").err


def test_revert_finds_an_apply_that_a_kill_stopped_between_an_edit_and_its_move(cli, server, project):
    server.add(edit(), call("move_file", path="a.txt", to="b.txt"), "Done.")
    cli("run", "--yes", "Move it")
    (log,) = SessionStore(str(project)).folder.glob("*.jsonl")
    records = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(records[: [b"apply_started" in each for each in records].index(True) + 1]))
    (project / "b.txt").rename(project / "a.txt")
    assert cli("revert").status == 0
    assert (project / "a.txt").read_text() == "one\n"


def test_a_task_from_standard_input_with_attachments(cli, server, project, monkeypatch):
    write_tree(project.parent, {"notes.txt": "outside words", "shot.png": PNG})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\ufeffFix the café\r\n".encode())))
    server.add("Done.")
    attachments = [word for path in ("a.txt", "../notes.txt", "../shot.png") for word in ("--attach", path)]
    assert cli("run", *attachments, "-").status == 0
    assert all(part in told(server) for part in ('"Fix the café', "outside words", "image/png", "a.txt"))


def test_progress_tells_of_plans_helpers_retries_and_memory(cli, server):
    plan = call("update_plan", steps=[{"text": "Look", "status": "done"}])
    server.add(plan, fault(529, retry_after=0), call("delegate", task="Find it"))
    server.add(call("read_file", path="a.txt"), "Found.", call("remember", key="tests", value="use make"))
    server.add(call("read_file", path="missing"), "Done.")
    shown = cli("run", "Do it").err
    for part in ("Retrying", "✓ Look", "↳ Read a.txt", "Remembered tests: use make", "✗ missing does not"):
        assert part in shown
    assert "Found." not in shown


@pytest.mark.parametrize(
    ("words", "environment", "files", "status", "says"),
    [
        (["x"], {"ANTHROPIC_API_KEY": None}, {}, 1, "ANTHROPIC_API_KEY"),
        (["x"], {"ANTHROPIC_API_KEY": "wrong"}, {}, 1, "ANTHROPIC_API_KEY"),
        (["x"], {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}, {}, 1, "check the network"),
        (["--model", "no-such", "x"], {}, {}, 1, "set `model`"),
        (["x"], {}, {"galley.toml": "max_step = 3"}, 2, "Did you mean `max_steps`"),
        (["--max-steps", "0", "x"], {}, {}, 2, "max_steps"),
        (["--set", "check=[", "x"], {}, {}, 2, "not valid TOML"),
        (["--set", "check", "x"], {}, {}, 2, "KEY=VALUE"),
        ([], {}, {}, 2, "Say what"),
        ([" "], {}, {}, 2, "empty"),
        (["--continue"], {}, {}, 2, "no session"),
        (["--session", "../x", "x"], {}, {}, 2, "galley sessions"),
        (["--attach", "missing", "x"], {}, {}, 2, "no such file"),
        (["--attach", ".env", "x"], {}, {".env": "A=b"}, 2, "secret"),
    ],
)
def test_a_fault_is_one_sentence(cli, server, project, monkeypatch, words, environment, files, status, says):
    write_tree(project, files)
    for name, value in environment.items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)
    done = cli("run", *words)
    server.take_rejections()
    (line,) = [line for line in done.err.splitlines() if line and " · session " not in line]
    assert (done.status, done.out) == (status, b"")
    assert says in line


def test_what_the_locale_cannot_spell_is_refused_in_a_sentence(server, project):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    calls = call("run_shell", command="echo é"), call("read_file", path="é"), call("search", pattern="é")
    server.add(*calls, "Done.")
    assert subprocess.run([*GALLEY, "run", *SHELL, "Do it"], env=ascii_only).returncode == 0
    assert ["PYTHONUTF8=1" in result.text for result in server.results] == [True] * 3
