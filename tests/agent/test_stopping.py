"""A cancel, a time limit or a broken front at an awkward moment."""

import asyncio
import itertools
import threading

import pytest

from galley.agent import supervision
from galley.events import (
    CheckFinished,
    CheckStarted,
    Compacted,
    Question,
    QuestionAnswered,
    ReplyDropped,
    ReplyFinished,
    RunFinished,
    RunStarted,
    TextDelta,
    ToolFinished,
    ToolStarted,
)
from galley.intel.outline import outline
from galley.scripted.replies import call, pause, reply, thinking
from galley.settings import Settings
from galley.tools.registry import tool
from tests.agent.test_checks import sleeping
from tests.support.driver import until

FILES = {"a.py": "one = 1\ntwo = 2\n"}
READ = call("read_file", path="a.py")
EDIT = call("edit_file", path="a.py", edits=[{"old": "one = 1", "new": "one = 11"}])


@pytest.fixture
def cleaning(monkeypatch):
    """Adds the tool `linger`. Once stopped, it sets the first event, and cleans up until the second is set."""
    begun, may_end, builtin = asyncio.Event(), asyncio.Event(), supervision.tools_for

    @tool("Linger", seconds=None)
    async def linger(context) -> str:
        """Wait."""
        try:
            await asyncio.Event().wait()
        finally:
            begun.set()
            await may_end.wait()

    monkeypatch.setattr(supervision, "tools_for", lambda settings: {**builtin(settings), "linger": linger})
    return begun, may_end


async def turns(count=20):
    for _ in range(count):
        await asyncio.sleep(0)


async def test_a_cancelled_reply_counts_in_the_totals(galley, server):
    project = galley(FILES)
    project.start(reply("Well", pause(threading.Event())))
    await until(lambda: project.of(TextDelta))
    project.session.runner.cancel()
    finished = await project.session.runner.wait()
    assert finished.usage.prompt_tokens > 500
    assert finished.usage.cost > 0
    assert project.of(ReplyDropped)[0].usage == finished.usage


async def test_a_task_sent_right_after_a_cancel_gets_its_own_run(galley):
    project = galley(FILES)
    project.start(reply("Well", pause(threading.Event())))
    await until(lambda: project.of(TextDelta))
    project.session.runner.cancel()
    await project.run("As you wish.", task="No, do this.")
    assert [(each.outcome, each.summary) for each in project.of(RunFinished)] == [
        ("cancelled", ""),
        ("done", "As you wish."),
    ]


async def test_a_second_cancel_also_stops_the_task_that_waits_for_its_run(galley):
    project = galley(FILES)
    for task in ("First.", "Second."):
        project.start(task=task)
        project.session.runner.cancel()
    assert (await project.session.runner.wait()).outcome == "cancelled"
    assert (len(project.of(RunStarted)), project.session.runner.running) == (1, False)


async def test_a_cancel_during_the_clean_up_of_a_dropped_reply_waits_for_it(galley, cleaning):
    project, (begun, may_end), started = galley(FILES), cleaning, threading.Event()
    project.start(reply(call("linger"), pause(started), stop="max_tokens"))
    await until(lambda: project.of(ToolStarted))
    started.set()
    await begun.wait()
    project.session.runner.cancel()
    await turns()
    may_end.set()
    assert (await project.session.runner.wait()).outcome == "cancelled"
    await turns()
    kinds = [type(event) for event in project.events if event.logged]
    assert kinds[-3:] == [ToolFinished, ReplyDropped, RunFinished]


async def test_a_cancel_is_not_lost_in_a_time_out_of_the_runs_own(galley, monkeypatch):
    project, begun, may_end, opening = galley(FILES), asyncio.Event(), asyncio.Event(), supervision.open_run

    async def slow_opening(*arguments):
        try:
            async with asyncio.timeout(0):
                try:
                    await asyncio.Event().wait()
                finally:
                    begun.set()
                    await may_end.wait()
        except TimeoutError:
            await opening(*arguments)

    monkeypatch.setattr(supervision, "open_run", slow_opening)
    project.start("Done.")
    await begun.wait()
    project.session.runner.cancel()
    await turns()
    may_end.set()
    assert (await project.session.runner.wait()).outcome == "cancelled"


@pytest.mark.parametrize("attached", [False, True], ids=["by a call", "with the task"])
async def test_what_was_being_read_at_a_cancel_is_sent_when_asked_for(galley, server, monkeypatch, attached):
    project, reading = galley({"long.py": "x = 1\n" * 3000}), asyncio.Event()
    read = call("read_file", path="long.py")

    async def slow_outline(parser, job, *_):
        if job is outline:
            reading.set()
            await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr("galley.intel.parsing.Parser.skim", slow_outline)
        project.start(*[read][attached:], task="Explain @long.py" if attached else "Explain it")
        await reading.wait()
        await until(lambda: attached or project.of(ReplyFinished))
        project.session.runner.cancel()
        await project.session.runner.wait()
    await project.run(read, "Done.", task="Continue.")
    assert "x = 1" in (project.told(-2) if attached else server.results[-1].text)
    assert str(server.requests[-1]["messages"]).count("Explain") == 1, "and the task is not lost"


@pytest.mark.parametrize("script", ["sleep 60", "grep -q 11 a.py || sleep 60; exit 1"])
async def test_a_check_that_is_stopped_still_finishes(galley, script):
    project = galley(FILES, sandbox="copy", allowed=["shell"], check=[f"echo begun; {script}"], max_steps=1)
    await project.run(EDIT)
    project.review.check()
    await until(lambda: project.of(CheckStarted))
    if "grep" in script:
        await until(sleeping)
    project.session.runner.cancel()
    await project.session.runner.wait()
    (result,) = project.of(CheckFinished)
    assert (result.id, result.exit_code) == (project.of(CheckStarted)[0].id, 1 if "grep" in script else None)


@pytest.mark.parametrize("kind", [RunStarted, TextDelta, ToolStarted, RunFinished])
async def test_a_listener_that_raises_ends_no_run(galley, server, kind):
    project, later, faults = galley(FILES), [], [OSError("The screen is gone")]

    def listener(event):
        if isinstance(event, kind) and faults:
            raise faults.pop()

    project.client.subscribe(listener)
    project.client.subscribe(later.append)
    server.author = lambda request: reply("Looking.", READ) if len(request["messages"]) == 1 else "Done."
    finished = await project.run()
    assert finished.outcome == "done" and not faults
    assert (later, project.session.runner.running) == (project.events, False)
    assert (await project.run(task="Continue.")).outcome == "done"


def aside(request):
    """The reply to a request that is not part of the main work."""
    if "Write that summary now" in str(request["messages"][-1]):
        return "So far: much work."
    if request["model"] != Settings().model:
        return READ if len(request["messages"]) == 1 else "It is one."
    if "Stop now." in str(request["messages"][-1]) or "Stop now." in str(request["messages"][0]):
        return "Stopped."
    return None


@pytest.mark.parametrize("then", ["continue", "rewind", "resume"])
async def test_a_cancel_at_any_event_leaves_a_session_that_goes_on(galley, server, then):
    work = [
        reply(thinking("Hm."), READ, call("delegate", task="What is one?"), EDIT),
        reply(READ, "More.", error_after=5),
        reply(thinking("So."), "talk " * 1500, stop="pause_turn"),
        reply(call("ask_user", question="Well?"), call("write_file", path="b.txt", content="word " * 2800)),
        reply(),
    ]
    for count in itertools.count({"continue": 0, "rewind": 1, "resume": 2}[then], 3):
        project, script = galley(FILES, context_window=8000), iter(work)
        server.author = lambda request, script=script: aside(request) or next(script, "Done.")
        session, seen = project.session, itertools.count()

        def react(event, session=session, seen=seen, count=count):
            if event.logged and next(seen) == count:
                session.runner.cancel()
            elif isinstance(event, Question):
                session.questions.answer(event.id, "Yes.")

        project.client.subscribe(react)
        finished = await project.run()
        opened = [each.id for each in project.events if isinstance(each, ToolStarted | Question)]
        closed = [each.id for each in project.events if isinstance(each, ToolFinished | QuestionAnswered)]
        assert sorted(opened) == sorted(closed)
        assert [each for each in project.events if each.logged][-1] is finished
        if finished.outcome == "done":
            assert project.of(Compacted)
            break
        assert finished.outcome == "cancelled"
        if then == "rewind":
            session.rewind(finished.run)
        elif then == "resume":
            await project.app.close()
            project = galley(context_window=8000)
            project.client.session(session.id)
        assert (await project.run(task="Stop now.")).summary == "Stopped."
        await project.app.close()
    assert count > 25
