import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from galley.cli.main import main
from galley.errors import GalleyError
from galley.events import Remembered, ToolFinished
from galley.scripted.replies import call, reply
from galley.store.memory import Memory
from galley.tools.http_get import http_get
from galley.tools.memory import recall, remember

FACTS = {
    "tests": "Run the tests with `make check`; they need the database.",
    "database": "Postgres listens on port 5433.",
    "limit": "max_steps is 40 in C++ builds.",
    "menu": "The café page is built by hand.",
    "部署": "生产环境使用蓝绿部署。",
    "भाषा": "दस्तावेज़ हिंदी में हैं",
    "?!": "A key without a word.",
}


@pytest.fixture
def memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Memory(os.path.realpath(tmp_path))


def found(memory, query):
    return [fact.key for fact in memory.recall(query, 10)]


@pytest.mark.parametrize(
    ("query", "keys"),
    [
        ("how do I run the test?", ["tests"]),
        ("database", ["database", "tests"]),
        ("listening ports", ["database"]),
        ("MAX_STEPS", ["limit"]),
        ("cafe", ["menu"]),
        ("cafe\u0301", ["menu"]),
        ("生产环境", ["部署"]),
        ("हिंदी", ["भाषा"]),
        ("?!", ["?!"]),
        ('NOT "5433" OR value:* NEAR(', ["database"]),
        ("'; DROP TABLE facts; --", []),
        (" ", list(reversed(FACTS))),
    ],
)
def test_a_query_is_plain_words(memory, query, keys):
    memory.remember(FACTS.items())
    assert found(memory, query) == keys


@settings(max_examples=30)
@given(st.text(st.characters(exclude_categories=())))
@example('\0 \ud800 "')
def test_any_text_can_be_stored_and_found(memory, text):
    memory.remember([("key", f"{text} marker")])
    assert found(memory, f"marker {text}") == ["key"]


@pytest.mark.parametrize("query", ["red round", "red round note", "note round red sweet", "pear red note"])
def test_an_old_fact_wins_among_many_with_common_words(memory, query):
    words = ["red", "round", "sweet", "green", "flat"]
    others = [(f"n{number}", f"note {words[number % 5]}") for number in range(500)]
    pears = [(f"p{number}", "note pear of some other kind") for number in range(15)]
    memory.remember([("wanted", "note red round sweet pear"), *others, *pears])
    assert found(memory, query)[0] == "wanted"


def test_a_new_value_replaces_the_old_one_and_its_words(memory):
    memory.remember([("db  port", "alpha"), (" db port\n", "beta")])
    assert (found(memory, "alpha"), found(memory, "beta")) == ([], ["db port"])
    assert memory.forget("db port")
    assert not memory.forget("db port")
    assert found(memory, "beta") == []


@pytest.mark.parametrize("fact", [(" ", "value"), ("k" * 201, "value"), ("key", "v" * 4001)])
def test_a_fact_past_the_limits_is_refused(memory, fact):
    with pytest.raises(GalleyError, match="one short fact"):
        memory.remember([("fine", "value"), fact])
    assert memory.newest() == []


def test_reading_makes_no_store_and_writing_makes_a_private_one(memory, home):
    assert (memory.briefing(), found(memory, "x"), memory.forget("x"), memory.forget_all()) == (
        "",
        [],
        False,
        0,
    )
    assert not list(home.iterdir())
    memory.remember(FACTS.items())
    assert os.name == "nt" or not (memory.path.stat().st_mode | memory.path.parent.stat().st_mode) & 0o077
    assert Memory("/another/workspace").newest() == []


def test_the_briefing_stays_short(memory):
    memory.remember((f"{number} {'long ' * 30}", "value") for number in range(50))
    assert memory.briefing().startswith("Facts that you can `recall`: 49 long")
    assert len(memory.briefing()) < 600


def test_a_newer_or_damaged_store_is_named_and_left_alone(memory):
    memory.remember(FACTS.items())
    with closing(sqlite3.connect(memory.path)) as database:
        database.execute("PRAGMA user_version = 99")
    for content, message in ((memory.path.read_bytes(), "newer Galley"), (b"no database" * 99, "damaged")):
        memory.path.write_bytes(content)
        with pytest.raises(GalleyError, match=message):
            memory.remember([("key", "value")])
        assert memory.briefing() == ""
        assert memory.path.read_bytes() == content


def test_processes_can_share_a_store_from_its_first_fact(memory, tmp_path):
    script = (
        "import sys; from galley.store.memory import Memory; memory = Memory(sys.argv[1]); input()\n"
        "for n in range(15): memory.remember([(f'{sys.argv[2]} {n}', 'v')]); assert memory.recall('v', 5)"
    )
    command = [sys.executable, "-c", script, os.path.realpath(tmp_path)]
    writers = [subprocess.Popen([*command, name], stdin=subprocess.PIPE) for name in "abc"]
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(memory.newest()) == 45


async def test_a_fact_reaches_the_next_session(galley):
    first = galley()
    await first.run(call("remember", key="db port", value="Postgres listens on 5433."), "Noted.")
    assert [(each.key, each.value) for each in first.of(Remembered)] == [
        ("db port", "Postgres listens on 5433.")
    ]
    second = galley()
    forget = call("remember", key="db port", value="")
    await second.run(
        call("recall", query="postgres"), forget, call("recall", query="postgres"), forget, "Done."
    )
    assert "`recall`: db port" in second.told(2)
    recalled, forgotten, missed, unknown = second.of(ToolFinished)
    assert recalled.output.endswith("Postgres listens on 5433.")
    assert (forgotten.output, missed.output[:15], unknown.is_error) == ("Forgotten.", "No fact matches", True)
    assert [each.value for each in second.of(Remembered)] == [""]


async def test_a_reply_that_ends_badly_remembers_nothing(galley):
    project = galley()
    await project.run(reply(call("remember", key="key", value="value"), stop="max_tokens"), "Done.")
    assert project.of(Remembered) == Memory(str(project.root)).newest() == []


def test_the_definitions_stay_small():
    assert len(json.dumps([tool.definition for tool in (remember, recall, http_get)])) < 900


def test_the_command_lists_searches_and_deletes(memory, capsys):
    memory.remember([*FACTS.items(), ("colour", "\x1b[2Jzanzibar")])
    assert main(["memory"]) == 0
    listed = capsys.readouterr().out
    assert "\\x1b[2Jzanzibar" in listed
    assert "Postgres" in listed
    assert main(["memory", "search", "postgres", "port", "--json"]) == 0
    assert [fact["key"] for fact in json.loads(capsys.readouterr().out)] == ["database"]
    assert main(["memory", "delete", "database", "menu"]) == 0
    assert found(memory, "postgres cafe") == []
    for wrong in (["delete", "menu"], ["delete"], ["search"], ["clear", "tests"]):
        assert main(["memory", *wrong]) == 2
    assert main(["memory", "clear"]) == 0
    assert memory.newest() == []
    assert b"zanzibar" not in memory.path.read_bytes()


def test_indexing_without_the_extra_names_it(memory, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert main(["memory", "index"]) == 2
    assert "galley-agent[semantic]" in capsys.readouterr().err
