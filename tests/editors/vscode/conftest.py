"""One editor and one window serve every test, since starting them takes most of the time."""

import pytest
from playwright.sync_api import sync_playwright

from galley.scripted.server import KEY, ScriptedServer
from tests.editors.vscode.code_server import CodeServer
from tests.editors.vscode.loopback import only_loopback
from tests.editors.vscode.window import Window
from tests.support.programs import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="package")
def api():
    with only_loopback(), ScriptedServer() as scripted:
        yield scripted


@pytest.fixture(scope="package")
def code(api, tmp_path_factory):
    with CodeServer(tmp_path_factory.mktemp("code"), api.url) as started:
        started.put_galley_on_path(True)
        yield started


@pytest.fixture(scope="package")
def browser(code):
    chromium = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET, env=code.environment)


@pytest.fixture(scope="package")
def shared_window(browser, code, tmp_path_factory):
    window = Window(browser, code.url, tmp_path_factory.mktemp("shop"))
    window.command("Galley: Set API Key…")
    window.answer("API Key", KEY)
    return window


@pytest.fixture
def model(api):
    """The scripted server, with an empty script."""
    api.turns.clear()
    api.requests.clear()
    api.author = None
    yield api
    assert not api.take_rejections()


@pytest.fixture
def window(shared_window, model):
    """A new session, with the sidebar open and no editor. A test saves what it types."""
    shared_window.reset()
    yield shared_window
    shared_window.saved()
    (shared_window.root / "galley.toml").unlink(missing_ok=True)
