"""`galley replay --verify`: real sessions verify, and a changed tool or log is named at its first step."""

import random
import shutil
import threading

import pytest

from galley.events import ToolFinished, ToolStarted
from galley.insight.replay.verify import verify
from galley.scripted.replies import call, pause, reply
from galley.store.log import read_log
from galley.store.sessions import SessionStore
from galley.task import Task
from galley.tools import edit_file
from tests.support.driver import until
from tests.support.files import tree_state
from tests.text.test_redaction import TOKEN

TEXT = "".join(f"value_{number} = {number}\n" for number in range(12))
FILES = {"app.py": TEXT, "lib/util.py": "x = 1\r\ny = 2\r\n"}


def edit(old, new, path="app.py"):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


def read(path="app.py", **window):
    return call("read_file", path=path, **window)


def log_path(driver):
    return SessionStore(str(driver.root)).path_of(driver.session.id)


async def verified(driver, path=None):
    """The names of the calls that were verified, and of those that were not."""
    result = await verify(read_log(path or log_path(driver), exact=True))
    assert result.difference is None
    return [each.name for each in result.verified], [each.name for each, _ in result.unverified]


async def test_it_needs_only_the_log_and_leaves_nothing_behind(galley, command, home, project, server):
    driver = galley(FILES)
    await driver.run(
        reply(read(), read("lib/util.py")),
        read(),
        edit("value_99", "x"),
        reply(edit("value_3 = 3", "value_3 = 33"), call("write_file", path="lib/util.py", content="x = 2\n")),
        reply(call("move_file", path="app.py", to="new/app.py"), read("new/app.py")),
        reply(call("write_file", path="a.txt", content="a"), call("delete_file", path="lib/util.py")),
        call("update_plan", steps=[{"text": "Rest", "status": "done"}]),
        "Done.",
    )
    await driver.app.close()
    shutil.rmtree(project / "lib")
    (project / "app.py").write_text("something else\n")
    before, asked = (tree_state(home), tree_state(project)), len(server.requests)
    status, out, _ = await command("replay", "--verify")
    assert (status, out) == (0, "✓ Verified: 11 calls gave the recorded result and draft.\n")
    assert ((tree_state(home), tree_state(project)), len(server.requests)) == (before, asked)


async def test_nothing_with_an_effect_or_unrecorded_input_is_repeated(galley, command, tmp_path, home):
    driver, marks = galley(FILES, confinement="none", allowed=("shell", "host")), tmp_path / "marks"
    await driver.run(
        call("run_shell", command=f"echo host >> '{marks}'", access="host"),
        reply(call("run_shell", command=f"echo copy >> '{marks}'; echo 'made = 1' >> app.py"), read()),
        reply(
            call("search", pattern="value"),
            read("lib"),
            read("absent.py"),
            call("remember", key="k", value="v"),
        ),
        edit("made = 1", "made = 2"),
        "Done.",
    )
    path = log_path(driver)
    await driver.app.close()
    before = tree_state(home)
    done, not_done = await verified(driver, path)
    assert done == ["read_file", "edit_file"]
    assert sorted(not_done) == ["read_file", "read_file", "remember", "run_shell", "run_shell", "search"]
    status, out, _ = await command("replay", "--verify")
    assert status == 0
    assert "Not verified: 6 calls, whose recorded effect was used." in out
    assert (marks.read_text(), tree_state(home)) == ("host\ncopy\n", before)


async def test_a_run_without_repeatable_calls_is_not_called_verified(galley, command):
    await galley(FILES).run(call("search", pattern="value"), "Done.")
    assert "Nothing was verified" in (await command("replay", "--verify")).out


async def test_a_tool_whose_result_changed_is_named_at_its_first_step(galley, command, monkeypatch):
    driver = galley(FILES)
    finished = await driver.run(read(), edit("value_3 = 3", "three"), edit("value_5 = 5", "five"), "Done.")
    edited = edit_file.edited
    monkeypatch.setattr(
        edit_file, "edited", lambda text, old, new, **how: edited(text, old, new.upper(), **how)
    )
    status, out, _ = await command("replay", "--verify")
    assert status == 1
    assert f"Step 2 of run {finished.run[:8]} differs: edit_file" in out
    assert "- 4|three" in out
    assert "+ 4|THREE" in out
    assert "five" not in out


async def test_a_draft_that_differs_under_the_same_result_is_named(galley, command):
    driver = galley(FILES, sandbox="copy", allowed=("shell",))
    turn = reply(call("write_file", path="new.py", content="right\n"), call("run_shell", command="true"))
    await driver.run(read(), turn, "Done.")
    path = log_path(driver)
    path.write_bytes(path.read_bytes().replace(b'"text":"right\\n"', b'"text":"wrong\\n"'))
    status, out, _ = await command("replay", "--verify")
    assert status == 1
    assert "Step 2" in out
    assert "- wrong" in out
    assert "+ right" in out


async def test_helpers_plans_small_windows_and_the_active_file(galley):
    driver = galley(
        {**FILES, "long.txt": "a long line of text\n" * 1900}, answers=["approve"], context_window=60_000
    )
    await driver.run(
        reply(read(), edit("value_1 = 1", "refused")),
        "The plan.",
        reply(edit("value_1 = 1", "allowed"), call("delegate", task="Look.")),
        reply(read(), read("lib/util.py")),
        "Seen.",
        read("long.txt"),
        "Done.",
        task=Task("Do it.", mode="plan", path=str(driver.root / "app.py")),
    )
    done, not_done = await verified(driver)
    assert (sorted(done), not_done) == (["edit_file"] * 2 + ["read_file"] * 4, ["delegate"])


async def test_a_cancelled_call_is_not_repeated(galley):
    driver, never = galley(FILES), threading.Event()
    driver.start(read(), reply(call("update_plan", steps=[]), pause(never)))
    await until(lambda: len(driver.of(ToolStarted)) == 2)
    driver.session.runner.cancel()
    await driver.session.runner.wait()
    assert await verified(driver) == (["read_file"], [])


async def test_typing_between_two_calls_of_one_reply_is_no_difference(galley):
    driver, typed, both_read = galley(FILES), threading.Event(), threading.Event()
    driver.start(reply(read(limit=3), pause(typed), read(limit=4), pause(both_read)), "Done.")
    await until(lambda: driver.of(ToolFinished))
    driver.type("app.py", "typed\n" + TEXT)
    typed.set()
    await until(lambda: len(driver.of(ToolFinished)) == 2)
    both_read.set()
    await driver.session.runner.wait()
    assert await verified(driver) == (["read_file"], ["read_file"])


@pytest.mark.parametrize("seed", range(6))
async def test_whatever_the_user_does_a_real_session_verifies(galley, seed):
    chance, driver = random.Random(seed), galley(FILES)

    def some_call():
        number, path = chance.randrange(12), chance.choice(["app.py", "app.py", "moved.py"])
        return chance.choice(
            [
                read(path, offset=number),
                edit(f"value_{number} =", f"value_{number} +=", path),
                edit(f"value_{number} =", f"other_{number} =", path),
                call("write_file", path=path, content=TEXT.replace(f"= {number}\n", "= None\n")),
                call("move_file", path=path, to=chance.choice(["app.py", "moved.py"])),
            ]
        )

    def some_reply():
        parts = [some_call() for _ in range(chance.randint(1, 3))]
        parts.insert(chance.randint(1, len(parts)), pause(0.01))
        return reply(*parts, stop=chance.choice([None, None, None, None, "max_tokens"]))

    def meddle(event):
        if isinstance(event, ToolFinished) and chance.random() < 0.2:
            driver.type("app.py", TEXT.replace(f"= {chance.randrange(12)}\n", "= 'typed'\n"))
        elif isinstance(event, ToolFinished) and chance.random() < 0.05:
            driver.review.discard()

    driver.client.subscribe(meddle)
    for _ in range(5):
        driver.server.turns.clear()
        finished = await driver.run(*(some_reply() for _ in range(3)), "Done.")
        if driver.app.workspace.buffers:
            (driver.root / "app.py").write_text(driver.app.workspace.read(str(driver.root / "app.py")).text)
            driver.app.workspace.buffers.clear()
        hunks = [hunk.id for hunk in await driver.hunks() if not hunk.conflict]
        if chance.random() < 0.3:
            driver.session.rewind(finished.run)
        elif hunks:
            await driver.apply(hunks[:1])
    done, _ = await verified(driver)
    assert len(done) >= 3


async def test_a_file_with_a_secret_verifies_too(galley):
    driver = galley({"app.py": f'TOKEN = "{TOKEN}"\n'})
    line = driver.app.workspace.redactor.redact(f'TOKEN = "{TOKEN}"')
    await driver.run(read(), edit(line, f"API_{line}"), "Done.")
    assert await verified(driver) == (["read_file", "edit_file"], [])
