"""Applying, discarding, resolving and reverting, on real files."""

import os

import pytest

from galley.apply.editor import Editor
from galley.errors import GalleyError
from galley.scripted.replies import call, reply
from tests.support.files import tree_state

TEXT = "".join(f"line {n}\n" for n in range(1, 10))


def edit(old, new, path="a.txt"):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


TWO_EDITS = reply(edit("line 2", "LINE 2"), edit("line 8", "LINE 8"))


async def test_every_kind_of_change_applies_and_reverts_exactly(galley):
    files = {
        "a.txt": TEXT,
        "run.sh": "#!/bin/sh\necho 1",
        "old/moved.txt": TEXT,
        "gone.bin": b"\0\xff",
        "win.txt": b"\xef\xbb\xbfa\r\n\xe9\r\n",
    }
    project = galley(files)
    (project.root / "gone.bin").chmod(0o600)
    (project.root / "empty").mkdir()
    os.link(project.root / "a.txt", project.root.parent / "twin")
    before = tree_state(project.root)
    await project.run(
        TWO_EDITS,
        reply(
            edit("echo 1", "echo 2", "run.sh"),
            edit("a", "a\nb", "win.txt"),
            call("delete_file", path="gone.bin"),
        ),
        reply(
            call("move_file", path="old/moved.txt", to="new/deep/moved.txt"),
            edit("line 1", "top", "new/deep/moved.txt"),
        ),
        call("write_file", path="empty/é.txt", content="new\n"),
        "Done.",
    )
    proposal = await project.review.proposal()
    assert {file.path: file.change for file in proposal.files} == {
        "a.txt": "edit", "run.sh": "edit", "win.txt": "edit", "gone.bin": "delete",
        "new/deep/moved.txt": "rename", "empty/é.txt": "create",
    }  # fmt: skip
    assert tree_state(project.root) == before
    await project.review.apply()
    after = tree_state(project.root)
    assert after["run.sh"] == (0o100755, b"#!/bin/sh\necho 2")
    assert after["win.txt"][1] == b"\xef\xbb\xbfa\r\nb\r\n\xe9\r\n"
    assert after["new/deep/moved.txt"][1].startswith(b"top\n")
    assert not {"old", "gone.bin"} & after.keys()
    assert "LINE 2" in (project.root.parent / "twin").read_text()
    assert await project.hunks() == []
    await project.review.revert()
    assert tree_state(project.root) == before
    assert (await project.review.proposal()).files == proposal.files


async def test_hunks_keep_their_ids_while_others_are_settled_and_the_user_types(galley):
    project = galley({"a.txt": TEXT})
    await project.run(TWO_EDITS, "Done.")
    first, second = await project.hunks()
    (project.root / "a.txt").write_text("typed\n" + TEXT.replace("line 3", "mine"))
    assert [hunk.id for hunk in await project.hunks()] == [first.id, second.id]
    await project.review.apply(hunks=[first.id])
    assert [hunk.id for hunk in await project.hunks()] == [second.id]
    with pytest.raises(GalleyError, match="no hunk"):
        await project.review.apply(hunks=[first.id])
    await project.review.apply()
    await project.review.revert()
    assert (project.root / "a.txt").read_text() == "typed\n" + TEXT.replace("line 3", "mine").replace(
        "line 2", "LINE 2"
    )
    await project.review.revert()
    assert (project.root / "a.txt").read_text() == "typed\n" + TEXT.replace("line 3", "mine")
    with pytest.raises(GalleyError, match="nothing to revert"):
        await project.review.revert()


async def test_only_a_revision_that_was_shown_can_be_applied(galley):
    project = galley({"a.txt": TEXT})
    await project.run(edit("line 2", "LINE 2"), "Done.")
    for revision in (None, 1):
        with pytest.raises(GalleyError, match="not been shown"):
            await project.review.apply(revision)
    shown = (await project.review.proposal()).revision
    await project.run(edit("line 8", "LINE 8"), "Done.")
    with pytest.raises(GalleyError, match="has changed"):
        await project.review.apply()
    await project.review.proposal()
    with pytest.raises(GalleyError, match="has changed"):
        await project.review.apply(shown)
    assert (project.root / "a.txt").read_text() == TEXT


CONFLICTS = {
    "same line": (
        edit("line 2", "LINE 2"),
        "a.txt",
        TEXT.replace("line 2", "mine"),
        TEXT.replace("line 2", "LINE 2"),
    ),
    "same place": (edit("line 9\n", "line 9\nnew\n"), "a.txt", TEXT + "mine\n", TEXT + "mine\nnew\n"),
    "removed file": (edit("line 2", "LINE 2"), "a.txt", None, TEXT.replace("line 2", "LINE 2")),
    "edited file": (call("delete_file", path="a.txt"), "a.txt", TEXT + "mine\n", None),
    "both created": (call("write_file", path="b.txt", content="new\n"), "b.txt", "mine\n", "new\n"),
    "taken name": (call("move_file", path="a.txt", to="b.txt"), "b.txt", "mine\n", TEXT),
}


@pytest.mark.parametrize("take", ["mine", "draft", "redo"])
@pytest.mark.parametrize(("change", "name", "mine", "theirs"), CONFLICTS.values(), ids=CONFLICTS)
async def test_a_conflict_is_shown_and_only_the_user_settles_it(galley, change, name, mine, theirs, take):
    project = galley({"a.txt": TEXT})
    await project.run(change, "Done.")
    path = project.root / name
    path.unlink() if mine is None else path.write_text(mine)
    (hunk,) = await project.hunks()
    assert hunk.conflict
    assert project.drafted(name) == mine
    with pytest.raises(GalleyError, match="conflict"):
        await project.review.apply()
    project.server.add("Nothing left to do.")
    project.review.resolve(hunk.id, take)
    await project.session.runner.wait()
    assert (path.read_text() if path.exists() else None) == mine
    if take == "redo":
        assert await project.hunks() == [hunk], "it stays until the agent has made its change again"
    else:
        await project.review.apply()
    assert (path.read_text() if path.exists() else None) == (theirs if take == "draft" else mine)
    assert (hunk.diff in project.told()) == (take == "redo")


async def test_a_conflict_outlasts_other_edits_and_ends_when_the_typing_is_undone(galley):
    project = galley({"a.txt": TEXT})
    await project.run(edit("line 2", "LINE 2"), "Done.")
    project.type("a.txt", TEXT.replace("line 2", "mine\nmore"))
    await project.run(edit("line 8", "LINE 8"), "Done.")
    assert [hunk.conflict for hunk in await project.hunks()] == [True, False]
    project.type("a.txt", TEXT)
    assert project.drafted("a.txt") == TEXT.replace("line 2", "LINE 2").replace("line 8", "LINE 8")


async def test_a_rewrite_is_merged_from_what_the_model_last_saw(galley):
    project = galley({"a.txt": TEXT})

    def rewrite_while_typing(_):
        (project.root / "a.txt").write_text(TEXT + "typed\n")
        return call("write_file", path="a.txt", content=TEXT.replace("line 2", "LINE 2"))

    await project.run(call("read_file", path="a.txt"), rewrite_while_typing, "Done.")
    assert project.drafted("a.txt") == TEXT.replace("line 2", "LINE 2") + "typed\n"


async def test_a_change_undone_by_hand_does_not_come_back_and_a_discard_spares_earlier_ones(galley):
    project = galley({"a.txt": TEXT})
    await project.run(TWO_EDITS, "Done.")
    await project.apply()
    kept = TEXT.replace("line 8", "LINE 8")
    (project.root / "a.txt").write_text(kept)
    await project.run(edit("line 5", "LINE 5"), "Done.")
    assert project.drafted("a.txt") == kept.replace("line 5", "LINE 5")
    project.review.discard()
    assert project.drafted("a.txt") == (project.root / "a.txt").read_text() == kept


async def test_a_revert_keeps_later_typing_on_the_same_lines_and_says_so(galley):
    project = galley({"a.txt": TEXT})
    await project.run(TWO_EDITS, "Done.")
    await project.apply()
    (project.root / "a.txt").write_text(TEXT.replace("line 2", "LINE 2, mine").replace("line 8", "LINE 8"))
    report = await project.review.revert()
    assert (project.root / "a.txt").read_text() == TEXT.replace("line 2", "LINE 2, mine")
    assert "your text stays: a.txt" in report.message


@pytest.mark.parametrize(
    "name", ["galley.toml", ".vscode/tasks.json", "sub/.envrc", ".Nvim.lua", "hooks/pre-push", "plain.toml"]
)
async def test_a_sensitive_hunk_is_applied_only_when_named(galley, name):
    project = galley({"a.txt": TEXT, ".git/config": "[core]\n\thooksPath = hooks\n"})
    (project.root / "mise.toml").symlink_to("plain.toml")
    await project.run(
        reply(edit("line 2", "LINE 2"), call("write_file", path=name, content="x = 1\n")), "Done."
    )
    report = await project.apply()
    assert not (project.root / name).exists()
    assert "sensitive" in report.message
    await project.apply(report.pending)
    assert (project.root / name).exists()


async def test_an_apply_does_not_follow_a_folder_that_became_a_link(galley, tmp_path):
    project = galley()
    await project.run(call("write_file", path="sub/new.txt", content="x\n"), "Done.")
    (tmp_path / "outside").mkdir()
    (project.root / "sub").symlink_to(tmp_path / "outside")
    with pytest.raises(GalleyError, match="outside the workspace"):
        await project.apply()
    assert not list((tmp_path / "outside").iterdir())


async def test_an_open_file_that_goes_through_the_disk_keeps_the_bytes_that_its_buffer_hides(galley):
    saved = b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode()
    project = galley({"a.txt": saved, "b.txt": saved})
    project.type("a.txt", TEXT)
    project.type("b.txt", TEXT)
    move = call("move_file", path="a.txt", to="c.txt")
    await project.run(reply(edit("line 1", "top"), move, call("delete_file", path="b.txt")), "Done.")
    await project.apply()
    assert (project.root / "c.txt").read_bytes() == saved.replace(b"line 1", b"top")
    await project.review.revert()
    assert [(project.root / name).read_bytes() for name in ("a.txt", "b.txt")] == [saved, saved]


class HabitEditor(Editor):
    """An editor whose habit decides which states its buffers go through."""

    def __init__(self, habit):
        self.habit, self.project = habit, None

    def carries(self, update):
        return True

    async def apply(self, updates):
        for name, text in self.habit([(os.path.basename(each.path), each.after.text) for each in updates]):
            self.project.type(name, text)
        return []

    async def save(self, paths, formats):
        return paths


HABITS = {
    "says yes and does nothing": (lambda edits: [], ["a.txt", "b.txt"]),
    "takes the first file": (lambda edits: edits[:1], ["b.txt"]),
    "formats at once": (lambda edits: [*edits, *((name, text.lower()) for name, text in edits)], []),
}


@pytest.mark.parametrize(("habit", "pending"), HABITS.values(), ids=HABITS)
async def test_only_what_a_file_has_shown_counts_as_applied(galley, monkeypatch, habit, pending):
    monkeypatch.setattr("galley.apply.deliver.ARRIVAL_SECONDS", 0.05)
    editor = HabitEditor(habit)
    project = editor.project = galley({"a.txt": TEXT, "b.txt": TEXT}, editor=editor)
    await project.run(reply(edit("line 2", "LINE 2"), edit("line 2", "LINE 2", "b.txt")), "Done.")
    report = await project.apply()
    assert [file.path for file in (await project.review.proposal()).files] == pending
    assert (len(report.pending), len(report.unsaved)) == (len(pending), 2 - len(pending))
    for name in pending:
        project.type(name, TEXT.replace("line 2", "LINE 2"))
        project.type(name, TEXT)
    assert await project.hunks() == [], "an edit that arrives late is applied too"
