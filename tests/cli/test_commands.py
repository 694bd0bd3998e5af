"""The table of commands, `trust`, `doctor` and `demo`."""

import subprocess
import sys

import pytest

from galley.app.configuration import load_configuration
from galley.cli.main import COMMANDS
from tests.support.files import tree_state, write_tree
from tests.support.programs import require
from tests.support.terminal import GALLEY


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    done = cli(command, "--help")
    assert done.status == 0 and done.out.startswith(f"usage: galley {command}".encode())


def test_a_misspelt_command_gets_advice(cli):
    assert cli("sesions") == (
        2,
        b"",
        "galley: There is no command 'sesions'. Did you mean `galley sessions`?\n",
    )
    assert cli().status == 2


@pytest.mark.parametrize("words", ["--version", "run --help", "sessions", "trust --show", "revert"])
def test_a_command_without_a_model_imports_nothing_heavy(project, words):
    printed = subprocess.run(
        [sys.executable, "-X", "importtime", *GALLEY[1:], *words.split()], capture_output=True
    )
    imported = {line.rpartition("|")[2].strip() for line in printed.stderr.decode().splitlines()}
    assert "galley.cli.main" in imported
    assert not imported & {"anthropic", "asyncio", "prompt_toolkit", "pygls", "acp"}


@pytest.mark.parametrize(
    ("closed", "words", "status"), [("stdin", "run -", 2), ("stdout", "sessions", 0), ("stderr", "revert", 1)]
)
def test_a_closed_stream_is_an_empty_one(cli, monkeypatch, closed, words, status):
    with monkeypatch.context() as patch:
        patch.setattr(sys, closed, None)
        done = cli(*words.split())
        getattr(sys, closed).close()
    assert (done.status, done.out) == (status, b"")


def test_trust_shows_what_it_trusts_and_can_be_withdrawn(cli, project):
    write_tree(project, {"galley.toml": "max_steps = 500 # \u202e\n"})

    def steps_after(*words):
        return cli("trust", *words).out.decode(), load_configuration(str(project)).settings.max_steps

    assert steps_after("--show")[1] == 100
    printed, steps = steps_after()
    assert steps == 500 and r"max_steps = 500 # \u202e" in printed
    assert steps_after("--withdraw")[1] == 100


def test_trust_asks_on_a_terminal(terminal, project):
    write_tree(project, {"galley.toml": "max_steps = 500\n"})
    user = terminal("trust")
    user.answer("[y/N]", "")
    assert user.finish() == 1 and not load_configuration(str(project)).trusted


def test_doctor_passes_a_good_set_up_for_free(cli, server):
    done = cli("doctor", "--set", "confinement=none")
    assert done.status == 0 and not server.requests
    for part in ("✓ model", "✓ ripgrep", "✓ state", "! sandbox   copy"):
        assert part in done.out.decode()


def test_doctor_says_when_git_refuses_the_repository(cli, project, monkeypatch):
    subprocess.run([require("git"), "init", "-q", project], check=True)
    assert "✓ git" in cli("doctor").out.decode()
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    said = " ".join(cli("doctor").out.decode().split())
    assert "! git git refuses" in said and "safe.directory" in said


def test_doctor_goes_on_after_a_fault(cli, project):
    write_tree(project, {"galley.toml": "model = 3"})
    done = cli("doctor")
    assert done.status == 2
    for part in ("✗ settings", "checks    Not known", "✓ ripgrep", "✗ model"):
        assert part in done.out.decode()


@pytest.mark.parametrize("sandbox", ["auto", "copy"])
def test_the_demo_runs_to_its_end_and_leaves_nothing(project, server, home, monkeypatch, sandbox):
    monkeypatch.setenv("TMPDIR", str(project))
    done = subprocess.run([*GALLEY, "demo", "--sandbox", sandbox], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    story = [
        "is scripted",
        "FAILED (failures=1)",
        "Edit bill.py",
        "✓ passed",
        "+     share,",
        "Applied 2 hunks",
    ]
    assert sorted(story, key=done.stderr.index) == story
    assert not server.requests and tree_state(home) == tree_state(project) == {}


def test_the_live_demo_uses_the_configured_endpoint(project, server):
    server.add("Nothing to do.")
    done = subprocess.run([*GALLEY, "demo", "--live"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "The model is real" in done.stderr and len(server.requests) == 1


def test_the_demo_ends_in_a_review_on_a_terminal(terminal):
    user = terminal("demo")
    user.answer("1/2", "a")
    assert user.finish() == 0 and "Applied 2 hunks" in user.text
