"""A key or a click that comes while VS Code is half way through something, which these tests hold back."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.editors.vscode.scenes import CART, GUARDED, ROUNDED, edit, edited, propose

pytestmark = pytest.mark.editors

# VS Code has a worker make each edit of the active editor smaller.
EDITS = """() => {
    const post = Worker.prototype.postMessage;
    const held = [];
    Worker.prototype.postMessage = function (...message) {
        if (message[0]?.method !== "$computeMoreMinimalEdits") return post.apply(this, message);
        held.push(() => post.apply(this, message));
    };
    return {held, release: () => ((Worker.prototype.postMessage = post), held.forEach(send => send()))};
}"""
# It redraws lenses a quarter of a second or more after a change.
TIMERS = """() => {
    const [set, clear, held] = [setTimeout, clearTimeout, new Map()];
    window.setTimeout = (action, delay, ...rest) => {
        if (!(delay >= 250)) return set(action, delay, ...rest);
        const run = () => action(...rest);
        const id = set(() => (window.setTimeout === set ? run() : held.set(id, run)), delay);
        return id;
    };
    window.clearTimeout = id => (held.delete(id), clear(id));
    return {held, release: () => ((window.setTimeout = set), held.forEach(action => action()))};
}"""


@contextlib.contextmanager
def holding(window, script):
    """Gives a function that says whether anything is being held."""
    hold = window.page.evaluate_handle(script)
    try:
        yield lambda: hold.evaluate("({held}) => held.length > 0")
    finally:
        hold.evaluate("({release}) => release()")


def test_a_key_during_an_accept_does_not_shift_it(window, model):
    window.write({"raced.py": CART})
    propose(window, model, edit("raced.py", ROUNDED))
    window.open("raced.py")
    expect(window.threads).to_have_count(1)
    window.click_line("raced.py", "sum(prices)")
    with holding(window, EDITS) as is_held:
        window.press("Alt+Enter")
        window.until(lambda: is_held() or "round(" in window.read("raced.py"))
        window.press("Control+Home", "Enter")
    window.settled()
    window.press("Control+s")
    window.saved()
    assert window.read("raced.py") == "\n" + edited(CART, ROUNDED)


def test_a_key_on_the_proposed_side_outlasts_the_agents_edit(window, model):
    window.write({"overtaken.py": CART})
    # With this the proposed side stays unsaved, so the agent's text comes as an edit and not as a reload.
    with window.settings({"files.trimTrailingWhitespace": True}):
        propose(window, model, edit("overtaken.py", ROUNDED))
        window.row("overtaken.py").get_by_role("button", name="overtaken.py").click()
        window.click_line("overtaken.py", "round(", "galley-draft")
        window.page.keyboard.type("\n# a")
        expect(window.row("overtaken.py")).to_contain_text("+2")
        with holding(window, EDITS) as is_held:
            model.add(edit("overtaken.py", GUARDED), "Guarded.")
            window.command("Galley: Run Task…")
            window.answer("Run Task", "Guard it")
            window.until(is_held)
            window.page.keyboard.type("\n# b")
        window.finished(2)
        window.until(lambda: "max(" in window.text("overtaken.py", "galley-draft"))
        window.button("Accept All").click()
        expect(window.proposal).to_be_hidden()
        window.saved()
        assert window.read("overtaken.py") == edited(CART, ROUNDED, GUARDED).replace(
            "2)", "2)\n    # a\n    # b"
        )


def test_a_lens_that_is_older_than_the_typing_works_and_one_older_than_the_agents_edit_says_so(window, model):
    window.write({"stale.py": CART})
    counted = {"old": "len(prices)", "new": "len(list(prices))"}
    propose(window, model, edit("stale.py", ROUNDED, counted, GUARDED))
    window.row("stale.py").get_by_role("button", name="stale.py").click()
    window.click_line("stale.py", "round(", "galley-draft")
    top = window.top_lens("Accept", among=3)
    with holding(window, TIMERS):
        window.page.keyboard.type("  # cents")
        window.click_line("stale.py", "list(", "galley-draft")
        window.press("Alt+Enter")
        window.until(lambda: "list(" in window.read("stale.py"))
        top.click()
        window.until(lambda: "# cents" in window.read("stale.py"))

    expect(window.lens("Accept")).to_have_count(1)
    with holding(window, TIMERS):
        model.add(edit("stale.py", {"old": ", 1)", "new": ", 1)\n# Unseen"}), "Changed.")
        window.say("Change it")
        expect(window.row("stale.py")).to_contain_text("+2")
        window.lens("Accept").click()
        expect(window.notification("has changed since it was shown")).to_be_visible()
    assert "max(" not in window.read("stale.py")
