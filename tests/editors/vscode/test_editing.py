"""Typing in the diff: on the proposed side, and in the real file beside it."""

import threading

import pytest
from playwright.sync_api import expect

from galley.scripted.replies import pause, reply
from tests.editors.vscode.scenes import CART, GUARDED, ROUNDED, edit, edited, propose, told

pytestmark = pytest.mark.editors


def test_the_proposed_side_merges_with_the_real_file_and_the_agent(window, model):
    window.write({"both.py": CART, "galley.toml": 'check = ["true"]'})
    propose(window, model, edit("both.py", ROUNDED))
    expect(window.proposal).to_contain_text("Checks passed")
    window.row("both.py").get_by_role("button", name="both.py").click()
    window.click_line("both.py", "round(", "galley-draft")
    window.page.keyboard.type("  # cents")
    # A save that comes before the pause must not reload the text without this.
    window.press("Control+s")
    expect(window.proposal).to_contain_text("Checks are stale")
    assert window.read("both.py") == CART

    window.click_line("both.py", "len(prices)")
    window.page.keyboard.type("  # items")
    window.press("Control+s")
    model.add(edit("both.py", GUARDED), "Guarded.")
    window.say("Guard it too")
    window.finished(2)
    assert "both.py" in str(model.requests[-2]["messages"][-1])
    assert "# cents" in told(model)
    merged = (
        edited(CART, ROUNDED, GUARDED)
        .replace("2)", "2)  # cents")
        .replace("len(prices)", "len(prices)  # items")
    )
    window.until(lambda: window.text("both.py", "galley-draft") == merged)

    # An accept takes in what was typed just before it.
    window.click_line("both.py", "max(", "galley-draft")
    window.page.keyboard.type("  # safe")
    window.press("Alt+Enter")
    window.until(lambda: "# safe" in window.read("both.py"))
    expect(window.lens("Accept")).to_have_count(1)
    window.lens("Accept").click()
    window.until(lambda: window.read("both.py") == merged.replace("1)\n", "1)  # safe\n"))
    # The diff has closed, and the user is on the change.
    expect(window.page.locator(".tab")).to_have_text(["both.py"])
    expect(window.cursor).to_contain_text("Ln 2,")


def test_the_multi_file_diff_leads_to_the_real_file_and_shares_its_typing(window, model):
    name = "my shop/left.py"
    window.write({name: CART})
    propose(window, model, edit(name, ROUNDED))
    window.button("Review").click()
    window.click_line("left.py", "round(", "galley-draft")
    window.page.keyboard.type("  # cents")
    window.click_line("left.py", "def count")
    expect(window.page.locator('[id="galley.galley.hint"]')).to_contain_text("Press Enter to edit")
    window.press("Enter")
    expect(window.page.locator(".monaco-breadcrumb-item:visible")).to_have_text(["my shop", "left.py"])
    expect(window.editor("left.py")).to_contain_class("focused")
    window.page.keyboard.type("  # items")
    window.press("Control+s")
    mine = CART.replace("count(prices):", "count(prices):  # items")
    window.until(lambda: window.read(name) == mine)
    merged = edited(mine, ROUNDED).replace("2)", "2)  # cents")
    window.until(lambda: window.text("left.py", "galley-draft") == merged)


def test_no_formatter_runs_on_the_proposed_side_and_the_agents_edit_arrives_while_typing(window, model):
    sloppy, typed = CART.replace("len(prices)", "len(prices)   "), threading.Event()
    window.write({"trim.py": sloppy})
    with window.settings({"files.trimTrailingWhitespace": True}):
        propose(window, model, edit("trim.py", ROUNDED))
        model.add(reply(pause(typed), edit("trim.py", GUARDED)), "Guarded.")
        window.say("Guard it too")
        window.button("Review").click()
        window.click_line("trim.py", "round(", "galley-draft")
        window.page.keyboard.type("  # in ")
        typed.set()
        window.until(lambda: "max(" in window.text("trim.py", "galley-draft"))
        window.page.keyboard.type("cents")
        window.finished(2)
        # VS Code gives the unsaved proposed side a tab of its own.
        expect(window.page.locator(".tab")).to_have_text(["Galley Proposal (1 file)", "trim.py"])
        window.button("Accept All").click()
        expected = edited(CART, ROUNDED, GUARDED).replace("2)", "2)  # in cents")
        window.until(lambda: window.read("trim.py") == expected)
        expect(window.page.locator(".tab")).to_have_text(["trim.py"])


def test_the_tab_of_a_saved_proposed_side_goes_when_the_user_moves_on(window, model):
    window.write({"twin.py": CART})
    tabs = window.page.locator(".tab")
    # With this the proposed side stays unsaved for long enough to get a tab, as it does under steady typing.
    with window.settings({"files.trimTrailingWhitespace": True}):
        propose(window, model, edit("twin.py", ROUNDED))
        window.button("Review").click()
        window.click_line("twin.py", "round(", "galley-draft")
        window.page.keyboard.type("\n# Cents")
        expect(window.row("twin.py")).to_contain_text("+2")
        expect(tabs).to_have_text(["Galley Proposal (1 file)", "twin.py"])
        window.press("Control+s")
        window.saved()
        window.click_line("twin.py", "def count")
        expect(tabs).to_have_text(["Galley Proposal (1 file)"])


def test_only_typing_goes_into_the_draft_and_it_keeps_the_files_endings(window, model):
    window.write({"typed.py": "\ufeffa = 1\r\nb = 1", "accepted.py": "c = 1\r\n"})
    propose(
        window,
        model,
        edit("typed.py", {"old": "a = 1", "new": "a = 12"}),
        edit("accepted.py", {"old": "1", "new": "2"}),
    )
    window.button("Review").click()
    window.top_lens("Accept", among=2).click()
    expect(window.proposal).to_contain_text("1 file")
    expect(window.entries).to_have_count(1)
    # That one's document is reloaded for a file that is now gone.
    (window.root / "accepted.py").unlink()

    # The diff stays open although the draft is empty for a moment.
    window.click_line("typed.py", "a = 12", "galley-draft")
    window.press("Backspace")
    expect(window.proposal).to_be_hidden()
    window.page.keyboard.type("5\nz = 0")
    expect(window.row("typed.py")).to_contain_text("+2")
    window.button("Accept All").click()
    window.until(lambda: (window.root / "typed.py").read_bytes().decode() == "\ufeffa = 15\r\nz = 0\r\nb = 1")
    expect(window.proposal).to_be_hidden()
    expect(window.errors).to_have_count(0)
