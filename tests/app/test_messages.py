"""What the user sends is delivered whole, or shown as undelivered."""

import shutil
import threading

import pytest

from galley.app.items import Note
from galley.changes import File
from galley.images import image_block
from galley.scripted.replies import call, pause, reply
from galley.task import Selection, Task
from tests.support.driver import until
from tests.support.pictures import PIXEL

FILES = {"a.py": "one = 1\ntwo = 2\n", "notes.md": "Mind the gap.\n"}
WHOLE = ["<active_file", '<selection lines="2-2">\ntwo', "Mind the gap.", "From the clipboard.", "Use tabs."]


def message(project, **more):
    return Task(
        "Use tabs.",
        path=str(project.root / "a.py"),
        selection=Selection(2, 2, "two"),
        attachments=[str(project.root / "notes.md")],
        documents=[("pasted", "From the clipboard.")],
        images=[image_block("It", File.from_bytes(PIXEL))],
        **more,
    )


def times_delivered(server):
    """How often each part of `message` is in the last request."""
    blocks = [block for each in server.requests[-1]["messages"] for block in each["content"]]
    text = "\n".join(block.get("text", "") for block in blocks)
    return {*map(text.count, WHOLE), sum(block["type"] == "image" for block in blocks)}


def notes(project):
    return [item.text for item in project.session.transcript.items.values() if isinstance(item, Note)]


async def in_mid_reply(project, mode=None):
    project.start(reply(pause(threading.Event()), "."), task=Task("First.", mode=mode))
    await until(lambda: project.server.requests)


async def cancelled(project):
    project.session.runner.cancel()
    await project.session.runner.wait()
    return project


async def crashed(project, galley):
    """Another Galley, on the log as it is now."""
    store, session = project.app.store, project.session.id
    shutil.copy(store.path_of(session), store.path_of("crashed"))
    await project.app.close()
    (resumed := galley()).client.session("crashed")
    return resumed


@pytest.mark.parametrize("end", ["cancel", "crash"])
@pytest.mark.parametrize("sent_as", ["the first task", "steering", "a task in another mode"])
async def test_a_message_that_its_run_did_not_take_goes_whole_with_the_next(galley, server, sent_as, end):
    project = galley(FILES)
    if sent_as != "the first task":
        await in_mid_reply(project, "ask" if sent_as == "a task in another mode" else None)
    project.start(task=message(project, mode="edit"))
    project = await (cancelled(project) if end == "cancel" else crashed(project, galley))
    assert notes(project)[-1].startswith("Not delivered yet: “Use tabs.”")
    await project.run("Done.", task="Continue.")
    assert project.told().endswith("Use tabs.\nContinue.")
    await project.run("Done.", task="And on.")
    assert times_delivered(server) == {1}


async def test_a_question_that_is_left_over_does_not_join_a_run_that_edits(galley, server):
    project = galley(FILES)
    await in_mid_reply(project)
    project.start(task=message(project, mode="ask"))
    await (await cancelled(project)).run("Done.", task="Continue.")
    assert notes(project)[-1] == "Not delivered, since it was for ask mode: “Use tabs.”"
    assert times_delivered(server) == {0}


async def test_sending_it_again_does_not_double_it(galley, server):
    project = galley(FILES)
    project.start(task=message(project))
    await (await cancelled(project)).run("Done.", task=message(project))
    assert times_delivered(server) == {1}


async def test_queued_tasks_each_get_their_run_in_order(galley, server):
    project, gate = galley(FILES), threading.Event()
    project.start(reply(pause(gate), "One."), "Two.", "Three.", task=Task("1", mode="edit"))
    project.start(task=message(project, mode="ask"))
    project.start(task=Task("3", mode="edit"))
    gate.set()
    assert (await project.session.runner.wait()).summary == "Three."
    assert "Ask mode" in project.told(1) and "Edit mode" in project.told(2)
    assert times_delivered(server) == {1} and not [note for note in notes(project) if "Not delivered" in note]


async def test_an_answer_keeps_its_attachments(galley, server):
    project = galley(FILES)
    project.start(call("ask_user", question="Which style?"), "Done.")
    prompt = await until(lambda: project.session.question)
    project.client.answer(project.session, prompt.question, "Like this.", message(project))
    await project.session.runner.wait()
    assert "Like this." in server.results[0].text
    assert all(part in project.told() for part in WHOLE[:-1]) and 1 in times_delivered(server)
