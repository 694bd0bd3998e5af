"""Reviewing in the file's ordinary editor, and what Ctrl+Z does there."""

import re

import pytest
from playwright.sync_api import expect

from galley.scripted.replies import call, reply
from tests.editors.vscode.scenes import CART, GUARDED, ROUNDED, edit, edited, propose

pytestmark = pytest.mark.editors

SLOPPY = '{"name":"shop",\n"tries":1,   \n"pause":2}'


def test_an_edited_selection_shows_in_place_and_is_reviewed_by_key(window, model):
    window.write({"inline.py": CART})
    model.add(edit("inline.py", ROUNDED, GUARDED), "Done.")
    window.open("inline.py")
    window.press("Control+a")
    window.command("Galley: Edit Selection…")
    window.answer("Edit Selection", "Tidy it")
    expect(window.threads).to_contain_text(["return round(sum(prices), 2)", "max(count(prices), 1)"])
    expect(window.page.locator(".comments-panel")).to_be_hidden()
    assert window.text("inline.py") == CART

    window.until(lambda: window.marked("inline.py", "diffEditor.removedLineBackground") == 2)

    window.thread("round(").get_by_role("button", name="Next Hunk").click()
    expect(window.cursor).to_contain_text("Ln 10,")
    window.thread("max(").get_by_role("button", name="Previous Hunk").click()
    expect(window.cursor).to_contain_text("Ln 2,")
    window.press("Alt+F5")
    expect(window.cursor).to_contain_text("Ln 10,")
    window.press("Shift+Alt+F5")
    expect(window.cursor).to_contain_text("Ln 2,")
    window.press("Alt+Enter")
    expect(window.cursor).to_contain_text("Ln 10,")
    expect(window.threads).to_have_count(1)
    window.press("Alt+Backspace")
    expect(window.proposal).to_be_hidden()
    expect(window.threads).to_have_count(0)

    # The discard comes back first, and the accept before it stays.
    window.press("Control+z")
    expect(window.threads).to_have_count(1)
    assert window.read("inline.py") == edited(CART, ROUNDED)
    window.press("Control+z")
    expect(window.threads).to_have_count(2)
    window.until(lambda: window.read("inline.py") == CART)


def test_a_long_hunk_a_rename_and_a_deletion_are_readable_in_place(window, model):
    window.write({"long.py": "import os\n", "gone.py": CART})
    lines = "".join(f"\nLIMIT_{number} = {number}" for number in range(18))
    move, delete = call("move_file", path="long.py", to="longer.py"), call("delete_file", path="gone.py")
    model.add(reply(edit("long.py", {"old": "os", "new": f"sys{lines}"}), move, delete), "Done.")
    window.say("Shuffle them")
    window.finished()
    window.open("long.py")
    expect(window.thread("Rename this file to")).to_contain_text("longer.py")
    expect(window.thread("Replace 1 line").get_by_text("LIMIT_17")).to_be_in_viewport()
    window.open("gone.py")
    expect(window.threads).to_contain_text(["Delete this file"])

    window.button("Discard").dblclick()
    window.dialog("Discard")
    expect(window.threads).to_have_count(0)
    expect(window.page.locator(".monaco-dialog-box")).to_have_count(0)
    expect(window.errors).to_have_count(0)


def test_the_mouse_settles_a_conflict_in_place_and_a_double_click_counts_once(window, model):
    window.write({"mouse.py": CART})
    propose(window, model, edit("mouse.py", ROUNDED, GUARDED))
    window.open("mouse.py")
    window.press("ArrowDown", "End")
    window.page.keyboard.type(" + 1")
    expect(window.thread("Conflict")).to_contain_text("round(sum(prices), 2)")
    # Ctrl+Z is the editor's own after typing.
    window.press("Control+z")
    window.until(lambda: "+ 1" not in window.text("mouse.py"))
    window.press("Control+Shift+z", "Control+s")
    window.thread("Conflict").get_by_role("button", name="Take Draft").dblclick()
    expect(window.thread("Conflict")).to_have_count(0)

    window.thread("max(").get_by_role("button", name="Accept Hunk").dblclick()
    expect(window.threads).to_have_count(1)
    window.thread("round(").get_by_role("button", name="Discard Hunk").dblclick()
    expect(window.proposal).to_be_hidden()
    assert window.read("mouse.py") == edited(CART, GUARDED).replace("sum(prices)", "sum(prices) + 1")
    expect(window.errors).to_have_count(0)


def test_keys_keep_my_side_of_a_conflict_or_have_it_redone(window, model):
    window.write({"redone.py": CART})
    propose(window, model, edit("redone.py", ROUNDED, GUARDED))
    mine = CART.replace("sum(prices)", "sum(prices) + 1").replace("/ count", "// count")
    window.write({"redone.py": mine})
    window.open("redone.py")
    expect(window.thread("Conflict")).to_have_count(2)
    window.click_line("redone.py", "// count")
    window.press("Alt+Backspace")
    expect(window.cursor).to_contain_text("Ln 2,")
    model.add(edit("redone.py", ROUNDED), "Redone.")
    window.press("Shift+Alt+/")
    window.finished(2)
    expect(window.threads).to_contain_text(["round(sum(prices), 2) + 1"])
    expect(window.thread("Conflict")).to_have_count(0)
    assert window.read("redone.py") == mine


def test_revert_and_undo_take_back_a_formatted_accept_whole(window, model):
    """VS Code's own JSON formatter is the real formatter here."""
    window.write({"open.json": SLOPPY, "closed.json": SLOPPY})
    tries, new = {"old": '"tries":1', "new": '"tries":3'}, call("write_file", path="made.json", content="[1]")
    with window.settings({"editor.formatOnSave": True, "files.trimTrailingWhitespace": True}):
        window.open("open.json")
        expect(window.page.locator(".codicon-json:visible, .codicon-bracket:visible").first).to_be_visible()
        propose(window, model, edit("open.json", tries), edit("closed.json", tries), new)
        for way in ("Galley: Revert Last Accept", "open.json", "made.json"):
            window.button("Accept All").click()
            expect(window.proposal).to_be_hidden()
            window.until(
                lambda: '    "tries": 3,\n' in window.read("open.json") == window.read("closed.json")
            )
            window.saved()
            if way.endswith(".json"):
                window.open(way)
                window.press("Control+z")
            else:
                window.command(way)
            expect(window.proposal).to_contain_text("3 files")
            window.until(lambda: window.read("open.json") == window.read("closed.json") == SLOPPY)
            window.saved()
            assert not (window.root / "made.json").exists()

        window.button("Accept All").click()
        expect(window.proposal).to_be_hidden()
        window.until(lambda: '"tries": 3' in window.read("open.json"))
        window.open("open.json")
        window.command("Undo")
        window.notification("only a part").get_by_role("button", name="Revert All of It").click()
        expect(window.proposal).to_contain_text("3 files")
        window.until(lambda: window.read("open.json") == window.read("closed.json") == SLOPPY)
        window.saved()
        assert not (window.root / "made.json").exists()


def test_an_accept_keeps_mixed_endings_and_latin_1_in_open_files(window, model):
    files = {"mixed.txt": b"one\r\ntwo\nthree\r\n", "latin.txt": b"caf\xe9\ntwo\n"}
    window.write(files)
    window.open("latin.txt")
    window.open("mixed.txt")
    propose(window, model, *(edit(name, {"old": "two", "new": "2"}) for name in files))
    window.button("Accept All").click()
    expected = {name: data.replace(b"two", b"2") for name, data in files.items()}
    window.until(lambda: {name: (window.root / name).read_bytes() for name in files} == expected)
    window.until(lambda: "2" in window.text("mixed.txt") + window.text("latin.txt"))


def test_an_accept_into_unsaved_latin_1_says_what_is_left_to_do(window, model):
    window.write({"unsaved.txt": b"caf\xe9\ntwo\n"})
    window.open("unsaved.txt")
    window.page.keyboard.type("Mine ")
    propose(window, model, edit("unsaved.txt", {"old": "two", "new": "2"}))
    window.button("Accept All").click()
    expect(window.notification("unsaved.txt")).to_contain_text(re.compile("save", re.IGNORECASE))
    assert window.text("unsaved.txt").startswith("Mine caf")
    assert (window.root / "unsaved.txt").read_bytes() == b"caf\xe9\ntwo\n"
    window.command("File: Revert File")
