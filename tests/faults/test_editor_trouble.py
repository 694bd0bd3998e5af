"""An editor that vanishes, or never answers."""

import asyncio

import pytest

from galley.scripted.replies import call
from tests.faults.leftovers import assert_no_process, assert_no_scratch
from tests.support.editor import ReplyError
from tests.support.files import tree_state

FILES = {"a.txt": "one\ntwo\n"}
EDIT = call("edit_file", path="a.txt", edits=[{"old": "one", "new": "one\nmore"}])


def hold_edits(editor):
    """From now on the editor neither makes an edit nor answers it. The list gets them."""
    held, take = [], editor._take
    editor._take = lambda each: (held.append if each.get("method") == "workspace/applyEdit" else take)(each)
    return held, take


def soon_tired():
    from galley.lsp import editor

    editor.EDIT_SECONDS = 1


async def test_an_editor_that_vanishes_during_an_apply_and_a_command_leaves_the_draft(connect, server, root):
    editor = await connect(FILES)
    before = tree_state(root)
    server.add(EDIT, call("run_shell", command="echo started; setsid sleep 600 & sleep 600"))
    session = (await editor.command("galley.run", "Go."))["session"]
    await editor.event("tool_output")
    await editor.command("galley.proposal")
    held, _ = hold_edits(editor)
    applying = asyncio.create_task(editor.command("galley.apply"))
    await editor.until(lambda: held)
    editor.process.end_input()
    await editor.process.wait()
    await asyncio.gather(applying, editor.kill(), return_exceptions=True)
    await assert_no_process(root)
    assert_no_scratch()
    assert tree_state(root) == before

    editor = await connect()
    await editor.command("galley.proposal", session=session)
    await editor.command("galley.apply")
    assert (root / "a.txt").read_text() == "one\nmore\ntwo\n"


async def test_an_edit_that_is_never_answered_ends_in_a_sentence_and_counts_if_it_is_made_late(
    connect, server
):
    editor = await connect(FILES, preparations=[soon_tired])
    server.add(EDIT, "Done.", EDIT, "Done.")
    sessions = [(await editor.run(new=True))["session"] for _ in range(2)]
    for session in sessions:
        await editor.command("galley.proposal", session=session)
    held, take = hold_edits(editor)
    first, second = (asyncio.create_task(editor.command("galley.apply", session=each)) for each in sessions)
    with pytest.raises(ReplyError, match="still waiting for the editor"):
        await second
    with pytest.raises(ReplyError, match="did not answer within 1 second"):
        await first
    assert (await editor.command("galley.proposal", session=sessions[0]))["files"]
    take(*held)
    proposal = await editor.command("galley.proposal", session=sessions[0])
    assert (proposal["files"], proposal["canRevert"], editor.text("a.txt")) == ([], True, "one\nmore\ntwo\n")
