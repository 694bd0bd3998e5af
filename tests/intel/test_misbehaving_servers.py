"""Servers that are slow, late, missing, crashing or prying."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from galley.events import Notice, ProblemsFound
from galley.intel import problem_reporter as reporting
from galley.intel.catalog import profiles_for
from galley.intel.diagnosis import FIRST_BATCH_CHARACTERS
from galley.scripted.replies import call
from galley.settings import LanguageServer
from tests.intel.steps import all_told, answer, edit, info, play, problems, refusal, trusted
from tests.support.driver import until
from tests.support.files import tree_state, write_tree

FILES = {"fake.py": Path(__file__).with_name("fake_server.py").read_text(), "a.x": "one\ntwo\n"}
WARM_UP = info("diagnostics", path="a.x")


def fake(*habits, extension="x"):
    return {"fake": {"command": sys.executable, "args": ["fake.py", *habits], "extensions": [extension]}}


def notices(project):
    return [each.text for each in project.of(Notice)]


def running():
    def is_server(process):
        try:
            return process.cmdline()[1:2] == ["fake.py"]
        except psutil.Error:
            return False

    return [*filter(is_server, psutil.Process().children(recursive=True))]


@pytest.fixture
def waits(monkeypatch):
    def set_waits(step=60, end=60):
        monkeypatch.setattr(reporting, "STEP_SECONDS", step)
        monkeypatch.setattr(reporting, "END_SECONDS", end)

    set_waits()
    return set_waits


@pytest.mark.parametrize("habit", ["versioned", "unversioned"])
async def test_only_new_errors_are_told_and_each_once(galley, waits, habit):
    project = trusted(galley, FILES | {"a.x": "one\nBAD old\n"}, language_servers=fake(habit))
    await play(project, WARM_UP, edit("a.x", "one", "BAD old\nBAD new"), edit("a.x", "BAD new", "\nBAD new"))
    assert project.told(2).count("a.x:") == 2
    assert all_told(project).count("BAD") == 2
    assert [each.message for each in project.of(ProblemsFound)[-1].problems] == ["BAD old", "BAD new"]


async def test_what_a_slow_server_says_of_a_closed_file_is_no_verdict(galley):
    project = trusted(galley, FILES | {"a.x": "BAD\n"}, language_servers=fake("unversioned", "slow"))
    assert await answer(project, WARM_UP) == "In a.x:\na.x:1: BAD (fake)"


async def test_half_an_emoji_in_a_message_is_no_failure(galley):
    project = trusted(galley, FILES | {"a.x": "BAD\n"}, language_servers=fake("cut"))
    assert await answer(project, WARM_UP) == "In a.x:\na.x:1: BAD \\ud83d 😀 \ufffd (fake)"


async def test_a_refusal_to_check_is_not_repeated_or_taken_for_a_clean_file(galley):
    project = trusted(galley, FILES | {"a.json": "{}"}, language_servers=fake("pull", extension="json"))
    text = await answer(project, info("diagnostics", path="a.json"))
    assert text.startswith("[fake refused to check this file.]\n[Only syntax was checked")


async def test_a_request_that_galley_cannot_serve_gets_an_error(galley):
    project = trusted(galley, FILES, language_servers=fake("pull", "curious"))
    *_, last = await play(project, WARM_UP, WARM_UP)
    assert json.loads(last.output[last.output.index("{") : last.output.index("}") + 1]) == {
        "window/showDocument": -32601,
        "workspace/diagnostic/refresh": None,
        "workspace/configuration": -32602,
    }


async def test_one_new_error_is_found_among_thousands_in_a_long_file(galley, waits):
    old = "".join(f"BAD number {number}\n" for number in range(4000))
    project = trusted(galley, FILES | {"a.x": old}, language_servers=fake())
    await play(project, edit("a.x", "BAD number 7\n", "BAD number 9\nBAD number 7\n"))
    assert await problems(project) == [("a.x", 8)]


async def test_the_late_errors_of_an_earlier_edit_are_dropped(galley, waits):
    project = trusted(galley, FILES, language_servers=fake())
    waits(step=0.1)
    await play(
        project, WARM_UP, edit("a.x", "one", "BAD first HOLD"), edit("a.x", "BAD first HOLD", "\nBAD second")
    )
    assert "BAD first" not in all_told(project) + str(project.of(ProblemsFound))
    assert "a.x:2: BAD second" in all_told(project)
    assert await problems(project) == [("a.x", 2)]


async def test_no_step_waits_for_a_server_that_never_starts(galley, waits, monkeypatch):
    waits(step=3600, end=0.1)
    monkeypatch.setattr("galley.intel.navigation.QUERY_SECONDS", 0.1)
    project = trusted(galley, FILES, language_servers=fake("mute"))
    *_, references = await play(project, edit("a.x", "one", "1"), info("references", path="a.x", name="two"))
    assert references.output.startswith("[Textual")
    assert "did not answer" in references.output
    assert notices(project) == [
        "fake has not finished checking the draft, so errors may be missing from the proposal."
    ]
    await until(running)
    await project.app.close()
    await until(lambda: not running())


async def test_a_slow_server_is_waited_for_only_once(galley, waits):
    project = trusted(galley, FILES, language_servers=fake())
    waits(step=0.1, end=0.1)
    await play(project, WARM_UP, edit("a.x", "one", "HOLD"))
    waits(step=3600, end=0.1)
    await play(project, edit("a.x", "two", "2"))
    assert project.drafted("a.x") == "HOLD\n2\n"


async def test_errors_in_the_likeliest_files_do_not_wait_for_the_rest(galley, waits):
    others = {"b.x": "a\n" * FIRST_BATCH_CHARACTERS, "c.x": "a HOLD\n"}
    project = trusted(galley, FILES | others, language_servers=fake())
    waits(step=0.1, end=0.1)
    await play(project, WARM_UP, edit("a.x", "one", "BAD"))
    await until(lambda: any(each.problems for each in project.of(ProblemsFound)))
    assert await problems(project) == [("a.x", 1)]
    assert any("not finished" in text for text in notices(project))
    # That check never ends, and a question goes before it.
    assert "BAD" in await answer(project, WARM_UP)


@pytest.mark.parametrize("word", ["CRASH", "BABBLE"])
async def test_a_server_that_fails_is_started_again_but_not_for_ever(galley, waits, word):
    project = trusted(galley, FILES, language_servers=fake())
    await play(project, WARM_UP, edit("a.x", "one", word), edit("a.x", word, "BAD"))
    assert await problems(project) == [("a.x", 1)]
    await play(project, edit("a.x", "BAD", word))
    await play(project, edit("a.x", "two", "2"))
    assert await problems(project) == []
    assert sum("keeps failing" in text for text in notices(project)) == 1


async def test_a_missing_server_is_mentioned_once(galley):
    project = trusted(galley, FILES, language_servers={"gone": {"extensions": [".x"]}})
    await play(project, edit("a.x", "one", "1"), edit("a.x", "two", "2"))
    assert notices(project) == [
        "The language server gone was not found as gone, so Galley goes on without it."
    ]


async def test_an_idle_server_is_ended_and_comes_back_when_needed(galley, waits, monkeypatch):
    monkeypatch.setattr("galley.intel.server_process.IDLE_SECONDS", 0.05)
    project = trusted(galley, FILES, language_servers=fake())
    assert await answer(project, WARM_UP) == "a.x has none."
    await until(lambda: not running())
    await play(project, edit("a.x", "one", "BAD"))
    assert await problems(project) == [("a.x", 1)]


async def test_without_confinement_or_trust_no_server_starts(galley):
    project = galley(FILES, language_servers=fake("pry"), sandbox="copy")
    before = tree_state(project.root)
    await play(project, edit("a.x", "one", "BAD"), edit("a.x", "two", "2"))
    assert "galley trust" in await refusal(project, call("rename_symbol", path="a.x", name="BAD", to="b"))
    assert ["galley trust" in text for text in notices(project)] == [True]
    assert tree_state(project.root) == before


async def test_a_confined_server_needs_no_trust_and_reaches_nothing(galley, confinement):
    planted = {f".venv/bin/{name}": "#!/bin/sh\nexit 1\n" for name in ("mount", "env", "bwrap", "unshare")}
    project = galley(FILES | planted | {".env": "TOKEN=hunter2"}, language_servers=fake("pry"))
    before = tree_state(project.root)
    assert "secret='' wrote=False key=False" in await answer(project, WARM_UP)
    assert tree_state(project.root) == before


def span(line, start=0, end=3):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}


def answering(galley, **answers):
    files = FILES | {"b.x": "one\n", ".env": "one=hunter2\n", "answers.json": json.dumps(answers)}
    return trusted(galley, files, language_servers=fake())


async def test_places_in_secret_and_outside_files_are_withheld(galley, tmp_path, home):
    write_tree(tmp_path, {"library.x": "one hunter2\n"})
    uris = [
        "ROOT/a.x",
        "ROOT/.env",
        "ROOT/../library.x",
        "ROOT/.git/config",
        (home / ".ssh/id_rsa").as_uri(),
        "x:y",
    ]
    places = [{"uri": uri, "range": span(0)} for uri in uris]
    project = answering(galley, definition=places, references=places)
    assert (await answer(project, info("references", path="a.x", name="one"))).startswith(
        "a.x:1: one\n[The word is on 1 "
    )
    assert sorted((await answer(project, info("definition", path="a.x", name="one"))).splitlines()) == [
        f"{project.root.parent / 'library.x'}:1 (in a dependency, outside the workspace)",
        "a.x:1: one",
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"textDocument": {"uri": "ROOT/.env"}, "edits": [{"range": span(0), "newText": "uno"}]}, "withheld"),
        (
            {"textDocument": {"uri": "ROOT/../o.x"}, "edits": [{"range": span(0), "newText": "uno"}]},
            "outside",
        ),
        (
            {"textDocument": {"uri": "ROOT/b.x"}, "edits": [{"range": span(0, 1), "newText": "uno"}]},
            "not fit",
        ),
        ({"textDocument": {"uri": "ROOT/b.x"}, "edits": [{"range": span(7), "newText": "uno"}]}, "not fit"),
        ({"kind": "rename", "oldUri": "ROOT/b.x", "newUri": "ROOT/c.x"}, "move_file"),
        ({"textDocument": 3}, "not LSP"),
    ],
)
async def test_a_rename_is_all_or_nothing(galley, change, cause):
    good = {"textDocument": {"uri": "ROOT/a.x"}, "edits": [{"range": span(0), "newText": "uno"}]}
    project = answering(galley, rename={"documentChanges": [good, change]})
    text = await refusal(project, call("rename_symbol", path="a.x", name="one", to="uno"))
    assert cause in text
    assert ".env" not in text


async def test_insertions_at_one_place_keep_their_order(galley):
    edits = [{"range": span(0, 3), "newText": each} for each in (" ", "a", "s", "\t", "uno")]
    project = answering(galley, rename={"changes": {"ROOT/a.x": edits}})
    await answer(project, call("rename_symbol", path="a.x", name="one", to="uno"))
    assert project.drafted("a.x") == "one as\tuno\ntwo\n"


PROGRAM = "#!/bin/sh\n"
TSC = {"node_modules/.bin/tsc": PROGRAM, "path/typescript-language-server": PROGRAM}
PYTHON = {"path/ty": PROGRAM, "path/pyright-langserver": PROGRAM, "path/ruff": PROGRAM}


@pytest.mark.parametrize(
    ("files", "configured", "extension", "expected"),
    [
        (PYTHON, {}, ".py", ["ty", "ruff"]),
        (PYTHON, {}, ".go", []),
        (PYTHON | {"pyrightconfig.json": "{}"}, {}, ".py", ["pyright", "ruff"]),
        (PYTHON | {".venv/bin/pyright-langserver": PROGRAM}, {}, ".py", ["pyright", "ruff"]),
        (PYTHON, {"ty": LanguageServer(enabled=False)}, ".py", ["pyright", "ruff"]),
        (PYTHON, {"mine": LanguageServer(extensions=("*.PY",))}, ".py", ["mine", "ruff"]),
        (TSC | {"node_modules/typescript/package.json": '{"version": "7.1.0"}'}, {}, ".ts", ["tsc"]),
        (
            TSC | {"node_modules/typescript/package.json": '{"version": "5.9"}'},
            {},
            ".js",
            ["typescript-language-server"],
        ),
    ],
)
def test_which_servers_are_chosen(tmp_path, monkeypatch, files, configured, extension, expected):
    write_tree(tmp_path, files)
    monkeypatch.delenv("GALLEY_FIND_SERVERS")
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    assert [each.name for each in profiles_for(extension, str(tmp_path), configured)] == expected
