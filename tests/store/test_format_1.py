"""Data that commit 4dfbef6 stored opens whole. The files in format_1/ are as it wrote them; never regenerate them.

Its session applied an edit of cart.py, and then left an edit, a binary file, a move and a deletion in the draft.
"""

import functools
import json
import shutil
from pathlib import Path

import pytest

from galley.app.configuration import load_configuration
from galley.scripted.replies import call, reply
from galley.store.consent import load_consent
from galley.store.sessions import workspace_folder
from tests.support.terminal import run_galley

KEPT = Path(__file__).with_name("format_1")
SETTINGS = b'check = ["test -f cart.py"]\nmax_steps = 500\n'
AS_LEFT = {"cart.py": b"total = 2\r\n", "café notes.txt": b"one", "old.txt": b"old\n", "gone.txt": b"gone\n"}
APPLIED = {
    "cart.py": b"total = 2\r\n",
    "café notes.txt": b"two",
    "sub/new.txt": b"old\n",
    "data.bin": b"\xff\0",
}


@pytest.fixture
def root(tmp_path, home, monkeypatch):
    root = (tmp_path / "shop").resolve()
    root.mkdir()
    for name, data in (AS_LEFT | {"galley.toml": SETTINGS}).items():
        (root / name).write_bytes(data)
    (sessions := workspace_folder(str(root)) / "sessions").mkdir(parents=True)
    for name in ("consent.json", "memory.sqlite"):
        shutil.copy(KEPT / name, sessions.parent)
    log = (KEPT / "session.jsonl").read_text().replace("/tmp/shop", root.as_posix())
    (sessions / f"{json.loads(log.splitlines()[0])['session']}.jsonl").write_text(log)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def cli(root, capfdbinary):
    return functools.partial(run_galley, capfdbinary)


def files(root):
    found = (each for each in root.rglob("*") if each.is_file() and each.name != "galley.toml")
    return {each.relative_to(root).as_posix(): each.read_bytes() for each in found}


def test_its_draft_applies(root, cli):
    assert cli("run", "--continue", "--yes").status == 0
    assert files(root) == APPLIED


def test_its_apply_reverts(root, cli):
    assert cli("revert").status == 0
    assert files(root) == AS_LEFT | {"cart.py": b"total = 1\r\n"}


def test_its_conversation_goes_on_with_the_tools_that_it_was_promised(root, cli, server):
    calls = (
        call("recall", query="prices"),
        call("delete_file", path="data.bin"),
        call("remember", key="a", value="b"),
    )
    server.add(reply(*calls), "Done.")
    assert cli("run", "Go on.", "--continue", "--yes").status == 0
    assert all(each in json.dumps(server.requests[0]) for each in ("Raise the total.", "Tidied up."))
    assert [each.is_error for each in server.results[-len(calls) :]] == [False] * len(calls)
    assert files(root) == {name: data for name, data in APPLIED.items() if name != "data.bin"}


def test_its_memory_and_consent_hold_and_its_log_is_counted(root, cli):
    assert b"Prices are whole cents." in cli("memory").out
    assert load_configuration(str(root)).settings.max_steps == 500
    assert load_consent(str(root)).always == {"network": ["docs.python.org"]}
    assert b"Raise the total." in cli("sessions").out
    assert cli("stats").status == 0
