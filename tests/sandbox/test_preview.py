"""A real Vite server as a job, seen in real Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from galley.scripted.replies import call
from tests.editors.vscode.conftest import QUIET
from tests.editors.vscode.loopback import only_loopback
from tests.sandbox.bench import choose
from tests.support.driver import until
from tests.support.files import tree_state
from tests.support.programs import require

FILES = {
    ".gitignore": "node_modules/\n",
    "package.json": '{"type": "module", "scripts": {"dev": "vite"}}\n',
    "index.html": '<h1></h1><script type="module" src="/main.js"></script>\n',
    "main.js": 'document.querySelector("h1").textContent = "Real";\nimport.meta.hot.accept();\n',
}


@pytest.fixture(scope="module", autouse=True)
def private_network():
    with only_loopback():
        yield


@pytest.mark.parametrize("way", ["overlay", "copy"])
async def test_an_edit_arrives_by_hot_reload_and_no_real_file_changes(
    galley, way, monkeypatch, tmp_path_factory
):
    chromium, packages = require("chromium"), Path(require("vite")).parents[1]
    project = galley(FILES, allowed=["shell"], **choose(way, monkeypatch, tmp_path_factory))
    shutil.copytree(packages, project.root / "node_modules", symlinks=True)
    before = tree_state(project.root)
    await project.run(call("run_shell", command="npm run dev", background=True), "It is up.")
    (url,) = await until(lambda: project.session.jobs.statuses["1"].urls, 90)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=QUIET, env=dict(os.environ))
        page = await browser.new_page()
        async with page.expect_console_message(lambda message: "connected" in message.text, timeout=60_000):
            await page.goto(url)
        await expect(page.locator("h1")).to_have_text("Real")
        await page.evaluate("window.neverReloaded = true")

        await project.run(call("edit_file", path="main.js", edits=[{"old": "Real", "new": "Draft"}]), "Done.")
        await expect(page.locator("h1")).to_have_text("Draft", timeout=60_000)
        assert await page.evaluate("window.neverReloaded")
        await browser.close()

    assert tree_state(project.root) == before
    assert [file.path for file in (await project.review.proposal()).files] == ["main.js"]
