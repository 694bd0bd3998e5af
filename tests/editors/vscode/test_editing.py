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
        window.button("Accept All").click()
        expected = edited(CART, ROUNDED, GUARDED).replace("2)", "2)  # in cents")
        window.until(lambda: window.read("trim.py") == expected)
        expect(window.page.locator(".tab")).to_have_text(["trim.py"])
