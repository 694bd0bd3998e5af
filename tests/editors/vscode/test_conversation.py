import threading

import pytest
from playwright.sync_api import expect

from galley.scripted.replies import call, pause, reply
from tests.editors.vscode.scenes import CART, ROUNDED, edit, edited, propose, told

pytestmark = pytest.mark.editors

PASTE_AN_IMAGE = """async box => {
    const canvas = new OffscreenCanvas(8, 8);
    canvas.getContext("2d");
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([await canvas.convertToBlob()], "shot.png", {type: "image/png"}));
    box.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
}"""


def test_the_models_text_is_never_markup_and_file_names_are_links(window, model):
    window.write({"docs/__init__.py": CART})
    model.add(
        '<img src="x"><b>raw</b> &amp; ![logo](http://127.0.0.1:1/logo.png) [run](command:galley.acceptAll)\n\n'
        "See docs/__init__.py:5, _not_ `missing.py`."
    )
    window.say("<i>Show</i> me")
    window.finished()

    conversation = window.sidebar.locator(".conversation")
    expect(conversation).to_contain_text('<img src="x"><b>raw</b>')
    expect(conversation).to_contain_text("<i>Show</i> me")
    expect(conversation.locator("img, b, i, [href^=command]")).to_have_count(0)
    expect(conversation.locator(".file-link")).to_have_text(["docs/__init__.py:5"])
    expect(conversation.locator("em, strong")).to_have_text(["not"])
    conversation.locator(".file-link").click()
    expect(window.cursor).to_contain_text("Ln 5,")


def test_live_output_steering_and_cancelling(window, model):
    window.write({"live.py": CART})
    steered = threading.Event()
    model.add(
        reply("Starting.", pause(steered), edit("live.py", ROUNDED)),
        call("run_shell", command="echo $((6 * 7)) so far; sleep 100"),
    )
    window.say("Round it")
    expect(window.sidebar.get_by_text("Starting.")).to_be_visible()
    window.say("Then wait")
    expect(window.sidebar.get_by_text("Steering")).to_be_visible()
    steered.set()
    expect(window.sidebar.get_by_text("42 so far")).to_be_visible()
    assert "Then wait" in told(model)

    window.command("Galley: Cancel Run")
    expect(window.sidebar.locator(".ending")).to_contain_text("You cancelled it.")
    expect(window.row("live.py")).to_be_visible()
    model.add("Carried on.")
    window.button("Continue").click()
    expect(window.sidebar.get_by_text("Carried on.")).to_be_visible()


def test_a_plan_with_a_question_a_helper_and_a_dropped_reply(window, model):
    window.write({"planned.py": CART})
    model.add(
        reply("A false start.", call("read_file", path="planned.py"), drop_after=-2),
        call("delegate", task="Find the total"),
        call("search", pattern="def total"),
        "It is at the top.",
        call("ask_user", question="How many digits?", options=["Two", "Three"]),
        "Round the total.",
        call("update_plan", steps=[{"text": "Round it", "status": "active"}]),
        reply(edit("planned.py", ROUNDED), call("remember", key="digits", value="Prices have two")),
        call("remember", key="digits", value=""),
        "Rounded.",
    )
    window.command("Galley: Plan…")
    window.answer("Plan", "Round the total")
    window.button("Two").click()
    window.button("Carry it out").click()
    window.finished()

    conversation = window.sidebar.locator(".conversation")
    expect(conversation).not_to_contain_text("A false start.")
    expect(conversation).not_to_contain_text("Read planned.py")
    expect(conversation).to_contain_text("You answered: Two")
    expect(conversation).to_contain_text("Remembered digits: Prices have two")
    expect(conversation).to_contain_text("Forgot digits")
    expect(window.sidebar.get_by_label("Mode")).to_have_value("edit")
    expect(window.sidebar.locator("footer .plan .active")).to_have_text("Round it")
    expect(conversation.get_by_text("Search def total")).to_be_hidden()
    conversation.get_by_text("Delegate: Find the total").click()
    expect(conversation.locator(".nested")).to_contain_text("Search def total")


def test_mentions_images_and_diagnostics_go_along(window, model):
    window.write({"notes/price list.md": "Apples cost 3.\n", "broken.json": '{"a": 1 "b": 2}\n'})
    model.add("Seen.", "Fixed.")
    window.box.fill("Compare with @price")
    expect(window.sidebar.get_by_role("option", name="price list.md")).to_be_visible()
    window.box.press("Enter")
    expect(window.box).to_have_value('Compare with @"notes/price list.md" ')
    window.box.evaluate(PASTE_AN_IMAGE)
    expect(window.button("Remove Image")).to_be_visible()
    window.box.press("Enter")
    window.finished()
    assert "Apples cost 3." in told(model)
    assert "image/png" in told(model)

    window.open("broken.json")
    expect(window.page.locator(".squiggly-error")).to_be_visible()
    window.command("Galley: Fix Problem at Cursor")
    window.finished(2)
    assert "broken.json:1: error: Expected comma" in told(model)


def test_only_an_approved_plan_ends_planning(window, model):
    model.add(call("ask_user", question="May I read on?", options=["approve"]), "Read it.")
    window.sidebar.get_by_label("Mode").select_option("plan")
    window.say("Plan it")
    window.button("approve").click()
    window.button("Reject").click()
    window.finished()
    expect(window.sidebar.get_by_label("Mode")).to_have_value("plan")


def test_rewinding_and_switching_sessions(window, model):
    window.write({"rewound.py": CART})
    model.add("It adds prices.", edit("rewound.py", ROUNDED), "Rounded.")
    window.say("What is the total?")
    window.finished()
    window.say("Round it")
    expect(window.row("rewound.py")).to_be_visible()
    window.finished(2)

    window.button("Rewind to Before This Message").last.click()
    window.dialog("Rewind")
    window.finished(1)
    expect(window.proposal).to_be_hidden()
    expect(window.box).to_have_value("Round it")

    window.new_session()
    window.command("Galley: Switch Session…")
    window.choose("What is the total?")
    window.finished(1)
    expect(window.sidebar.get_by_text("It adds prices.")).to_be_visible()


def test_the_session_and_its_draft_survive_a_killed_server_and_a_reload(window, model, code):
    window.write({"kept.py": CART})
    propose(window, model, edit("kept.py", ROUNDED))
    model.add(call("ask_user", question="Anything else?"))
    window.say("Go on")
    expect(window.status).to_contain_text("waiting for you")

    (server,) = code.galley_servers(window.root)
    server.kill()
    expect(window.sidebar.locator(".ending").last).to_contain_text("Galley stopped during this run")
    expect(window.sidebar.locator(".prompt .card")).to_have_count(0)
    window.button("Review").click()
    expect(window.lens("Accept")).to_be_visible()

    window.reload()
    expect(window.sidebar.get_by_text("The draft is ready.")).to_be_visible()
    window.lens("Accept").click()
    window.until(lambda: window.read("kept.py") == edited(CART, ROUNDED))
