"""A file changes on disk while the editor holds an edit for it, or holds an old copy of it."""

import pytest

from tests.faults.unlucky import UnluckyEditor, edit
from tests.support.files import write_tree

TEXT = "".join(f"line {n}\n" for n in range(1, 10))
FIVE = TEXT.replace("line 5", "five")


@pytest.fixture
async def start(root, server):
    """An editor whose draft changes line 5 of `a.txt`."""
    editors = []

    async def launch(kind, **habits):
        write_tree(root, {"a.txt": TEXT})
        editors.append(editor := await UnluckyEditor(root, kind, **habits).start())
        server.add(edit("a.txt", "line 5", "five"), "Done.")
        await editor.run()
        await editor.command("galley.proposal")
        return editor

    yield launch
    for editor in editors:
        await editor.stop()


async def conflicts(editor):
    return [
        hunk["conflict"]
        for file in (await editor.command("galley.proposal"))["files"]
        for hunk in file["hunks"]
    ]


OUTSIDE = {
    "a line above": ("new top\n" + TEXT, "new top\n" + FIVE, "put it right"),
    "a line less": (TEXT.replace("line 1\n", ""), FIVE.replace("line 1\n", ""), "put it right"),
    "the same line": (TEXT.replace("line 5", "theirs"), TEXT.replace("line 5", "theirs"), "taken it back"),
    "a line below": (TEXT + "end\n", FIVE + "end\n", "Applied 1 hunk in 1 file."),
}


@pytest.mark.parametrize(("outside", "result", "told"), OUTSIDE.values(), ids=OUTSIDE)
async def test_an_edit_that_lands_on_the_wrong_lines_is_corrected(start, root, outside, result, told):
    editor = await start("generic")
    editor.before_edit = lambda: (root / "a.txt").write_text(outside)
    report = await editor.command("galley.apply")
    assert told in report["message"]
    assert (editor.text("a.txt"), report["warning"]) == (result, "wrong lines" in report["message"])
    if report["applied"]:
        await editor.command("galley.revert")
    assert (editor.text("a.txt"), await conflicts(editor)) == (outside, [result == outside])


async def test_so_it_is_in_an_editor_that_saves_a_closed_file_at_once(start, root):
    editor = await start("generic")
    editor.before_edit = lambda: (root / "a.txt").write_text("new top\n" + TEXT)
    make = editor.edit

    def save_at_once(uri, edits):
        make(uri, edits)
        if uri.endswith("a.txt"):
            editor.save("a.txt")
            editor.close("a.txt")

    editor.edit = save_at_once
    assert "put it right" in (await editor.command("galley.apply"))["message"]
    assert (root / "a.txt").read_text() == "new top\n" + FIVE


async def test_an_editor_that_opens_files_on_request_gets_a_version(start, root):
    editor = await start("vscode", options={"events": True, "save": True, "open": True})

    def change_and_reload():
        (root / "a.txt").write_text("new top\n" + TEXT)
        editor.type("a.txt", "new top\n")

    editor.before_edit = change_and_reload
    assert "did not take the edit" in await editor.deliver("galley.apply")
    assert (editor.text("a.txt"), await conflicts(editor)) == ("new top\n" + TEXT, [False])


@pytest.mark.parametrize("on_disk", [None, "other branch\n" + TEXT], ids=["lacking", "changed"])
async def test_an_open_file_that_was_not_reloaded_is_no_ordinary_hunk(start, root, on_disk):
    editor = await start("neovim")
    editor.open("a.txt")
    await editor.command("galley.proposal")
    (root / "a.txt").write_text(on_disk) if on_disk else (root / "a.txt").unlink()
    assert await conflicts(editor) == [True]
    assert (await editor.command("galley.file", path="a.txt"))["before"] == on_disk
    assert "conflict" in await editor.deliver("galley.apply")
    editor.close("a.txt")
    assert await conflicts(editor) == [on_disk is None]


async def test_typing_in_an_old_copy_makes_it_count_again(start, root):
    editor = await start("neovim")
    editor.open("a.txt")
    await editor.command("galley.proposal")
    (root / "a.txt").write_text("other branch\n")
    editor.type("a.txt", "mine\n")
    assert (await editor.command("galley.file", path="a.txt"))["after"] == "mine\n" + FIVE
