import pytest
from playwright.sync_api import expect

from galley.scripted.server import KEY
from tests.editors.vscode.scenes import CART, ROUNDED, edit, edited
from tests.editors.vscode.window import Window

pytestmark = pytest.mark.editors


@pytest.fixture
def newcomer(browser, code, tmp_path):
    """Its own browser profile, and so no stored key, with no server on PATH."""
    code.put_galley_on_path(False)
    window = Window(browser, code.url, tmp_path)
    yield window
    window.page.close()
    code.put_galley_on_path(True)


def test_a_first_task_installs_the_bundled_server_and_asks_for_the_key(newcomer, code, model):
    window = newcomer
    window.write({"cart.py": CART})
    model.add(edit("cart.py", ROUNDED), "The total is rounded.")

    window.command("Galley: Run Task…")
    window.answer("Run Task", "Round the total")
    window.dialog("Install")
    expect(window.notification("Installing Galley")).to_be_visible()
    expect(window.notification("Installing Galley")).to_be_hidden(timeout=90_000)
    window.answer("API Key", KEY)
    expect(window.tree).to_be_visible()
    window.button("Accept All").click()

    window.until(lambda: window.read("cart.py") == edited(CART, ROUNDED))
    (server,) = code.galley_servers(window.root)
    assert "globalStorage" in " ".join(server.cmdline())
    assert server.environ()["ANTHROPIC_API_KEY"] == KEY
    assert KEY not in " ".join(server.cmdline())
