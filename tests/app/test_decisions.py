"""Editing a proposed text, undoing a discard, redoing a conflict, and rewinding after an accept."""

import asyncio
import threading

import pytest

from galley.errors import GalleyError
from galley.events import ToolFinished
from galley.scripted.replies import call, pause, reply
from tests.support.driver import until

TEXT = "".join(f"line {n}\n" for n in range(1, 10))


def edit(old, new, path="a.txt"):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


def changed(text=TEXT, **lines):
    """`changed(l2="two")` replaces line 2."""
    for key, new in lines.items():
        text = text.replace(f"line {key[1:]}", new)
    return text


async def test_an_edit_of_the_proposal_is_applied_untested_and_told_to_the_model(galley):
    project = galley({"a.txt": TEXT}, check=["true"], allow_commands=["true"])
    await project.run(reply(edit("line 2", "two"), edit("line 8", "eight")), "Done.")
    _, untouched = await project.hunks()
    for typed in ("tw", "twain"):
        project.review.edit("a.txt", changed(l2=typed, l8="eight"))
    proposal = await project.review.proposal(shown=False)
    assert (proposal.verdict, proposal.hunks[1].id) == ("stale", untouched.id)
    assert (project.root / "a.txt").read_text() == TEXT

    await project.run("Noted.")
    assert project.told().count("The user edited your proposed a.txt") == 1
    assert "-two\n+twain" in project.told()
    await project.review.apply()
    assert (project.root / "a.txt").read_text() == changed(l2="twain", l8="eight")


async def test_an_edit_merges_with_typing_and_with_the_agents_later_edits(galley):
    project = galley({"a.txt": TEXT})
    await project.run(edit("line 2", "two"), "Done.")
    base = project.review.versions("a.txt")[1].text
    await project.run(edit("line 3", "three"), "Done.")
    project.type("a.txt", changed(l7="typed"))
    project.review.edit("a.txt", base.replace("two", "mine"), base)
    await project.run(edit("line 9", "nine"), "Done.")
    assert project.drafted("a.txt") == changed(l2="mine", l3="three", l7="typed", l9="nine")


async def test_an_edit_keeps_the_files_bytes_and_leaves_other_conflicts_open(galley):
    project = galley({"a.txt": b"\xef\xbb\xbfa\r\ncaf\xe9\r\nb\r\nc\r\nd\r\n"})
    await project.run(reply(edit("b", "B"), edit("d", "D")), "Done.")
    (project.root / "a.txt").write_bytes(b"\xef\xbb\xbfa\r\ncaf\xe9\r\nb\r\nc\r\nmine\r\n")
    project.review.edit("a.txt", "a\ncaf\ufffd\nB2\nc\nD\n")
    assert project.drafted("a.txt") == "\ufeffa\r\ncaf\udce9\r\nB2\r\nc\r\nmine\r\n"
    assert [hunk.conflict for hunk in await project.hunks()] == [False, True]


async def test_a_file_can_be_edited_back_to_no_hunks_and_on_from_there(galley):
    project = galley({"a.txt": TEXT, "b.bin": b"\0"})
    await project.run(edit("line 2", "two"), "Done.")
    project.review.edit("a.txt", TEXT)
    assert await project.hunks() == []
    project.review.edit("a.txt", TEXT + "no newline")
    assert project.drafted("a.txt") == TEXT + "no newline"
    for path, cause in (("b.bin", "no proposed text"), ("none", "no proposed text"), ("../x", "outside")):
        with pytest.raises(GalleyError, match=cause):
            project.review.edit(path, "x")


STALE_WRITES = {
    "a rewrite": call("write_file", path="a.txt", content=changed(l2="2", l5="five")),
    "an edit": edit("two", "2"),
}


@pytest.mark.parametrize("write", STALE_WRITES.values(), ids=STALE_WRITES)
async def test_the_agent_does_not_overwrite_an_edit_that_it_has_not_heard_of(galley, write):
    project = galley({"a.txt": TEXT})

    def edit_meanwhile(_):
        loop.call_soon_threadsafe(project.review.edit, "a.txt", changed(l2="mine"))
        loop.call_soon_threadsafe(done.set)
        return reply(pause(done), write)

    loop, done = asyncio.get_running_loop(), threading.Event()
    await project.run(call("read_file", path="a.txt"), edit("line 2", "two"), edit_meanwhile, "Done.")
    assert project.of(ToolFinished)[-1].is_error
    assert project.drafted("a.txt") == changed(l2="mine")


async def test_an_edit_holds_whether_the_step_under_way_is_kept_or_not(galley):
    project, gate = galley({"a.txt": TEXT}), threading.Event()
    await project.run(edit("line 2", "two"), "Done.")
    project.start(reply(edit("line 3", "three"), pause(gate)), "Done.")
    await until(lambda: len(project.of(ToolFinished)) == 2)
    project.review.edit("a.txt", changed(l2="mine"))
    assert project.drafted("a.txt") == changed(l2="mine")
    gate.set()
    await project.session.runner.wait()
    assert project.drafted("a.txt") == changed(l2="mine", l3="three")


@pytest.mark.parametrize("resumed", [False, True])
async def test_discards_are_undone_one_by_one(galley, resumed):
    project = galley({"a.txt": TEXT, "b.txt": TEXT})
    move = call("move_file", path="b.txt", to="c.txt")
    await project.run(
        reply(edit("line 2", "two"), edit("line 5", "five"), edit("line 8", "8"), move), "Done."
    )
    hunks = await project.hunks()
    project.review.discard([hunks[0].id])
    await project.review.apply(hunks=[hunks[1].id])
    project.review.discard()
    if resumed:
        await project.app.close()
        (project := galley()).client.latest_session()
    for pending in (hunks[2:], [hunks[0], *hunks[2:]]):
        assert (await project.review.proposal()).can_undo_discard
        project.review.undo_discard()
        assert [hunk.id for hunk in await project.hunks()] == [hunk.id for hunk in pending]
    with pytest.raises(GalleyError, match="nothing to bring back"):
        project.review.undo_discard()
    await project.run("Noted.")
    assert "took back their discard" in project.told()


@pytest.mark.parametrize("discarded", range(3), ids=["above it", "the conflict", "below it"])
@pytest.mark.parametrize("later", [{}, {"l3": "later"}], ids=["at once", "after another edit"])
async def test_a_discard_is_undone_beside_a_conflict_that_spans_several_hunks(galley, discarded, later):
    project = galley({"a.txt": TEXT})
    await project.run(reply(*(edit(f"line {n}", f"new {n}") for n in (1, 5, 7, 9))), "Done.")
    project.type("a.txt", TEXT.replace("line 5\nline 6\nline 7\n", "mine\n"))
    hunks = await project.hunks()
    assert [hunk.conflict for hunk in hunks] == [False, True, False]
    project.review.discard([hunks[discarded].id])
    if later:
        await project.run(edit("line 3", "later"), "Done.")
    project.review.undo_discard()
    project.type("a.txt", TEXT)
    assert project.drafted("a.txt") == changed(l1="new 1", l5="new 5", l7="new 7", l9="new 9", **later)


@pytest.mark.parametrize("discarded", range(2))
async def test_a_discard_is_undone_between_hunks_that_a_deletion_has_brought_together(galley, discarded):
    project = galley({"a.txt": TEXT})
    await project.run(reply(edit("line 2\n", "line 2\nA\n"), edit("line 4\n", "line 4\nB\n")), "Done.")
    project.type("a.txt", TEXT.replace("line 3\nline 4\n", ""))
    hunks = await project.hunks()
    project.review.discard([hunks[discarded].id])
    project.review.undo_discard()
    assert await project.hunks() == hunks


async def test_keep_mine_is_undone_but_not_over_the_agents_newer_change(galley):
    project = galley({"a.txt": TEXT})
    await project.run(edit("line 2", "two"), "Done.")
    project.type("a.txt", changed(l2="mine"))
    (conflict,) = await project.hunks()
    project.review.resolve(conflict.id, "mine")
    project.review.undo_discard()
    assert await project.hunks() == [conflict]
    project.review.resolve(conflict.id, "mine")
    await project.run(edit("mine", "newer"), "Done.")
    with pytest.raises(GalleyError, match="newer changes to a"):
        project.review.undo_discard()
    assert project.drafted("a.txt") == changed(l2="newer")


@pytest.mark.parametrize(
    ("turns", "conflicts"),
    [
        (["I cannot."], [True]),
        ([edit("mine", "mine two"), "Done."], [False]),
        ([edit("line 3", "two"), "Done."], [False]),
    ],
    ids=["no replacement", "on the same line", "beside it"],
)
async def test_redo_keeps_the_hunk_until_its_replacement_exists(galley, turns, conflicts):
    project = galley({"a.txt": TEXT})
    await project.run(edit("line 2", "two"), "Done.")
    project.type("a.txt", changed(l2="mine"))
    project.server.add(*turns)
    project.review.resolve((await project.hunks())[0].id, "redo")
    await project.session.runner.wait()
    assert [hunk.conflict for hunk in await project.hunks()] == conflicts


@pytest.mark.parametrize("is_asked", [True, False], ids=["redo", "a later run"])
@pytest.mark.parametrize("line", ["added", "adapted"])
@pytest.mark.parametrize("above", ["line 2\n", "mine\n"])
async def test_an_insertion_beside_the_users_replaces_the_one_that_conflicted(galley, above, line, is_asked):
    project, mine = galley({"a.txt": TEXT}), changed(l2="line 2\nmine")
    await project.run(edit("line 2", "line 2\nadded"), "Done.")
    project.type("a.txt", mine)
    turns = edit(above, f"{above}{line}\n"), "Done."
    if is_asked:
        project.server.add(*turns)
        project.review.resolve((await project.hunks())[0].id, "redo")
        await project.session.runner.wait()
    else:
        await project.run(*turns)
    assert [hunk.conflict for hunk in await project.hunks()] == [False]
    assert project.drafted("a.txt") == mine.replace(above, f"{above}{line}\n")


@pytest.mark.parametrize(("line", "conflicts"), [("two", [False]), ("other", [True, False])])
async def test_a_conflict_stays_beside_a_new_line_unless_that_repeats_it(galley, line, conflicts):
    project = galley({"a.txt": TEXT})
    await project.run(edit("line 2", "two"), "Done.")
    project.type("a.txt", changed(l2="mine"))
    await project.run(edit("mine", f"mine\n{line}"), "Done.")
    assert [hunk.conflict for hunk in await project.hunks()] == conflicts


TWO_RUNS = {
    "an edit": (edit("line 2", "two"), edit("two", "second")),
    "a new file": (call("write_file", path="b.txt", content="two\n"), edit("two", "second", "b.txt")),
    "a move": (call("move_file", path="a.txt", to="b.txt"), call("move_file", path="b.txt", to="c.txt")),
    "a deletion": (edit("line 2", "two"), call("delete_file", path="a.txt")),
}


@pytest.mark.parametrize(("first", "second"), TWO_RUNS.values(), ids=TWO_RUNS)
async def test_rewinding_after_an_accept_invents_no_conflict(galley, first, second):
    project = galley({"a.txt": TEXT, "other.txt": TEXT})
    await project.run(reply(first, edit("line 1", "pending", "other.txt")), "Done.")
    run = (await project.run(second, "Done.")).run
    *accepted, pending = await project.hunks()
    await project.apply([hunk.id for hunk in accepted])
    project.session.rewind(run)
    assert await project.hunks() == [pending]
