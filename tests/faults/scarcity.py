"""A full disk, missing permissions and the inotify limit. `test_scarcity.py` sets the scene and runs these."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from galley.errors import GalleyError
from galley.scripted.replies import call, reply
from galley.workspace.folders import state_folder
from tests.faults.leftovers import assert_no_scratch
from tests.support.driver import until
from tests.support.files import tree_state, write_tree

LONG = "".join(f"line {n}\n" for n in range(1000))


def edit(path, old="line 2\n", new="two\n" * 3000):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


@pytest.fixture
def small():
    yield (folder := Path(os.environ["SMALL_DISK"]))
    for each in folder.iterdir():
        shutil.rmtree(each)


@contextlib.contextmanager
def full(disk):
    with open(disk / "filler", "wb", buffering=0) as filler, pytest.raises(OSError, match="No space"):
        while True:
            filler.write(bytes(4096))
    try:
        yield
    finally:
        (disk / "filler").unlink()


@contextlib.contextmanager
def permitting(path, mode):
    usual = path.stat().st_mode
    path.chmod(mode)
    try:
        yield
    finally:
        path.chmod(usual)


CHANGES = {
    "edit": edit("sub/a.txt"),
    "edit of a file with two names": edit("linked.txt"),
    "new file": call("write_file", path="sub/deep/er/new.txt", content=LONG),
    "move and edit": reply(call("move_file", path="sub/a.txt", to="to/a.txt"), edit("to/a.txt")),
}


async def prepared(galley, root, change):
    write_tree(root, {"sub/a.txt": LONG, "linked.txt": LONG})
    os.link(root / "linked.txt", root / "twin.txt")
    project = galley(roots=[root])
    await project.run(CHANGES[change], "Done.")
    return project


async def refuses_then_recovers(project, trouble, cause):
    before = tree_state(project.root)
    with trouble, pytest.raises(GalleyError, match=f"^Cannot write .*: {cause}.$"):
        await project.apply()
    assert tree_state(project.root) == before
    assert not (await project.apply()).pending and tree_state(project.root) != before
    await project.review.revert()
    assert tree_state(project.root) == before


@pytest.mark.parametrize("change", CHANGES)
async def test_an_apply_to_a_full_disk_changes_nothing(galley, small, change):
    project = await prepared(galley, small / "project", change)
    await refuses_then_recovers(project, full(small), "No space left on device")


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("edit", "sub/a.txt"),
        ("edit", "sub"),
        ("edit of a file with two names", "linked.txt"),
        ("new file", "sub"),
        ("move and edit", "."),
    ],
)
async def test_an_apply_to_what_is_read_only_changes_nothing(galley, tmp_path, change, name):
    project = await prepared(galley, tmp_path / "project", change)
    await refuses_then_recovers(project, permitting(project.root / name, 0o555), "Permission denied")


async def test_a_file_that_cannot_be_read_is_one_conflict(galley):
    project = galley({"a.txt": LONG, "b.txt": LONG}, check=["true"], allowed=["shell"])
    await project.run(reply(edit("a.txt"), edit("b.txt")), "Done.")
    with permitting(project.root / "a.txt", 0):
        blocked, clean = await project.hunks()
        assert blocked.conflict and "Permission denied" in blocked.diff and not clean.conflict
    assert not any(hunk.conflict for hunk in await project.hunks())


async def test_with_no_room_for_the_log_a_run_ends_an_apply_is_refused_and_nothing_is_lost(
    galley, small, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(small / "state"))
    project = galley({"a.txt": LONG, "b.txt": LONG})
    await project.run(reply(edit("a.txt"), edit("b.txt")), "Done.")
    before, (first, second) = tree_state(project.root), await project.hunks()
    with full(small):
        finished = await project.run(task="Go on. " * 1000)
        assert finished.outcome == "failed" and "No space left on device" in finished.reason
        with pytest.raises(GalleyError, match="Cannot write the session log"):
            await project.apply()
        project.review.discard([first.id])
    assert tree_state(project.root) == before
    await project.app.close()

    resumed = galley()
    (resumed.root / "b.txt").write_text(project.drafted("b.txt"))
    resumed.client.latest_session()
    assert not resumed.review.can_revert, "The apply that was refused did not happen."
    (resumed.root / "b.txt").write_text(LONG)
    assert [hunk.id for hunk in await resumed.hunks()] == [second.id]
    resumed.server.turns.clear()
    assert (await resumed.run("Done.")).outcome == "done"


async def test_a_read_only_state_folder_is_named(galley):
    state_folder().mkdir(parents=True)
    project = galley()
    with permitting(state_folder(), 0o500), pytest.raises(GalleyError, match="Make that folder writable"):
        project.client.new_session()
    assert (await project.run("Done.")).outcome == "done"


@pytest.mark.parametrize("sandbox", ["auto", "copy"])
async def test_with_no_room_for_scratch_space_a_command_fails_and_the_next_works(
    galley, small, monkeypatch, sandbox
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(small / "cache"))
    project = galley({"a.txt": LONG}, allowed=["shell"], sandbox=sandbox)
    count = call("run_shell", command="grep -c two a.txt")
    await project.run(call("run_shell", command="true"), "Done.")
    with full(small):
        assert (await project.run(edit("a.txt"), count, "Done.")).outcome == "done"
    assert "No space left on device" in project.server.results[-1].text
    assert "internal" not in project.server.results[-1].text
    await project.run(count, "Done.")
    assert project.server.results[-1].text.startswith("3000\n")
    await project.app.close()
    assert_no_scratch()


async def test_past_the_inotify_limit_outside_changes_still_count(galley):
    files = {f"{folder}/a.txt": LONG for folder in "abcd"}
    project = galley(files, check=["true"], allowed=["shell"])
    project.app.watcher.start()
    changed = []
    project.app.workspace.listeners.append(changed.append)
    await project.run(edit("c/a.txt"), call("run_shell", command="grep -c two c/a.txt"), "Done.")
    assert project.server.results[-1].text.startswith("3000\n")
    assert (await project.review.proposal()).verdict == "passed"
    (project.root / "d/a.txt").write_text("changed\n")
    assert (await project.review.proposal()).verdict == "stale"
    (project.root / "c/a.txt").write_text("typed\n" + LONG)
    await until(lambda: str(project.root / "c/a.txt") in changed)
