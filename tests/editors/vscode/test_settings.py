import json
import re

import pytest
from playwright.sync_api import expect

from galley.scripted.replies import call

pytestmark = pytest.mark.editors


def test_only_the_users_own_settings_widen_access(window, model, code):
    project = {
        "galley.model": "claude-haiku-5-5",
        "galley.maxSteps": 900,
        "galley.serverPath": "/no/such/galley",
        "window.title": "Settings read",
    }
    window.write({".vscode/settings.json": json.dumps(project)})
    expect(window.page).to_have_title(re.compile("Settings read"))
    code.set_machine_settings({"galley.maxSteps": 1})
    try:
        window.until(lambda: code.galley_servers(window.root, "max_steps=1"))
        model.add(call("search"))
        window.say("Look around")
        expect(window.sidebar.locator(".ending")).to_contain_text("max_steps")
        assert [request["model"] for request in model.requests] == ["claude-haiku-5-5"]
    finally:
        window.write({".vscode/settings.json": "{}"})
        code.set_machine_settings({})
        window.until(lambda: not code.galley_servers(window.root, "max_steps=1"))
