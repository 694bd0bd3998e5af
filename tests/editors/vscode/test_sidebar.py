"""The sidebar's own controls."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from galley.scripted.replies import call, reply
from galley.scripted.server import KEY
from tests.editors.vscode.scenes import CART, ROUNDED, edit, told

pytestmark = pytest.mark.editors


def test_choosing_a_model_and_compacting(window, model):
    picker = window.sidebar.locator(".meter .model")
    window.box.fill("Typed first")
    # Enter alone keeps the model.
    current = picker.inner_text()
    picker.click()
    expect(window.page.locator(".quick-input-list .focused")).to_contain_text(current)
    window.press("Escape")
    for choice in ("claude-opus-5-6", "low effort"):
        picker.click()
        window.page.locator(".quick-input-list .label-name", has_text=choice).click()
        expect(picker).to_contain_text(choice.split()[0])
    expect(window.box).to_have_value("Typed first")
    model.add("Like this:\n\n```python\nreturn '<b>'\n```", "We spoke of bold text.", "Yes.")
    window.say("Show me")
    window.finished()
    assert (model.requests[0]["model"], model.requests[0]["output_config"]["effort"]) == (
        "claude-opus-5-6",
        "low",
    )
    expect(window.sidebar.locator("pre .hljs-string")).to_have_text("'<b>'")
    expect(window.sidebar.locator(".meter")).to_contain_text(re.compile(r"\d%<?\$0\.0"))

    window.sidebar.get_by_label("Click to compact").click()
    expect(window.sidebar.get_by_text("Summarised")).to_be_visible()
    window.say("Go on")
    window.finished(2)
    assert "We spoke of bold text." in told(model)


def test_a_small_window_has_room_for_everything(window, model):
    names = [f"small/cart{number}.py" for number in range(8)]
    window.write(dict.fromkeys(names, CART) | {"galley.toml": 'check = ["true"]'})
    plan = call("update_plan", steps=[{"text": f"Round {name}", "status": "done"} for name in names])
    model.add(reply(plan, *(edit(name, ROUNDED) for name in names)), "All are rounded.")
    with window.narrow():
        window.say("Round them")
        expect(window.proposal).to_contain_text("Checks passed")
        for part in (window.sidebar.get_by_text("All are rounded."), window.button("Accept All"), window.box):
            expect(part).to_be_in_viewport(ratio=0.99)
        # With every panel open, they scroll, and push nothing out of sight.
        for summary in (".plan > summary", ".proposal > details > summary"):
            window.sidebar.locator(summary).click()
        expect(window.row("cart0.py")).to_be_visible()
        window.box.fill("One\ntwo\nthree")
        for part in (window.button("Accept All"), window.box, window.sidebar.locator(".meter")):
            expect(part).to_be_in_viewport(ratio=0.99)
        window.box.fill("")
        # The proposal has no second view beside the sidebar's.
        expect(window.page.locator(".sidebar .pane")).to_have_count(1)


def test_it_follows_a_task_from_a_terminal_which_has_the_selection(window, model, code):
    window.write({"joined.py": CART})
    window.open("joined.py")
    window.press("Shift+ArrowDown", "Shift+ArrowDown")
    expect(window.sidebar.locator(".composer .chip")).to_have_text("joined.py:1-2")
    model.add("It adds them up.")
    command = [sys.executable, "-m", "galley", "run", "--editor", "What is this?"]
    environment = code.environment | {"ANTHROPIC_API_KEY": KEY}
    subprocess.run(command, cwd=window.root, env=environment, stdin=subprocess.DEVNULL, check=True)
    expect(window.sidebar.get_by_text("It adds them up.")).to_be_visible()
    assert '<selection lines="1-2">' in told(model)
