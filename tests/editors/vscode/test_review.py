import threading

import nbformat
import pytest
from nbformat import v4
from playwright.sync_api import expect

from galley.scripted.replies import call, pause, reply
from tests.editors.vscode.scenes import CART, GUARDED, ROUNDED, edit, edited, propose, told

pytestmark = pytest.mark.editors


def test_from_the_palette_to_one_accepted_hunk_while_the_user_types(window, model):
    window.write({"cart.py": CART, "galley.toml": 'check = ["grep -q round cart.py"]'})
    typed = threading.Event()
    model.add(
        reply(
            "I will **round** the total.",
            pause(typed),
            edit("cart.py", ROUNDED, GUARDED),
            call("run_shell", command="grep -c Mine cart.py", access="network"),
        ),
        "Both are in `cart.py`.",
    )
    window.open("cart.py")
    window.press("Shift+ArrowDown", "Shift+ArrowDown")
    window.command("Galley: Run Task…")
    window.answer("Run Task", "Tidy the cart")

    expect(window.sidebar.locator(".reply strong")).to_have_text("round")
    expect(window.status).to_contain_text("working")
    assert '<selection lines="1-2">' in told(model)
    # No click in between: the focus must have stayed in the editor.
    window.press("Control+Home")
    window.page.keyboard.type("# Mine\n")
    typed.set()
    expect(window.status).to_contain_text("waiting for you")
    window.page.keyboard.type("# Too\n")
    expect(window.sidebar.locator(".approval pre")).to_have_text("grep -c Mine cart.py")
    window.button("Allow once").click()
    window.finished()
    assert model.results[-1].text.startswith("1\n")
    expect(window.proposal).to_contain_text("Checks passed")
    expect(window.status).to_contain_text("1 file to review · ")
    assert window.read("cart.py") == CART

    window.button("Review").click()
    expect(window.entries).to_have_count(1)
    window.top_lens("Accept", among=2).click()
    expect(window.lens("Accept")).to_have_count(1)
    window.lens("Discard").click()
    expect(window.page.get_by_role("tab", name="Galley Proposal")).to_be_hidden()

    # It had unsaved text, so saving it is left to the user.
    expected = "# Mine\n# Too\n" + edited(CART, ROUNDED)
    window.until(lambda: window.text("cart.py") == expected)
    assert window.read("cart.py") == CART
    window.command("File: Save")
    window.until(lambda: window.read("cart.py") == expected)


def test_typing_over_a_hunk_makes_a_conflict_that_the_user_settles(window, model):
    window.write({"clash.py": CART, "galley.toml": 'check = ["true"]'})
    propose(window, model, edit("clash.py", ROUNDED, GUARDED))
    window.button("Review").click()
    expect(window.lens("Accept")).to_have_count(2)
    window.command("View: New Editor Group to the Right")
    window.open("clash.py")

    window.press("ArrowDown", "End")
    window.page.keyboard.type(" + 1")
    window.press("Control+End", "ArrowLeft")
    window.page.keyboard.type(" * 2")
    window.press("Control+s")
    expect(window.sidebar.locator(".proposal")).to_contain_text("2 conflicts")
    expect(window.proposal).to_contain_text("changed since it was tested")
    expect(window.page.locator(".multiDiffEntry:visible .editor.original")).to_contain_text("sum(prices) + 1")
    for side in ("vscode-remote", "galley-draft"):
        window.until(lambda side=side: window.marked("clash.py", "galley.conflictBackground", side) >= 2)
    # They would also stand in the diff's left side.
    expect(window.threads).to_have_count(0)
    window.command("Galley: Accept All")
    expect(window.notification("Resolve the 2 conflicts first")).to_be_visible()

    settled = edited(CART, GUARDED).replace("sum(prices)", "sum(prices) + 1")
    window.top_lens("Keep Mine", among=2).click()
    expect(window.lens("Keep Mine")).to_have_count(1)
    window.until(lambda: window.text("clash.py", "galley-draft") == settled)
    window.click_line("clash.py", "max(", "galley-draft")
    window.press("Alt+Enter")
    expect(window.proposal).not_to_contain_text("conflict")
    assert "* 2" in window.read("clash.py")
    window.lens("Accept").click()
    window.until(lambda: window.read("clash.py") == settled)


def test_headers_say_what_happens_to_a_file_and_each_can_be_accepted(window, model):
    window.write({"doomed.py": "DOOMED = 1\n", "named.py": "import os\n"})
    move, first_line = call("move_file", path="named.py", to="renamed.py"), {"old": "os", "new": "sys"}
    new = call("write_file", path="fresh.py", content="NEW = 1\n")
    model.add(
        reply(move, edit("renamed.py", first_line), call("delete_file", path="doomed.py"), new), "Done."
    )
    window.say("Shuffle them")
    window.finished()
    expect(window.proposal).to_contain_text("3 files")
    window.button("Review").click()
    entries = window.entries
    for name, change in {"doomed.py": "deleted", "fresh.py": "added", "renamed.py": "renamed"}.items():
        expect(entries.filter(has_text=name).locator(".title.modified")).to_have_text(name + change)
    last = entries.filter(has_text="renamed.py").locator(".codelens-decoration a").last
    expect(last).to_be_in_viewport(ratio=1)

    window.lens("Accept File").click()
    window.until(
        lambda: (window.root / "renamed.py").exists() and window.read("renamed.py") == "import sys\n"
    )
    expect(entries).to_have_count(2)
    with window.narrow():
        expect(entries.first.locator(".monaco-diff-editor")).not_to_contain_class("side-by-side")
        window.lens("Accept Deletion").dblclick()
        expect(entries).to_have_count(1)
    assert not (window.root / "doomed.py").exists() and not (window.root / "fresh.py").exists()
    # The header's button leads to the file's own diff, whose title bar accepts it.
    entries.get_by_role("button", name="Open File").click()
    tabs = window.page.locator(".tab")
    expect(tabs).to_have_text(["Galley Proposal (1 file)", "fresh.py (Proposal, added)"])
    window.page.locator(".editor-actions").get_by_role("button", name="Accept File").click()
    expect(tabs).to_have_text(["fresh.py"])
    window.saved()
    assert window.read("fresh.py") == "NEW = 1\n"
    expect(window.errors).to_have_count(0)


def test_a_notebook_is_reviewed_by_cell(window, model):
    cells = [v4.new_markdown_cell("# Sales"), v4.new_code_cell("x = 1\ny = 2"), v4.new_code_cell("draw(x)")]
    window.write({"sales.ipynb": nbformat.writes(v4.new_notebook(cells=cells))})
    changes = {"old": "x = 1", "new": "w = 0\nx = 1"}, {"old": "draw(x)", "new": "draw(w)"}
    propose(window, model, edit("sales.ipynb", *changes))
    window.button("Review").click()
    shown = "<cell markdown>\n# Sales\n<cell code>\nw = 0\nx = 1\ny = 2\n<cell code>\ndraw(w)\n"
    window.until(lambda: window.text("sales.ipynb", "galley-draft") == shown)
    window.click_line("sales.ipynb", "draw(w)", "galley-draft")
    window.press("Alt+Backspace")
    expect(window.cursor).to_contain_text("Ln 4,")
    window.row("sales.ipynb").hover()
    window.button("Accept File").click()
    expect(window.page.locator(".notebookOverlay:visible")).to_contain_text("w = 0")
    sources = [cell.source for cell in nbformat.reads(window.read("sales.ipynb"), 4).cells]
    assert sources == ["# Sales", "w = 0\nx = 1\ny = 2", "draw(x)"]


def test_a_review_from_the_keyboard_with_a_comment_and_a_revert(window, model):
    window.write({"keys.py": CART})
    propose(window, model, edit("keys.py", ROUNDED, GUARDED))
    window.command("Galley: Next Hunk")
    expect(window.cursor).to_contain_text("Ln 2,")
    window.press("Alt+ArrowDown")
    expect(window.cursor).to_contain_text("Ln 10,")

    model.add("It avoids dividing by zero.")
    window.press("Alt+/")
    window.answer("Comment on keys.py:10", "Why this?")
    window.finished(2)
    assert "Why this?" in told(model)
    assert "+    return total(prices) / max(count(prices), 1)" in told(model)

    window.press("Alt+Enter")
    window.until(lambda: window.read("keys.py") == edited(CART, GUARDED))
    expect(window.cursor).to_contain_text("Ln 2,")
    window.press("Alt+Backspace")
    expect(window.proposal).to_be_hidden()
    expect(window.page.get_by_role("tab", name="(Proposal)")).to_be_hidden()
    expect(window.editor("keys.py")).to_contain_class("focused")
    window.press("Control+z")
    expect(window.row("keys.py")).to_be_visible()
    assert window.read("keys.py") == edited(CART, GUARDED)

    window.command("Galley: Open Proposed Changes")
    expect(window.editor("keys.py", "galley-draft")).to_contain_class("focused")
    window.press("Control+z")
    window.until(lambda: window.read("keys.py") == CART)
    expect(window.lens("Accept")).to_have_count(2)


def test_the_buttons_outlast_a_growing_draft_and_closed_files_get_versioned_edits(window, model, code):
    window.write({"one.py": CART, "two.py": CART})
    focused = threading.Event()
    model.add(edit("one.py", ROUNDED), reply(pause(focused), edit("two.py", ROUNDED)), "Both are rounded.")
    window.say("Round both")
    expect(window.proposal).to_be_visible()
    window.button("Review").focus()
    focused.set()
    window.finished()
    expect(window.sidebar.locator(".proposal")).to_contain_text("2 files")
    expect(window.button("Review")).to_be_focused()

    window.button("Accept All").dblclick()
    expect(window.proposal).to_be_hidden()
    window.until(lambda: window.read("one.py") == window.read("two.py") == edited(CART, ROUNDED))
    changes = code.last_sent("workspace/applyEdit")["edit"]["documentChanges"]
    assert [each["textDocument"]["version"] for each in changes] == [1, 1]
    window.command("Galley: Revert Last Accept")
    expect(window.sidebar.get_by_text("You reverted")).to_have_text(["You reverted one.py, two.py"])
    window.until(lambda: window.read("one.py") == window.read("two.py") == CART)


def test_accept_all_takes_neither_an_unseen_file_nor_a_sensitive_one(window, model):
    window.write({"seen.py": CART})
    propose(window, model, edit("seen.py", ROUNDED))
    window.button("Review").click()
    expect(window.lens("Accept")).to_be_visible()
    model.add(call("write_file", path=".envrc", content="echo hello\n"), "Added.")
    window.say("One more")
    window.finished(2)
    expect(window.row(".envrc").get_by_label("Sensitive")).to_be_visible()

    window.button("Accept All").click()
    expect(window.notification("nothing was accepted")).to_be_visible()
    expect(window.entries).to_have_count(2)
    assert window.read("seen.py") == CART
    window.button("Accept All").click()
    expect(window.notification("1 sensitive hunk")).to_be_visible()
    assert window.read("seen.py") == edited(CART, ROUNDED)
    assert not (window.root / ".envrc").exists()
