"""A long session and a large proposal. It prints its timings, and asserts none of them.

Run it with `pytest -m opt_in -s tests/editors/vscode`.
"""

import json
import statistics
import time

import pytest
from playwright.sync_api import expect

from galley.scripted.replies import call, reply
from tests.editors.vscode.scenes import CART, ROUNDED, edit, edited

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(900)]

STEPS = 500
FILES = 200
PATIENCE = 300_000
PARAGRAPH = "Next is `long.py`, where **the total** is added up before it is rounded and shown.\n\n"

# The editor keeps the elements of an earlier diff, and shows them before it has loaded the new one.
DIFF_IS_SHOWN = """() => {
    const loading = document.querySelector(".multiDiffEditor .placeholder.visible");
    const lines = [...document.querySelectorAll(".multiDiffEntry .line-insert")];
    const focused = document.activeElement.closest(".multiDiffEditor");
    return !loading && focused && lines.some(line => line.checkVisibility({visibilityProperty: true}));
}"""

FRAME_GAPS = """async (main, pixels) => {
    const gaps = [];
    for (let last = await new Promise(requestAnimationFrame); gaps.length < 180; ) {
        main.scrollTop += gaps.length % 120 < 60 ? -pixels : pixels;
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""


def frames(window, pixels):
    gaps = window.sidebar.locator("main").evaluate(FRAME_GAPS, pixels)
    return f"median {statistics.median(gaps):.0f} ms, 95th {statistics.quantiles(gaps, n=20)[-1]:.0f} ms"


def stream_and_scroll(window, model, runs, label):
    model.add(reply(PARAGRAPH * 60, rate=250))
    window.say("Explain it all")
    expect(window.status).to_contain_text("working")
    streaming = frames(window, 0)
    window.finished(runs)
    print(f"\n{label}: frames while streaming: {streaming}; while scrolling: {frames(window, 100)}")


def test_a_session_of_500_steps(window, model):
    window.write({"long.py": CART * 60})
    stream_and_scroll(window, model, 1, "1 step")
    for run in range(10):
        offsets = range(run * 50 + 1, run * 50 + 50)
        model.add(
            *(reply(PARAGRAPH, call("read_file", path="long.py", offset=n, limit=3)) for n in offsets),
            "Read.",
        )
        window.say("Read on")
        expect(window.sidebar.locator(".ending")).to_have_count(run + 2, timeout=PATIENCE)
    expect(window.sidebar.locator(".reply")).to_have_count(STEPS + 1)
    stream_and_scroll(window, model, 12, f"{STEPS} steps")


@pytest.mark.parametrize("files", [1, FILES])
def test_a_large_proposal(window, model, files):
    names = [f"many{files}/cart{number:03}.py" for number in range(files)]
    window.write(dict.fromkeys(names, CART + f"\n\nLIMITS = {json.dumps(list(range(90)), indent=4)}\n"))
    model.add(reply(*(edit(name, ROUNDED) for name in names)), "Done.")
    window.say("Round them all")
    expect(window.button("Accept All")).to_be_visible(timeout=PATIENCE)

    seconds = []
    for _ in range(3):
        window.button("Review").focus()
        started = time.monotonic()
        window.press("Enter")
        window.page.wait_for_function(DIFF_IS_SHOWN)
        seconds.append(time.monotonic() - started)
        expect(window.lens("Accept").first).to_be_visible()
        window.page.get_by_role("tab", name="Galley Proposal").click(button="middle")
        expect(window.page.locator(".multiDiffEntry")).to_have_count(0)
    print(f"\n{files} files open in {', '.join(f'{each:.2f}' for each in seconds)} s")

    started = time.monotonic()
    window.button("Accept All").click()
    window.until(lambda: all(window.read(name).startswith(edited(CART, ROUNDED)) for name in names))
    print(f"and are accepted and saved in {time.monotonic() - started:.1f} s")
    expect(window.page.locator(".tab").nth(3)).to_be_hidden()
