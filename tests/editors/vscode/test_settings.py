import pytest
from playwright.sync_api import expect

from galley.scripted.replies import call

pytestmark = pytest.mark.editors


def test_only_the_users_own_settings_widen_access(window, model, code):
    project = {
        "galley.model": "claude-haiku-5-5",
        "galley.maxSteps": 900,
        "galley.serverPath": "/no/such/galley",
    }
    with window.settings(project):
        code.set_machine_settings({"galley.maxSteps": 1})
        try:
            window.until(lambda: code.galley_servers(window.root, "max_steps=1"))
            model.add(call("search"))
            window.say("Look around")
            window.finished()
            assert [request["model"] for request in model.requests] == ["claude-haiku-5-5"]
            expect(window.sidebar.locator(".ending")).not_to_contain_text("max_steps")
            window.button("Change the Limit").click()
            expect(window.page.locator(".setting-item-title", has_text="Max Steps")).to_be_visible()
            window.press("Control+k", "Control+w")
        finally:
            code.set_machine_settings({})
            window.until(lambda: not code.galley_servers(window.root, "max_steps=1"))


def test_a_wrong_setting_is_named_as_vs_code_has_it(window, model):
    with window.settings({"galley.effort": "enormous"}):
        window.send("Hello")
        expect(window.notification("The setting galley.effort must be one of low, ")).to_be_visible()
        expect(window.box).to_have_value("Hello")
        expect(window.page.locator(".notification-list-item")).to_have_count(1)
    window.box.fill("")
    assert not model.requests
