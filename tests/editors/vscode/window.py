"""One VS Code window, driven as a user drives it."""

import re
import time
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.files import write_tree

SECONDS = 60


class Window:
    def __init__(self, browser, url, root):
        self.root = root
        self.page = browser.new_page(viewport={"width": 1280, "height": 800}, color_scheme="dark")
        self.page.set_default_timeout(SECONDS * 1000)
        expect.set_options(timeout=SECONDS * 1000)
        self.page.goto(f"{url}?folder={quote(str(root))}")
        self.input = self.page.locator(".quick-input-box input")
        self.status = self.page.locator('[id="galley.galley.status"]')
        self.sidebar = self.page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.box = self.sidebar.get_by_label("Message to Galley")
        self.tree = self.page.get_by_role("tree", name="Proposal")
        expect(self.status).to_be_visible()

    def write(self, files):
        write_tree(self.root, files)

    def read(self, name):
        return (self.root / name).read_text()

    def until(self, condition):
        """For what is not on the page, such as the disk."""
        deadline = time.monotonic() + SECONDS
        while not condition():
            assert time.monotonic() < deadline, "The condition never held."
            self.page.wait_for_timeout(25)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def choose(self, label):
        self.page.locator(".quick-input-list .label-name").get_by_text(label, exact=True).first.click()

    def command(self, title):
        self.press("F1")
        self.input.fill(f">{title}")
        self.choose(title)

    def answer(self, title, text):
        """Fill in the box at the top of the window."""
        expect(self.page.locator(".quick-input-title")).to_contain_text(title)
        self.input.fill(text)
        self.press("Enter")

    def open(self, name):
        self.command("Go to File...")
        self.input.fill(str(self.root / name))
        self.choose(name.rpartition("/")[2])
        expect(self.editor(name).locator(".view-line").first).to_be_visible()

    def editor(self, name, scheme="vscode-remote"):
        return self.page.locator(f'.monaco-editor[data-uri^="{scheme}:"][data-uri*="{name}"]:visible')

    def text(self, name, scheme="vscode-remote"):
        """The lines on the screen, in order."""
        lines = self.editor(name, scheme).locator(".lines-content > .view-lines > .view-line")
        placed = lines.evaluate_all("all => all.map(line => [line.offsetTop, line.textContent])")
        return "\n".join(text for _, text in sorted(placed)).replace("\xa0", " ")

    def say(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def button(self, name):
        return self.sidebar.get_by_role("button", name=name, exact=True)

    def dialog(self, name):
        self.page.locator(".monaco-dialog-box").get_by_role("button", name=name).click()

    def notification(self, text):
        return self.page.locator(".notification-list-item", has_text=text)

    def lens(self, title):
        return self.page.locator(".codelens-decoration a:visible", has_text=re.compile(rf"^\s*{title}$"))

    def row(self, text):
        return self.tree.get_by_role("treeitem").filter(has_text=text)

    def finished(self, runs=1):
        expect(self.sidebar.locator(".ending")).to_have_count(runs)

    def reload(self):
        with self.page.expect_navigation():
            self.command("Developer: Reload Window")
        expect(self.status).to_be_visible()
