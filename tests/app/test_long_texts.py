"""Work on a long text or a large draft lets the user go on, and loses nothing that they do meanwhile."""

import asyncio
import threading

import pytest

from galley.apply import disk
from galley.apply.editor import Editor
from galley.draft.proposal import proposed_files
from galley.errors import GalleyError
from galley.events import ToolStarted
from galley.scripted.replies import call, reply
from tests.support.driver import until

LONG = "".join(f"line {number}.\n" for number in range(20_000))
EDIT = call("edit_file", path="a.txt", edits=[{"old": "line 7.", "new": "seven."}])
WRITE = call("write_file", path="a.txt", content=LONG.replace("line 7.", "seven."))


def during(project, tool, action):
    """Act as soon as the tool lets the event loop turn."""

    def listen(event):
        if isinstance(event, ToolStarted) and event.name == tool.name:
            asyncio.get_running_loop().call_soon(action)

    project.client.subscribe(listen)


@pytest.mark.parametrize("tool", [EDIT, WRITE], ids=["edit", "write"])
@pytest.mark.parametrize(("line", "conflict"), [("line 9000.", False), ("line 7.", True)])
async def test_typing_during_an_edit_is_kept(galley, tool, line, conflict):
    project = galley({"a.txt": LONG})
    typed = LONG.replace(line, "mine.")
    during(project, tool, lambda: project.type("a.txt", typed))
    await project.run(call("read_file", path="a.txt"), tool, "Done.")
    assert [hunk.conflict for hunk in await project.hunks()] == [conflict]
    assert project.drafted("a.txt") == typed.replace("line 7.", "seven.")


async def test_a_discard_during_an_edit_holds(galley):
    project = galley({"a.txt": LONG})
    await project.run(call("edit_file", path="a.txt", edits=[{"old": "line 90.", "new": "ninety."}]), "Done.")
    during(project, EDIT, project.review.discard)
    await project.run(EDIT, "Done.")
    assert project.drafted("a.txt") == LONG.replace("line 7.", "seven.")


async def test_a_proposal_does_not_show_what_was_discarded_while_it_was_made(galley):
    project = galley({"a.txt": LONG})
    await project.run(EDIT, "Done.")
    asyncio.get_running_loop().call_soon(project.review.discard)
    assert await project.hunks() == []


async def test_a_proposal_does_not_vouch_for_what_was_typed_while_it_was_made(galley, monkeypatch):
    project, loop = (
        galley({"a.txt": LONG}, check=["true"], allow_commands=["true"]),
        asyncio.get_running_loop(),
    )
    await project.run(EDIT, "Done.")
    assert (await project.review.proposal()).verdict == "passed"

    async def type():
        project.type("a.txt", "mine.\n" + LONG)

    def type_first(view):
        asyncio.run_coroutine_threadsafe(type(), loop).result()
        return proposed_files(view)

    monkeypatch.setattr("galley.app.review.proposed_files", type_first)
    proposal = await project.review.proposal()
    assert (proposal.hunks[0].line, proposal.verdict) == (9, "stale")


@pytest.fixture
async def held_apply(galley, monkeypatch):
    """A project, its apply of nine new files that is held after the third, and a function that lets it go on."""
    project, gate, write = galley(), threading.Event(), disk.write_file

    def slow_write(path, file):
        write(path, file)
        assert not path.endswith("2.txt") or gate.wait(30)

    monkeypatch.setattr(disk, "write_file", slow_write)
    await project.run(reply(*(call("write_file", path=f"{n}.txt", content="x\n") for n in range(9))), "Done.")
    applying = asyncio.create_task(project.apply())
    await until((project.root / "2.txt").exists)
    return project, applying, gate.set


@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_a_long_apply_lets_requests_through_and_goes_to_its_end(held_apply, is_cancelled):
    project, applying, go_on = held_apply
    assert len(await project.hunks()) == 6
    for refused in (project.review.discard, project.apply):
        with pytest.raises(GalleyError, match="being written"):
            await refused()
    if is_cancelled:
        applying.cancel()
    go_on()
    await asyncio.wait([applying])
    assert (applying.cancelled(), await project.hunks()) == (is_cancelled, [])
    assert len((await project.review.revert()).applied) == 9


async def test_closing_waits_for_a_long_apply(galley, held_apply):
    project, applying, go_on = held_apply
    asyncio.get_running_loop().call_soon(go_on)
    await project.app.close()
    await applying
    (resumed := galley()).client.latest_session()
    assert not resumed.session.files.committed.changes


class HunkByHunk(Editor):
    """It reports each hunk by itself, as Neovim does, and a formatter follows."""

    def carries(self, update):
        return True

    async def apply(self, updates):
        for text in (LONG.replace("line 7.", "seven."), updates[0].after.text, "formatted\n"):
            self.project.type("a.txt", text)
        return []

    async def save(self, paths, formats):
        return []


async def test_an_apply_to_a_long_file_counts_once_any_state_has_shown_it(galley):
    editor = HunkByHunk()
    editor.project = project = galley({"a.txt": LONG}, editor=editor)
    await project.run(EDIT, call("edit_file", path="a.txt", edits=[{"old": "line 90.", "new": "x"}]), "Done.")
    assert len((await project.apply()).applied) == 2
