"""What the proposal proves and needs: set-up with the real pip and npm, test results, grants and previews."""

import json

import pytest
from playwright.sync_api import expect

from galley.scripted.replies import call, reply
from tests.editors.vscode.scenes import CART, ROUNDED, edit, told
from tests.support.dependencies import with_npm, with_pip

pytestmark = pytest.mark.editors


def checks(*commands):
    return {"galley.toml": f"check = {json.dumps(commands)}"}


def needing_setup(window, model, dependency):
    window.write(checks(dependency.check))
    model.add(*dependency.turns)
    window.say("Add the dependency")
    expect(window.proposal).to_contain_text("Needs set-up")
    expect(window.proposal.locator(".setup .command")).to_have_text(dependency.install)


def checked_after_setup(window):
    setup = window.sidebar.locator(".conversation > .done", has_text="Set up:")
    expect(setup.locator("~ .passed")).to_contain_text("Check")


def test_one_click_accepts_and_installs_with_pip(window, model):
    dependency = with_pip(window.root)
    needing_setup(window, model, dependency)
    window.button("Accept and Set Up").dblclick()
    checked_after_setup(window)
    assert "tinydep" in window.read("answer.py") and dependency.passes()
    expect(window.page.get_by_role("tab", name="answer.py", selected=True)).to_be_visible()
    expect(window.proposal).to_be_hidden()


def test_an_npm_install_that_was_declined_stays_to_be_run(window, model):
    dependency = with_npm(window.root)
    needing_setup(window, model, dependency)
    window.button("Accept Only").click()
    expect(window.button("Run Set-up")).to_be_visible()
    expect(window.proposal.locator(".setup .command")).to_have_text(dependency.install)
    window.saved()
    assert not dependency.passes()
    window.button("Run Set-up").click()
    checked_after_setup(window)
    assert dependency.passes()


def test_the_proposal_says_what_the_tests_prove(window, model):
    header = "import unittest\nfrom priced import total\n\n\nclass Cart(unittest.TestCase):\n"
    old = "    def test_empty(self):\n        self.assertEqual(total([]), 0)\n"
    new = "    def test_rounded(self):\n        self.assertEqual(total([0.1, 0.2]), 0.3)\n"
    window.write(
        {"priced.py": CART, "test_priced.py": header + old} | checks("python3 -m unittest test_priced")
    )
    model.add(
        reply(edit("priced.py", ROUNDED), edit("test_priced.py", {"old": old, "new": f"{old}\n{new}"})),
        "Done.",
    )
    window.say("Round it, with a test")
    expect(window.proposal).to_contain_text("2 pass")
    expect(window.proposal).to_contain_text("1 new test fails without this change")
    expect(window.sidebar.get_by_text("test_rounded")).to_be_visible()

    model.add(edit("priced.py", {"old": ", 2)", "new": ", 2) + 1"}), "Added one.", "It cannot pass.")
    window.say("Add one")
    expect(window.proposal).to_contain_text("Checks failed")
    expect(window.proposal.locator(".bad .test").first).to_contain_text("test_empty")


def test_one_grant_lets_a_check_read_a_withheld_file(window, model):
    window.write(
        {"granted.py": CART, ".env": "PASSWORD=correct-horse-battery\n"} | checks(". ./.env; test $PASSWORD")
    )
    model.add(edit("granted.py", ROUNDED), "Done.")
    window.say("Round it")
    expect(window.sidebar.locator(".approval")).to_contain_text(".env")
    window.sidebar.locator(".approval .primary").click()
    expect(window.proposal).to_contain_text("Checks passed")
    assert "correct-horse" not in told(model)


def test_a_preview_shows_the_draft_through_vs_codes_port_forwarding(window, model, code):
    window.write({"site/index.html": "<h1>Real</h1>"})
    serve = call("run_shell", command="python3 -m http.server 8000 --bind 127.0.0.1 -d site", background=True)
    model.add(reply(edit("site/index.html", {"old": "Real", "new": "Draft"}), serve), "It is running.")
    window.say("Show me")
    window.finished()
    with window.page.context.expect_page() as opened:
        window.button("Preview").click()
    with opened.value as page:
        expect(page.locator("h1")).to_have_text("Draft")
        assert page.url.startswith(code.url)
    assert window.read("site/index.html") == "<h1>Real</h1>"
    window.button("Stop Job").click()
    expect(window.sidebar.get_by_label("Jobs")).to_be_hidden()
