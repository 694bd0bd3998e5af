"""A window of its own: no stored key, no server yet, and two folders."""

import json

import pytest
from playwright.sync_api import expect

from galley.scripted.server import KEY
from tests.editors.vscode.scenes import CART, ROUNDED, edit, edited
from tests.editors.vscode.window import Window
from tests.support.files import write_tree

pytestmark = pytest.mark.editors


@pytest.fixture
def newcomer(browser, code, tmp_path):
    code.put_galley_on_path(False)
    folders = {"folders": [{"path": "shop"}, {"path": "library"}]}
    write_tree(
        tmp_path, {"two.code-workspace": json.dumps(folders), "shop/a": "", "library/src/cart.py": CART}
    )
    window = Window(browser, code.url, tmp_path / "shop", workspace=tmp_path / "two.code-workspace")
    yield window
    window.page.close()
    code.put_galley_on_path(True)


def test_a_first_task_installs_the_bundled_server_and_asks_for_the_key(newcomer, code, model):
    window, cart = newcomer, "../library/src/cart.py"
    model.add(edit(cart, ROUNDED), "The total is rounded.")

    window.command("Galley: Run Task…")
    window.answer("Run Task", "Round the total")
    window.dialog("Install")
    expect(window.notification("Installing Galley")).to_be_visible()
    expect(window.notification("Installing Galley")).to_be_hidden(timeout=90_000)
    window.answer("API Key", KEY)
    expect(window.row("cart.py").locator(".name")).to_have_text("cart.pylibrary/src")
    window.button("Review").click()
    expect(window.page.locator(".multiDiffEntry:visible .title.modified")).to_have_text(
        "cart.pylibrary • src"
    )
    window.button("Accept All").click()

    window.until(lambda: window.read(cart) == edited(CART, ROUNDED))
    conversation = window.sidebar.locator(".conversation")
    expect(conversation).to_contain_text("You accepted 1 hunk in cart.py")
    expect(conversation).not_to_contain_text("library")
    (server,) = code.galley_servers(window.root)
    assert "globalStorage" in " ".join(server.cmdline())
    assert server.environ()["ANTHROPIC_API_KEY"] == KEY
    assert KEY not in " ".join(server.cmdline())
