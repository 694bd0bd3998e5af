"""One VS Code window, driven as a user drives it."""

import contextlib
import json
import re
import time
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.files import write_tree

SECONDS = 60
# An editor's own lines, without those of the editors inside its widgets.
LINES = "> .overflow-guard > .editor-scrollable > .lines-content > .view-lines > .view-line"
# The multi-file diff keeps the editors that it is done with, far above the screen.
SHOWN = ':visible:not(.multiDiffEntry[style*="hidden"] *)'
CURSOR_IS_ON = f"""async (editor, text) => {{
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    const lines = [...editor.querySelectorAll(":scope {LINES}")];
    const line = lines.find(each => each.textContent.replaceAll("\\xa0", " ").includes(text));
    const cursor = editor.querySelector(":scope > .overflow-guard > * > * > .cursors-layer > .cursor");
    return editor.classList.contains("focused") && cursor.offsetTop === line?.offsetTop;
}}"""
WITH_BACKGROUND = """(marks, variable) => marks.filter(mark => {
    const style = getComputedStyle(mark);
    const wanted = Object.assign(new Option().style, {color: style.getPropertyValue(variable)}).color;
    return style.backgroundColor === wanted;
}).length"""


def exactly(text):
    return re.compile(rf"^\s*{re.escape(text)}$")


class Window:
    def __init__(self, browser, url, root, workspace=None):
        self.root = root
        self.page = browser.new_page(viewport={"width": 1280, "height": 800}, color_scheme="dark")
        self.page.set_default_timeout(SECONDS * 1000)
        expect.set_options(timeout=SECONDS * 1000)
        self.page.goto(f"{url}?{'workspace' if workspace else 'folder'}={quote(str(workspace or root))}")
        self.input = self.page.locator(".quick-input-box input")
        self._picks = self.page.locator(".quick-input-list .label-name")
        self.status = self.page.locator('[id="galley.galley.status"]')
        self.sidebar = self.page.frame_locator('iframe.webview[src*="galley"]').frame_locator("#active-frame")
        self.box = self.sidebar.get_by_label("Message to Galley")
        self.proposal = self.sidebar.get_by_role("region", name="Proposal")
        self.threads = self.page.locator(".review-widget:visible")
        self.cursor = self.page.locator('[id="status.editor.selection"]')
        self.entries = self.page.locator(".multiDiffEntry:visible")
        self.errors = self.page.locator(".notification-list-item .codicon-error")
        expect(self.status).to_be_visible()
        if workspace:
            self.until(self._has_folders_or_reloads)

    def _has_folders_or_reloads(self):
        """On a loaded machine, VS Code in a browser may take a new workspace file for empty until it is reloaded."""
        if self.page.locator(".explorer-folders-view .monaco-list-row").count():
            return True
        self.reload()
        return False

    @contextlib.contextmanager
    def settings(self, settings):
        """The project's settings. The window's title shows when VS Code has read them."""
        self.write({".vscode/settings.json": json.dumps({**settings, "window.title": "Settings read"})})
        expect(self.page).to_have_title(re.compile("Settings read"))
        try:
            yield
        finally:
            self.write({".vscode/settings.json": "{}"})
            expect(self.page).not_to_have_title(re.compile("Settings read"))

    @contextlib.contextmanager
    def narrow(self):
        size = self.page.viewport_size
        self.page.set_viewport_size({"width": 1100, "height": 560})
        try:
            yield
        finally:
            self.page.set_viewport_size(size)

    def write(self, files):
        write_tree(self.root, files)

    def read(self, name):
        return (self.root / name).read_text()

    def until(self, condition):
        """For what no locator can wait for, such as the disk."""
        deadline = time.monotonic() + SECONDS
        while not (result := condition()):
            assert time.monotonic() < deadline, "The condition never held."
            self.page.wait_for_timeout(25)
        return result

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def choose(self, label):
        self._picks.get_by_text(label, exact=True).first.click()

    def settled(self):
        """An accept or a discard ends by moving the focus, which would close a palette."""
        expect(self.status).not_to_contain_text("updating")

    def command(self, title):
        self.settled()
        self.press("F1")
        self.input.fill(f">{title}")
        # A row of the unfiltered list may be about to hold another command.
        self._picks.filter(has=self.page.locator(".highlight"), has_text=exactly(title)).first.click()

    def answer(self, title, text):
        """Fill in the box at the top of the window, and wait until the extension has taken the text."""
        heading = self.page.locator(".quick-input-title", has_text=title)
        expect(heading).to_be_visible()
        self.input.fill(text)
        self.press("Enter")
        expect(heading).to_be_hidden()

    def open(self, name):
        self.settled()
        self.press("F1")
        self.input.fill(str(self.root / name))
        self.choose(name.rpartition("/")[2])
        expect(
            self.editor(name).and_(self.page.locator(".focused:not(.original-in-monaco-diff-editor)"))
        ).to_be_visible()
        self.press("Control+Home")

    def leave_sidebar(self):
        self.status.locator("a").focus()
        expect(self.status.locator("a")).to_be_focused()

    def reset(self):
        """No editor, no notification, and a new session."""
        self.leave_sidebar()
        self.press("Escape", "Control+k", "Control+w")
        expect(self.page.locator(".tab")).to_have_count(0)
        self.command("Notifications: Clear All Notifications")
        self.new_session()

    def new_session(self):
        """Its last act is to focus the box, which would close a palette that had opened meanwhile."""
        self.leave_sidebar()
        self.command("Galley: New Session")
        expect(self.sidebar.locator(".welcome")).to_be_visible()
        expect(self.box).to_be_focused()
        expect(self.proposal).to_be_hidden()

    def editor(self, name, scheme="vscode-remote"):
        return self.page.locator(f'.monaco-editor[data-uri^="{scheme}:"][data-uri*="{name}"]{SHOWN}')

    def text(self, name, scheme="vscode-remote"):
        """The lines on the screen, in order."""
        lines = self.editor(name, scheme).locator(LINES)
        placed = lines.evaluate_all("all => all.map(line => [line.offsetTop, line.textContent])")
        return "\n".join(text for _, text in sorted(placed)).replace("\xa0", " ")

    def send(self, text):
        self.box.fill(text)
        # It is disabled while the last message is on its way.
        expect(self.button("Send (Enter)")).to_be_enabled()
        self.box.press("Enter")

    def say(self, text):
        """Send a task or steering, and wait until the server has it."""
        self.send(text)
        expect(self.sidebar.locator(".message:not(.sending) .words").last).to_contain_text(
            text.split("\n")[0]
        )

    def click_line(self, name, text, scheme="vscode-remote"):
        """Put the cursor at the end of the line that has this text. A new lens can move it during a click."""
        editor = self.editor(name, scheme)
        line = editor.locator(LINES, has_text=text)

        def hit():
            if line.count() != 1:
                return False
            line.click()
            self.press("End")
            return editor.evaluate(CURSOR_IS_ON, text)

        self.until(hit)

    def marked(self, name, colour, scheme="vscode-remote"):
        """How many lines of the editor Galley has given this background colour of the theme."""
        marks = self.editor(name, scheme).locator('.view-overlays [class*="TextEditorDecorationType"]')
        return marks.evaluate_all(WITH_BACKGROUND, f"--vscode-{colour.replace('.', '-')}")

    def thread(self, text):
        return self.threads.filter(has_text=text)

    def button(self, name):
        return self.sidebar.get_by_role("button", name=name, exact=True)

    def dialog(self, name):
        self.page.locator(".monaco-dialog-box").get_by_role("button", name=name).click()

    def notification(self, text):
        return self.page.locator(".notification-list-item", has_text=text)

    def lens(self, title):
        return self.page.locator(f".codelens-decoration a{SHOWN}", has_text=exactly(title))

    def top_lens(self, title, among):
        """Lenses are in the page in the order in which they were made, and are drawn more than once."""
        lenses = self.lens(title)

        def heights():
            found = lenses.evaluate_all("all => all.map(lens => lens.getBoundingClientRect().top)")
            return len(set(found)) == among and found

        tops = self.until(heights)
        return lenses.nth(tops.index(min(tops)))

    def row(self, text):
        return self.proposal.get_by_role("listitem", include_hidden=True).filter(has_text=text)

    def finished(self, runs=1):
        expect(self.sidebar.locator(".ending")).to_have_count(runs)

    def saved(self):
        """An accept shows in the proposal and the tabs before it is on disk, and there before its save has ended."""
        self.settled()
        expect(self.page.locator(".tab.dirty")).to_have_count(0)

    def reload(self):
        with self.page.expect_navigation():
            self.command("Developer: Reload Window")
        expect(self.status).to_be_visible()
