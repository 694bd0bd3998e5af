"""Sequences in which an apply or a revert once lost work, or changed more than it should."""

import os
import threading
from pathlib import Path

import pytest

from galley.apply.editor import Editor
from galley.errors import GalleyError
from galley.events import ToolFinished
from galley.scripted.replies import call, pause, reply
from galley.store.sessions import SessionStore
from tests.faults.unlucky import edit
from tests.support.driver import until
from tests.support.files import tree_state

TEXT = "".join(f"line {n}\n" for n in range(1, 10))
WITHOUT_2 = TEXT.replace("line 2\n", "")


def create(path, content="new\n"):
    return call("write_file", path=path, content=content)


def move(path, to):
    return call("move_file", path=path, to=to)


def too_large(path):
    with open(path, "wb") as file:
        file.truncate(65 << 20)


@pytest.mark.parametrize(("spoil", "cause"), [(too_large, "over the limit"), (os.mkfifo, "a pipe")])
async def test_a_file_that_cannot_be_read_is_one_conflict_and_the_rest_goes_on(galley, spoil, cause):
    project = galley({"a.txt": TEXT, "b.txt": TEXT})
    await project.run(reply(edit("a.txt", "line 2", "two"), edit("b.txt", "line 2", "two")), "Done.")
    (project.root / "a.txt").unlink()
    spoil(project.root / "a.txt")
    blocked, clean = await project.hunks()
    assert blocked.conflict and cause in blocked.diff
    with pytest.raises(GalleyError, match=cause):
        project.review.resolve(blocked.id, "draft")
    assert (await project.run(call("read_file", path="a.txt"), "Done.")).outcome == "done"
    assert cause in project.server.results[-1].text
    await project.apply([clean.id])
    project.review.discard([blocked.id])
    assert await project.hunks() == []


@pytest.mark.parametrize("mine", [None, TEXT.replace("line 2", "two").replace("line 3", "mine")])
async def test_a_revert_keeps_the_drafts_conflicts(galley, mine):
    project = galley({"a.txt": TEXT})
    await project.run(edit("a.txt", "line 2", "two"), "Done.")
    await project.apply()
    await project.run(edit("a.txt", "line 3", "three"), "Done.")
    path = project.root / "a.txt"
    path.unlink() if mine is None else path.write_text(mine)
    await project.review.revert()
    path.write_text(TEXT)
    assert "three" in project.drafted("a.txt")


@pytest.mark.parametrize("is_under_way", [False, True])
async def test_a_later_change_to_the_same_lines_takes_the_place_of_reverted_hunks(galley, is_under_way):
    project, gate, other_branch = galley({"a.txt": TEXT}), threading.Event(), "other\nbranch\n"
    path = project.root / "a.txt"
    await project.run(edit("a.txt", "line 2", "two"), "Done.")
    await project.apply()
    applied = path.read_text()
    path.write_text(other_branch)
    project.start(reply(edit("a.txt", "branch", "twig"), pause(gate)), "Done.")
    await until(lambda: len(project.of(ToolFinished)) == 2)
    if not is_under_way:
        gate.set()
        await project.session.runner.wait()
    path.write_text(applied)
    await project.review.revert()
    gate.set()
    await project.session.runner.wait()
    assert (path.read_text(), [hunk.conflict for hunk in await project.hunks()]) == (TEXT, [True])
    path.write_text(other_branch)
    assert project.drafted("a.txt") == "other\ntwig\n"


async def test_a_revert_does_not_put_back_what_the_agent_has_taken_out_since(galley):
    project = galley({"a.txt": TEXT})
    await project.run(edit("a.txt", "line 2\n", "line 2\nadded\n"), "Done.")
    await project.apply()
    await project.run(edit("a.txt", "added\n", ""), "Done.")
    await project.review.revert()
    assert project.drafted("a.txt") == (project.root / "a.txt").read_text() == TEXT


async def test_reverting_a_rename_keeps_a_new_file_at_the_old_name(galley):
    project = galley({"a.txt": TEXT})
    await project.run(move("a.txt", "b.txt"), "Done.")
    await project.apply()
    await project.run(create("a.txt"), "Done.")
    message = (await project.review.revert()).message
    assert "newer changes to a.txt, so those hunks are not back" in message
    assert [hunk.conflict for hunk in await project.hunks()] == [True]
    assert project.review.versions("a.txt")[1].text == "new\n"


async def test_reverting_a_creation_keeps_the_name_that_the_draft_gave_it(galley):
    project = galley()
    await project.run(create("a.txt"), "Done.")
    await project.apply()
    await project.run(move("a.txt", "b.txt"), "Done.")
    await project.review.revert()
    assert (project.drafted("a.txt"), project.drafted("b.txt")) == (None, "new\n")


async def test_two_files_are_never_moved_to_one_name(galley):
    project = galley({"a.txt": TEXT, "c.txt": "other\n"})
    await project.run(move("a.txt", "b.txt"), "Done.")
    (project.root / "a.txt").unlink()
    await project.run(move("c.txt", "b.txt"), "Done.")
    (project.root / "a.txt").write_text(TEXT)
    assert project.drafted("b.txt") == "other\n"
    assert [hunk.kind for hunk in await project.hunks() if hunk.conflict] == ["rename"]


async def test_permissions_outlast_a_replacement_and_a_reverted_deletion(galley):
    project = galley({"a.txt": TEXT})
    (project.root / "a.txt").chmod(0o666)
    await project.run(reply(create("b.txt"), call("delete_file", path="a.txt")), "Done.")
    (project.root / "b.txt").write_text("mine\n")
    (project.root / "b.txt").chmod(0o600)
    before = tree_state(project.root)
    project.review.resolve((await project.hunks())[1].id, "draft")
    await project.apply()
    assert tree_state(project.root) == {"b.txt": (0o100600, b"new\n")}
    await project.review.revert()
    assert tree_state(project.root) == before


SWAPS = {
    "a new file below a deleted one": ("rm x; mkdir x; echo in > x/in", {"x/in", "y/in"}),
    "a new file below a moved one": ("mv x z; mkdir x; echo new > x/new", {"x/new", "y/in", "z"}),
    "a file in the place of a moved folder": (
        "mkdir z; mv y/in z; rmdir y; echo new > y",
        {"x", "y", "z/in"},
    ),
    "both swap": ("mv x t; mkdir x; mv t x/main; mv y/in t; rmdir y; mv t y", {"x/main", "y"}),
}


@pytest.mark.parametrize("kind", ["vscode", "eglot"])
@pytest.mark.parametrize(("line", "names"), SWAPS.values(), ids=SWAPS)
async def test_a_file_and_a_folder_can_swap_names(connect, server, root, kind, line, names):
    editor = await connect({"x": TEXT, "y/in": "inside\n"}, kind=kind)
    editor.open("x")
    before = tree_state(root)

    def state():
        return {name: entry for name, entry in tree_state(root).items() if not name.startswith(".galley")}

    server.add(call("run_shell", command=line), "Done.")
    await editor.look((await editor.run())["session"])
    assert "Not changed" not in await editor.deliver("galley.apply")
    assert {name for name, (_, content) in state().items() if content is not None} == names
    assert "Not changed" not in await editor.deliver("galley.revert")
    assert state() == before


async def test_taking_the_drafts_side_does_not_settle_more_than_was_shown(galley):
    project, gate = galley({"a.txt": TEXT}), threading.Event()
    await project.run(edit("a.txt", "line 2", "two"), "Done.")
    project.start(reply(edit("a.txt", "line 5", "five"), pause(gate)), "Done.")
    await until(lambda: len(project.of(ToolFinished)) == 2)
    project.type("a.txt", TEXT.replace("line 2\nline 3\nline 4\nline 5", "mine"))
    project.review.resolve((await project.hunks())[0].id, "draft")
    gate.set()
    await project.session.runner.wait()
    assert [hunk.conflict for hunk in await project.hunks()] == [True]


async def test_taking_a_move_is_not_refused_for_a_conflict_that_cannot_be_seen_yet(galley):
    project, gate = galley({"a.txt": TEXT}), threading.Event()
    await project.run(move("a.txt", "b.txt"), "Done.")
    project.start(reply(edit("b.txt", "line 5", "five"), pause(gate)), "Done.")
    await until(lambda: len(project.of(ToolFinished)) == 2)
    project.type("a.txt", TEXT.replace("line 5", "mine"))
    (project.root / "b.txt").write_text("taken\n")
    project.review.resolve((await project.hunks())[0].id, "draft")
    gate.set()
    await project.session.runner.wait()
    rename, lines = await project.hunks()
    assert (rename.conflict, lines.conflict, "+five" in lines.diff) == (True, True, True)
    with pytest.raises(GalleyError, match=r"other conflicts in a\.txt"):
        project.review.resolve(rename.id, "draft")


async def test_a_file_that_was_never_saved_is_not_moved(connect, server):
    editor = await connect()
    editor.type("a.txt", TEXT)
    server.add(move("a.txt", "b.txt"), "Done.")
    await editor.look((await editor.run())["session"])
    assert "Save it first" in await editor.deliver("galley.apply")
    editor.save()
    await editor.command("galley.apply")
    assert (editor.text("a.txt"), editor.text("b.txt")) == (None, TEXT)


async def test_a_file_that_was_removed_twice_is_created_without_a_conflict(galley):
    project = galley()
    for _ in range(2):
        (project.root / "a.txt").write_text(TEXT)
        await project.run(call("read_file", path="a.txt"), "Done.")
        (project.root / "a.txt").unlink()
        await project.run("Done.")
        assert "a.txt was removed" in project.told()
    await project.run(create("a.txt"), "Done.")
    assert [hunk.conflict for hunk in await project.hunks()] == [False]


class Declining(Editor):
    def carries(self, update):
        return True

    async def apply(self, updates):
        raise GalleyError("Declined.")


class StoppingHalfway(Declining):
    def __init__(self, half):
        self.half = half

    def carries(self, update):
        return bool(self.half)

    async def apply(self, updates):
        (update,), half, self.half = updates, self.half, None
        if half == "rename":
            os.rename(update.path, update.to)
        else:
            Path(update.path).write_text(update.after.text)
        await super().apply(updates)


@pytest.mark.parametrize(("half", "rest"), [("rename", "lines"), ("lines", "rename")])
@pytest.mark.parametrize("resumed", [False, True])
async def test_half_a_move_with_an_edit_can_be_reverted(galley, half, rest, resumed):
    project = galley({"a.txt": TEXT}, editor=StoppingHalfway(half))
    await project.run(reply(move("a.txt", "b.txt"), edit("b.txt", "line 2", "two")), "Done.")
    before, hunks = tree_state(project.root), await project.hunks()
    report = await project.apply()
    assert report.message.startswith("Applied 1 hunk in 1 file. Not changed: b.txt (in part).")
    assert [(hunk.kind, hunk.id) for hunk in await project.hunks()] == [(rest, *report.pending)]
    if resumed:
        await project.app.close()
        (project := galley()).client.latest_session()
    await project.review.revert()
    assert (tree_state(project.root), await project.hunks()) == (before, hunks)


@pytest.mark.parametrize("half", ["rename", "lines"])
async def test_a_revert_that_stops_between_a_move_and_its_edit_says_so_and_is_finished_by_another(
    galley, half
):
    project = galley({"a.txt": TEXT}, editor=(editor := StoppingHalfway(None)))
    await project.run(reply(move("a.txt", "b.txt"), edit("b.txt", "line 2", "two")), "Done.")
    before, hunks = tree_state(project.root), await project.hunks()
    await project.apply()
    editor.half = half
    with pytest.raises(GalleyError, match=r"stopped halfway in b\.txt\. Revert again"):
        await project.review.revert()
    await project.review.revert()
    assert (tree_state(project.root), await project.hunks()) == (before, hunks)


@pytest.mark.parametrize("since", ["time", "a run"])
async def test_a_declined_edit_is_not_made_by_visiting_a_branch_that_has_it(galley, monkeypatch, since):
    project = galley({"a.txt": TEXT}, editor=Declining())
    await project.run(edit("a.txt", "line 2\n", ""), "Done.")
    if since == "time":
        monkeypatch.setattr("galley.apply.deliver.LATE_SECONDS", 0)
    with pytest.raises(GalleyError, match="Declined"):
        await project.apply()
    if since == "a run":
        await project.run("Done.")
    project.type("a.txt", WITHOUT_2)
    project.type("a.txt", TEXT)
    assert (project.drafted("a.txt"), project.review.can_revert) == (WITHOUT_2, False)


async def test_a_declined_deletion_is_not_made_by_a_file_that_is_gone_for_a_moment(galley):
    project = galley({"a.txt": TEXT}, editor=Declining())
    await project.run(call("delete_file", path="a.txt"), "Done.")
    hunks = await project.hunks()
    with pytest.raises(GalleyError, match="Declined"):
        await project.apply()
    path, backup = project.root / "a.txt", project.root / "a.txt~"
    for source, target in (path, backup), (backup, path):
        source.rename(target)
        project.session.files.workspace.changed(str(path))
    assert (await project.hunks(), project.review.can_revert) == (hunks, False)


async def test_a_declined_removal_of_lines_is_not_made_by_a_file_that_is_empty_for_a_moment(galley):
    project = galley({"a.txt": TEXT}, editor=Declining())
    await project.run(edit("a.txt", "line 2\n", ""), "Done.")
    with pytest.raises(GalleyError, match="Declined"):
        await project.apply()
    for text in "", TEXT:
        (project.root / "a.txt").write_text(text)
        await project.hunks()
    assert (project.drafted("a.txt"), project.review.can_revert) == (WITHOUT_2, False)


def cut_log_before(project, event):
    log = next(SessionStore(str(project.root)).folder.glob("*.jsonl"))
    log.write_bytes(log.read_bytes().partition(b'{"type":"%b"' % event)[0])


async def test_a_check_that_a_crash_cut_short_ends_without_a_result(galley):
    settings = {"check": ["true"], "allowed": ["shell"]}
    project = galley({"a.txt": TEXT}, **settings)
    await project.run(edit("a.txt", "line 2", "two"), "Done.")
    await project.app.close()
    cut_log_before(project, b"check_finished")
    resumed = galley(**settings)
    *_, started, ended, _ = resumed.client.latest_session().journal.past()
    assert (ended.id, ended.exit_code) == (started.id, None)
    assert (await resumed.review.proposal()).verdict != "passed"


async def test_a_crash_between_the_two_records_of_a_revert_puts_a_move_back_once(galley):
    project = galley({"a.txt": TEXT})
    await project.run(reply(move("a.txt", "b.txt"), edit("b.txt", "line 2", "two")), "Done.")
    hunks = await project.hunks()
    await project.apply()
    await project.review.revert()
    await project.app.close()
    cut_log_before(project, b"reverted")
    resumed = galley()
    resumed.client.latest_session()
    assert (await resumed.hunks(), resumed.review.can_revert) == (hunks, False)


async def test_a_crash_between_the_two_records_of_an_apply_does_not_propose_to_undo_it(galley):
    project = galley({"a.txt": TEXT})
    await project.run(reply(edit("a.txt", "line 2\n", ""), edit("a.txt", "line 8", "eight")), "Done.")
    first, second = await project.hunks()
    await project.apply([first.id])
    await project.app.close()
    cut_log_before(project, b"applied")
    resumed = galley()
    resumed.client.latest_session()
    assert [hunk.id for hunk in await resumed.hunks()] == [second.id]
    await resumed.review.revert()
    assert (project.root / "a.txt").read_text() == TEXT


LONGER, SHORTER = TEXT.replace("line 2", "the second line"), TEXT.replace("line 2", "2")
TORN = {
    "in the added bytes": (LONGER, TEXT + LONGER[len(TEXT) :][:4], LONGER),
    "in the old bytes": (LONGER, LONGER[:20] + TEXT[20:] + LONGER[len(TEXT) :], LONGER),
    "before the end is cut off": (SHORTER, SHORTER + TEXT[len(SHORTER) :], SHORTER),
    "not begun": (LONGER, TEXT, TEXT),
    "changed by the user since": (LONGER, f"{TEXT}mine\n", f"{TEXT}mine\n"),
}


@pytest.mark.parametrize(("new", "left", "result"), TORN.values(), ids=TORN)
async def test_a_hard_linked_file_that_a_crash_tore_is_finished_on_resuming(galley, new, left, result):
    project = galley({"a.txt": TEXT})
    os.link(project.root / "a.txt", twin := project.root / "twin.txt")
    await project.run(edit("a.txt", TEXT, new), "Done.")
    await project.apply()
    await project.app.close()
    log = next(SessionStore(str(project.root)).folder.glob("*.jsonl"))
    head, intent, rest = log.read_bytes().partition(b'{"type":"apply_started"')
    log.write_bytes(head + intent + rest.partition(b"\n")[0] + b"\n")
    twin.write_bytes(left.encode())
    (resumed := galley()).client.latest_session()
    assert (twin.read_text(), resumed.review.can_revert) == (result, result == new)


COPIES = {
    "the old name is used again": [move("a.txt", "b.txt"), create("a.txt")],
    "the new name was in use": [
        call("delete_file", path="c.txt"),
        move("a.txt", "c.txt"),
        move("c.txt", "b.txt"),
    ],
}
SAVED = {
    "a BOM": ("utf-8-sig", "\n"),
    "CRLF": ("utf-8", "\r\n"),
    "UTF-16": ("utf-16", "\n"),
    "Latin-1": ("latin-1", "\n"),
}


@pytest.mark.parametrize(("encoding", "ending"), SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("calls", COPIES.values(), ids=COPIES)
async def test_a_move_that_becomes_a_copy_keeps_the_bytes_of_an_open_file(galley, calls, encoding, ending):
    project, text = galley({"c.txt": "other\n"}), f"caf\u00e9\n{TEXT}"
    (project.root / "a.txt").write_bytes(data := text.replace("\n", ending).encode(encoding))
    project.type("a.txt", text)
    await project.run(*calls, "Done.")
    assert project.drafted("b.txt").encode(errors="surrogateescape") == data


@pytest.mark.parametrize("applied", [1, 2])
async def test_applying_a_move_keeps_an_edit_under_way_to_a_file_that_had_the_new_name(galley, applied):
    project, gate = galley({"a.txt": TEXT}), threading.Event()
    await project.run(reply(edit("a.txt", "line 2", "two"), move("a.txt", "b.txt")), "Done.")
    (project.root / "b.txt").write_text("mine\n")
    project.start(reply(edit("b.txt", "mine", "mine\nthe agent's"), pause(gate)), "Done.")
    await until(lambda: len(project.of(ToolFinished)) == 3)
    (project.root / "b.txt").unlink()
    await project.apply([hunk.id for hunk in await project.hunks()][:applied])
    gate.set()
    await project.session.runner.wait()
    offered = "".join(hunk.diff for hunk in await project.hunks())
    assert "+the agent's" in offered
    assert ("+two" in offered) == (applied == 1)


async def test_a_revert_says_that_a_step_under_way_has_taken_its_files_name(galley):
    project, gate = galley({"a.txt": TEXT}), threading.Event()
    await project.run(reply(edit("a.txt", "line 2", "two"), move("a.txt", "b.txt")), "Done.")
    await project.apply()
    project.start(reply(create("a.txt"), pause(gate)), "Done.")
    await until(lambda: len(project.of(ToolFinished)) == 3)
    report = await project.review.revert()
    gate.set()
    await project.session.runner.wait()
    assert report.warning and "newer changes to a.txt" in report.message


async def test_undoing_a_discard_says_that_a_step_under_way_has_changed_its_lines(galley):
    project, gate = galley({"a.txt": TEXT}), threading.Event()
    await project.run(edit("a.txt", "line 2", "two"), "Done.")
    project.review.discard()
    project.start(reply(edit("a.txt", "line 2", "deux"), pause(gate)), "Done.")
    await until(lambda: len(project.of(ToolFinished)) == 2)
    with pytest.raises(GalleyError, match=r"newer changes to a\.txt"):
        project.review.undo_discard()
    gate.set()
    await project.session.runner.wait()
    assert project.drafted("a.txt") == TEXT.replace("line 2", "deux")


@pytest.mark.parametrize("place", ["line 4\n", "line 7\n"])
async def test_undoing_a_revert_does_not_double_a_line_at_the_edge_of_a_conflict(galley, place):
    project, new = galley({"a.txt": TEXT}), f"added\n{place}"
    await project.run(reply(edit("a.txt", place, new), edit("a.txt", "line 5", "five")), "Done.")
    mine = TEXT.replace("line 4\nline 5\nline 6\n", "mine\n")
    (path := project.root / "a.txt").write_text(mine)
    await project.apply([hunk.id for hunk in await project.hunks() if not hunk.conflict])
    applied = path.read_text()
    await project.review.revert()
    assert (path.read_text(), project.drafted("a.txt"), applied.count("added")) == (mine, applied, 1)
    path.write_text(applied)
    assert (project.drafted("a.txt"), [hunk.conflict for hunk in await project.hunks()]) == (applied, [True])


async def test_a_revert_does_not_offer_a_line_that_the_conflict_beside_it_has(galley):
    project, gate = galley({"a.txt": TEXT}), threading.Event()
    await project.run(edit("a.txt", "line 5\n", "line 5\nadded\n"), "Done.")
    project.start(reply(edit("a.txt", "line 5", "five"), pause(gate)), "Done.")
    await until(lambda: len(project.of(ToolFinished)) == 2)
    (path := project.root / "a.txt").write_text(TEXT.replace("line 5", "mine"))
    await project.apply()
    await project.review.revert()
    gate.set()
    await project.session.runner.wait()
    path.write_text(TEXT)
    assert project.drafted("a.txt") == TEXT.replace("line 5", "five\nadded")


async def test_a_revert_on_a_branch_that_lacks_its_line_does_not_double_it_on_the_other(galley):
    project = galley({"a.txt": TEXT})
    await project.run(edit("a.txt", "line 7\n", "added\nline 7\n"), "Done.")
    await project.apply()
    await project.run(edit("a.txt", "line 5", "five"), "Done.")
    applied = (path := project.root / "a.txt").read_text()
    path.write_text(TEXT.replace("line 4\nline 5\nline 6\n", "other\n"))
    await project.review.revert()
    path.write_text(applied)
    assert project.drafted("a.txt") == applied.replace("line 5", "five")


async def test_a_move_that_becomes_a_copy_keeps_the_bytes_that_an_editor_shows_garbled(galley):
    project, data = galley({}), "caf\u00e9\n".encode() + b"caf\xe9\n"
    (project.root / "a.txt").write_bytes(data)
    project.type("a.txt", data.decode(errors="replace"))
    await project.run(move("a.txt", "b.txt"), create("a.txt"), "Done.")
    assert (project.drafted("a.txt"), project.drafted("b.txt")) == (
        "new\n",
        data.decode(errors="surrogateescape"),
    )
