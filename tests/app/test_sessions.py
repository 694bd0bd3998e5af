"""Sessions across restarts, side by side, and rewound."""

import json
import stat

import pytest
from prompt_toolkit.history import FileHistory

from galley.app.client import Client
from galley.app.configuration import Configuration
from galley.errors import GalleyError, UsageError
from galley.events import RunStarted
from galley.scripted.replies import call, reply, thinking
from galley.scripted.server import KEY
from galley.settings import Settings
from galley.store.sessions import SessionStore
from galley.task import Task
from tests.support.files import tree_state

TEXT = "".join(f"line {n}\n" for n in range(1, 10))


def edit(number):
    change = {"old": f"line {number}\n", "new": f"line {number}\nadded {number}\n"}
    return reply(thinking("Edit."), call("edit_file", path="a.txt", edits=[change]))


def log_of(project):
    return SessionStore(str(project.root)).path_of(project.session.id)


async def test_resuming_writes_nothing_and_proposes_against_the_new_text(galley):
    first = galley({"a.txt": b"caf\xe9\n" + TEXT.encode()})
    await first.run(call("read_file", path="a.txt"), edit(2), "Done.", task="Add a line.")
    log = log_of(first)
    await first.app.close()
    (first.root / "a.txt").write_bytes(b"caf\xe9\n" + TEXT.encode() + b"elsewhere\n")
    before, again = tree_state(first.root), galley()
    (summary,) = await again.app.sessions()
    assert (summary.title, summary.outcome, summary.files) == ("Add a line.", "done", 1)
    again.client.session(summary.session)
    await again.run("Still here.")
    assert "+elsewhere" in again.told()
    assert tree_state(first.root) == before
    await again.apply()
    assert (first.root / "a.txt").read_bytes() == before["a.txt"][1].replace(b"2\n", b"2\nadded 2\n")
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert KEY not in log.read_text()


async def test_a_log_cut_anywhere_resumes_and_nothing_is_applied_twice(galley, server):
    first = galley({"a.txt": TEXT})
    await first.run(edit(2), edit(7), "Done.")
    await first.apply()
    log, applied = log_of(first), (first.root / "a.txt").read_text()
    await first.app.close()
    lines = log.read_bytes().splitlines(keepends=True)
    intent = next(index for index, line in enumerate(lines) if b'"apply_started"' in line)
    server.author = lambda _: "Fine."
    for count in range(len(lines)):
        log.write_bytes(b"".join(lines[:count]) + lines[count][:25])
        (first.root / "a.txt").write_text(applied if count > intent else TEXT)
        again = galley()
        again.client.latest_session()
        assert (await again.run()).outcome == "done"
        await again.apply()
        text = (first.root / "a.txt").read_text()
        assert text == applied if count >= intent - 1 else text.count("added 2") <= 1
        assert all(json.loads(line) for line in log.read_bytes().splitlines())
        await again.app.close()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data.replace(b'"format":1', b'"format":99'), "newer Galley"),
        (lambda data: data + b"junk\n", "damaged"),
    ],
)
async def test_an_unreadable_log_is_named_and_left_alone(galley, damage, cause):
    first = galley()
    await first.run("Done.")
    log = log_of(first)
    await first.app.close()
    log.write_bytes(damaged := damage(log.read_bytes()))
    again = galley()
    assert len(await again.app.sessions()) == 1
    with pytest.raises(GalleyError, match=cause):
        again.client.latest_session()
    assert log.read_bytes() == damaged


async def test_one_process_holds_a_session_until_it_is_deleted(galley):
    first, second = galley(), galley()
    await first.run("Done.")
    with pytest.raises(GalleyError, match="another Galley"):
        second.client.latest_session()
    with pytest.raises(GalleyError, match="another Galley"):
        await second.app.delete_session(first.session.id)
    await first.app.delete_session(first.session.id)
    assert await second.app.sessions() == []
    with pytest.raises(UsageError, match="no session"):
        second.client.session("../../elsewhere")


async def test_deleting_a_session_forgets_what_was_typed_in_it(galley):
    project = galley()
    await project.run("Done.")
    history = FileHistory(typed := project.app.store.typed)
    typed.write_text("\n# 2020-01-01 10:00:00.000001\n+earlier\n")
    history.store_string("private\n# words")
    await project.run("Done.")
    with typed.open("a") as file:
        file.write("\n# 2999-01-01 10:00:00.000001\n+later\n")
    await project.app.delete_session(project.session.id)
    assert [*history.load_history_strings()] == ["later", "earlier"]


async def test_applying_one_session_rebases_the_others(galley):
    project = galley({"a.txt": TEXT})
    await project.run(edit(2), "Done.")
    first = project.session
    project.client.new_session()
    await project.run(edit(7), "Done.")
    assert "added 2" not in project.drafted("a.txt")
    await project.apply()
    project.client.session(first.id)
    await project.apply()
    assert (project.root / "a.txt").read_text().count("added") == 2


async def test_rewinding_restores_the_conversation_and_the_draft_and_changes_no_file(galley, server):
    project = galley({"a.txt": TEXT})
    await project.run(edit(2), "Done.", task="First.")
    await project.run(edit(7), "Done.", task="Second.")
    (project.root / "a.txt").write_text(TEXT + "by hand\n")
    project.session.rewind(project.of(RunStarted)[1].run)
    await project.app.close()
    again = galley()
    again.client.latest_session()
    await again.run("Done.", task="Third.")
    assert again.drafted("a.txt") == TEXT.replace("2\n", "2\nadded 2\n") + "by hand\n"
    assert (project.root / "a.txt").read_text() == TEXT + "by hand\n"
    assert "First." in str(server.requests[-1]["messages"])
    assert "Second." not in str(server.requests[-1]["messages"])


async def test_the_log_grows_with_the_conversation_not_with_the_file(galley):
    project = galley({"a.txt": TEXT + "filler that makes the file large\n" * 10_000})
    await project.run(*map(edit, range(1, 10)), "Done.")
    assert log_of(project).stat().st_size < 1.2 * (project.root / "a.txt").stat().st_size


async def test_a_full_disk_ends_the_run_blocks_applying_and_loses_nothing(galley, monkeypatch):
    import errno
    import os

    project, write = galley({"a.txt": TEXT}), os.write
    await project.run(edit(2), "Done.")

    def full(descriptor, data):
        if bytes(data[:2]) != b'{"':
            return write(descriptor, data)
        write(descriptor, data[:10])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", full)
        finished = await project.run(task="Second.")
        assert (finished.outcome, "No space left" in finished.reason) == ("failed", True)
        with pytest.raises(GalleyError, match="No space left"):
            await project.apply()
    assert (project.root / "a.txt").read_text() == TEXT
    project.server.author = lambda _: "Done."
    await project.run()
    await project.app.close()
    again = galley()
    assert [
        event.task for event in again.client.latest_session().journal.past() if isinstance(event, RunStarted)
    ][1] == "Second."
    assert len(await again.hunks()) == 1


async def test_each_client_has_its_own_session_settings_and_shown_revision(galley, server):
    project = galley({"a.txt": TEXT})
    other = Client(project.app, Configuration(Settings(model="claude-haiku-4-5")), can_ask=False)
    await project.run(edit(2), "Done.")
    await project.review.proposal()
    assert other.current is None
    server.add(edit(7), "Done.")
    other.run(session := other.session(project.session.id), Task("More."))
    await session.runner.wait()
    assert [event.model for event in project.of(RunStarted)] == [Settings().model, "claude-haiku-4-5"]
    await other.review(session).proposal()
    with pytest.raises(GalleyError, match="has changed since"):
        await project.review.apply()
    assert len((await other.review(session).apply()).applied) == 2
