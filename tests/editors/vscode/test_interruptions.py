"""What the sidebar shows when something gets in the way: the API, a reload, a crash, or the user's own switching."""

import re
import threading

import pytest
from playwright.sync_api import expect

from galley.scripted.replies import call, fault, pause, reply
from tests.editors.vscode.scenes import CART, ROUNDED, edit, told

pytestmark = pytest.mark.editors


def test_an_outage_is_one_line_that_counts_down_and_goes(window, model):
    recovered = threading.Event()
    model.add(
        reply("Cut off", drop_after=0), fault(529, retry_after=0), reply(pause(recovered), "Back again.")
    )
    window.say("Hello")
    retry = window.sidebar.locator(".retry")
    window.until(lambda: len(model.requests) == 3)
    expect(retry).to_contain_text(["Trying again"])
    expect(retry).to_have_count(1)
    recovered.set()
    window.finished()
    expect(retry).to_have_count(0)

    model.add(fault(529, retry_after=59))
    window.say("Again")
    first = re.search(r"in \d+ s", retry.inner_text())[0]
    expect(retry).to_contain_text(re.compile(rf"again (?!{first})in \d+ s"))
    window.button("Stop").click()
    window.finished(2)
    expect(retry).to_have_count(0)


def test_a_streaming_reply_and_unsent_input_belong_to_their_session(window, model):
    window.write({"unsent.py": CART})
    window.open("unsent.py")
    back, asking, mode = threading.Event(), threading.Event(), window.sidebar.get_by_label("Mode")
    chip = window.sidebar.locator(".composer .chip")
    model.add(reply("The start", pause(back), " and the end."))
    model.add(reply(pause(asking), call("ask_user", question="More?")))
    window.say("Stream it")
    expect(window.sidebar.get_by_text("The start")).to_be_visible()
    mode.select_option("ask")
    chip.click()
    window.box.fill("Half a thought")

    window.new_session()
    expect(window.box).to_have_value("")
    expect(mode).to_have_value("edit")
    window.say("Ask me")
    window.command("Galley: Switch Session…")
    window.choose("Stream it")
    expect(window.sidebar.get_by_text("The start")).to_be_visible()
    expect(window.box).to_have_value("Half a thought")
    expect(mode).to_have_value("ask")
    expect(chip).to_have_attribute("aria-pressed", "false")
    back.set()
    expect(window.sidebar.locator(".reply")).to_contain_text(re.compile(r"The start\s*and the end."))

    window.command("View: Toggle Primary Side Bar Visibility")
    asking.set()
    expect(window.notification("Another Galley session is waiting")).to_be_visible()
    expect(window.status).to_contain_text("another session is waiting")
    window.status.click()
    expect(window.sidebar.get_by_text("More?", exact=True)).to_be_visible()
    window.button("Stop").click()
    window.finished()


def test_steering_is_not_taken_for_an_answer_and_plain_words_approve_a_plan(window, model):
    typing = threading.Event()
    model.add(reply(pause(typing), call("ask_user", question="Which one?")), "Round the total.", "Rounded.")
    window.sidebar.get_by_label("Mode").select_option("plan")
    window.say("Plan it")
    window.box.fill("Keep it short")
    typing.set()
    expect(window.sidebar.get_by_text("Which one?", exact=True)).to_be_visible()
    expect(window.sidebar.get_by_text("does not answer")).to_be_visible()
    window.box.press("Enter")
    expect(window.sidebar.get_by_text("Steering")).to_be_visible()
    expect(window.sidebar.locator(".prompt .card")).to_have_count(1)
    window.send("The first")
    expect(window.button("Carry it out")).to_be_visible()
    assert "The first" in model.results[-1].text and "Keep it short" in told(model)
    window.send("yes, go ahead")
    window.finished()
    expect(window.sidebar.locator(".conversation")).to_contain_text("Plan approved")


def test_denied_cancelled_and_tried_again_once(window, model):
    model.add(
        call("run_shell", command="true", access="network"),
        call("run_shell", command="echo begun; sleep 100"),
        fault(401),
        "Done.",
    )
    window.say("Run them")
    window.button("Deny").click()
    expect(window.sidebar.locator("pre", has_text="begun")).to_be_visible()
    window.button("Stop").click()
    window.finished()
    expect(window.sidebar.locator(".conversation .aside:not(:empty)")).to_have_text(["denied", "cancelled"])
    expect(window.sidebar.locator(".failed")).to_have_count(0)

    window.button("Continue").dblclick()
    expect(window.button("Set API Key")).to_be_visible()
    expect(window.sidebar.locator(".conversation")).not_to_contain_text("ANTHROPIC")
    window.button("Try Again").dblclick()
    window.finished(3)
    expect(window.sidebar.locator(".conversation .message")).to_have_count(3)
    assert len(model.requests) == 4


def test_a_reload_keeps_the_reply_so_far_and_a_waiting_plan(window, model):
    window.write({"reloaded.py": CART})
    never = threading.Event()
    model.add("First, round the total.", reply("So far so good", pause(never)))
    window.sidebar.get_by_label("Mode").select_option("plan")
    window.say("Plan it")
    expect(window.button("Carry it out")).to_be_visible()
    window.reload()
    expect(window.sidebar.locator(".ending")).to_be_visible()
    expect(window.button("Continue")).to_be_hidden()
    window.button("Carry it out").click()
    expect(window.sidebar.get_by_text("So far so good")).to_be_visible()

    window.sidebar.get_by_label("Mode").select_option("ask")
    window.open("reloaded.py")
    chip = window.sidebar.locator(".composer .chip")
    chip.click()
    window.box.fill("Not sent yet")
    window.reload()
    never.set()
    expect(window.sidebar.locator(".ending").last).to_contain_text("editor")
    expect(window.sidebar.get_by_text("So far so good")).to_be_visible()
    expect(window.sidebar.locator(".conversation")).not_to_contain_text("You cancelled")
    expect(window.box).to_have_value("Not sent yet")
    expect(chip).to_have_attribute("aria-pressed", "false")
    expect(window.sidebar.get_by_label("Mode")).to_have_value("ask")
    model.add(edit("reloaded.py", ROUNDED), "Rounded.")
    window.button("Continue").click()
    expect(window.row("reloaded.py")).to_be_visible()


def test_a_crash_behind_a_hidden_sidebar_is_told_and_loses_no_message(window, model, code):
    never = threading.Event()
    model.add(reply("Working on it", pause(never)))
    window.say("Begin")
    expect(window.sidebar.get_by_text("Working on it")).to_be_visible()
    window.say("And this too")
    window.command("View: Toggle Primary Side Bar Visibility")
    (server,) = code.galley_servers(window.root)
    server.kill()
    never.set()
    expect(window.notification("crashed")).to_be_visible()
    expect(window.status).to_contain_text("restarted after a crash")
    window.status.click()
    expect(window.status).not_to_contain_text("crash")
    expect(window.sidebar.locator(".ending")).to_contain_text("Galley stopped during this run")
    expect(window.sidebar.get_by_text("Not delivered yet")).to_contain_text("And this too")
    model.add("Carried on.")
    window.button("Continue").click()
    window.finished(2)
    assert "And this too" in told(model)


def test_a_message_sent_while_the_server_starts_is_shown_and_can_be_stopped(window, model, code):
    model.add("Hello.")
    with code.holding_back_galley():
        window.command("Galley: Restart Server")
        expect(window.status).to_contain_text("starting")
        window.send("Too early")
        expect(window.sidebar.locator(".message")).to_have_text("Too early")
        window.button("Stop").click()
        expect(window.box).to_have_value("Too early")
        window.send("Early")
        expect(window.sidebar.locator(".message")).to_have_text("Early")
    window.finished()
    assert len(model.requests) == 1 and "Too early" not in told(model)
