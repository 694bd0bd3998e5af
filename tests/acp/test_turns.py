"""Sessions, turns and questions."""

import asyncio
import json
import os
import signal
import sys
import threading

import acp
import pytest
from acp import schema

from galley import events
from galley.acp.updates import Translator
from galley.app.session import Session
from galley.app.transcript import Transcript
from galley.scripted.replies import call, fault, pause, reply, thinking
from galley.store.sessions import SessionStore
from tests.support.driver import until
from tests.support.files import tree_state, write_tree
from tests.support.terminal import GALLEY

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def edit(old="one", new="ONE"):
    return call("edit_file", path="a.txt", edits=[{"old": old, "new": new}])


def told(server):
    return json.dumps(server.requests[-1]["messages"])


def replayed(log):
    transcript = Transcript("s", str)
    for event in log:
        transcript.add(event)
    return list(Translator(str).replay(transcript.snapshot()))


async def test_a_task_a_rejection_and_a_cancel_over_stdio(editor, server):
    spawned = acp.spawn_agent_process(
        editor,
        *GALLEY,
        "acp",
        "--allow",
        "shell",
        env=dict(os.environ),
        transport_kwargs={"shutdown_timeout": 60},
    )
    async with spawned as (agent, process):
        await editor.connect(agent)
        await editor.open()
        plan = call("update_plan", steps=[{"text": "Edit", "status": "active"}])
        server.add(
            reply(thinking("Hm."), "On it.", plan, edit(), call("run_shell", command="cat a.txt")), "Done."
        )
        before = tree_state(editor.root)

        def look():
            return "apply" if tree_state(editor.root) == before else None

        assert await editor.prompt("Do it", choose=[look]) == "end_turn"
        assert editor.text("a.txt") == "ONE\ntwo\nthree\n"
        (diff,) = [each for each in editor.asked[0].content if each.type == "diff"]
        assert (diff.path, diff.old_text[:3], diff.new_text[:3]) == (str(editor.root / "a.txt"), "one", "ONE")
        assert editor.said.startswith("On it.") and editor.of("agent_thought_chunk")[0].content.text == "Hm."
        assert editor.of("plan")[0].entries[0].status == "in_progress"
        assert [each.kind for each in editor.of("tool_call")] == ["edit", "execute", "edit"]
        assert editor.of("usage_update")[-1].cost.amount > 0

        server.add(edit("two", "TWO"), "Done.")
        assert await editor.prompt("More", choose=["discard"]) == "end_turn"
        await editor.prompt("/review")
        assert editor.text("a.txt") == "ONE\ntwo\nthree\n" and "The draft is empty" in editor.said

        server.add(edit("three", "THREE"), reply("Still going ", pause(threading.Event())))
        turn = asyncio.create_task(editor.prompt("Again"))
        await until(lambda: "Still going" in editor.said)
        await agent.cancel(editor.session)
        assert await turn == "cancelled"
        await editor.prompt("/review", choose=["apply"])
        assert editor.text("a.txt") == "ONE\ntwo\nTHREE\n"
        ended = {each.tool_call_id for each in editor.of("tool_call_update") if each.status}
        assert ended == {each.tool_call_id for each in editor.of("tool_call")}
    assert process.returncode == 0


@pytest.mark.parametrize(("choice", "ran"), [("allow", True), ("deny", False)])
async def test_an_approval(start, server, choice, ran):
    editor = await start(confinement="none")
    server.add(call("run_shell", command="echo '```'\necho hello"), "Done.")
    await editor.prompt("Do it", choose=[choice])
    assert "not confined" in editor.asked[0].title and "⏎ echo hello" in editor.asked[0].title
    assert editor.asked[0].content[0].content.text.startswith("````\n")
    assert server.results[0].is_error != ran


@pytest.mark.parametrize("choice", [None, "not on offer"])
async def test_an_approval_without_a_proper_answer_ends_the_run(start, server, choice):
    editor = await start(confinement="none")
    server.add(call("run_shell", command="touch made"), "Back again.")
    if choice is None:
        assert await editor.prompt("Do it", choose=[choice]) == "cancelled"
    else:
        with pytest.raises(acp.RequestError, match="could not ask you"):
            await editor.prompt("Do it", choose=[choice])
    assert await editor.prompt("Go on") == "end_turn"
    assert server.results[0].is_error


async def test_a_question_takes_an_option_or_the_next_message(start, server):
    editor = await start()
    with_options = call("ask_user", question="Which?", options=["tabs", "spaces"])
    server.add(with_options, with_options, call("ask_user", question="What name?"), "Done.")
    await editor.prompt("Do it", choose=["2", "own-words"])
    await editor.prompt("both")
    assert editor.said.strip().endswith("What name?")
    await editor.prompt("Ada")
    assert [result.text for result in server.results] == ["spaces", "both", "Ada"]


async def test_a_plan_is_amended_approved_and_carried_out(start, server):
    editor = await start()
    await editor.agent.set_session_mode(editor.session, "plan")
    server.add("The plan.", "A better plan.", edit(), "Done.")
    await editor.prompt("Do it", choose=["own-words"])
    await editor.prompt("shorter", choose=["approve", "apply"])
    assert "Amend the plan: shorter" in told(server) and editor.text("a.txt").startswith("ONE")
    assert editor.of("current_mode_update")[-1].current_mode_id == "edit"


async def test_a_command_on_the_host_first_offers_the_review(start, server):
    editor = await start()
    server.add(edit(), call("run_shell", command="cat a.txt", access="host"), "Done.")
    await editor.prompt("Do it", choose=["apply", "allow"])
    assert "ONE" in server.results[1].text


async def test_a_message_during_the_run_steers_it(start, server):
    editor, steered = await start(), threading.Event()
    server.add(reply("Going ", pause(steered), "on."), "Done.")
    first = asyncio.create_task(editor.prompt("Do it"))
    await until(lambda: "Going" in editor.said)
    second = asyncio.create_task(editor.prompt("Be brief"))
    await asyncio.sleep(0)
    await editor.agent.list_sessions()
    steered.set()
    assert [await first, await second] == ["end_turn", "end_turn"] and "Be brief" in told(server)


async def test_a_message_right_after_a_cancel_is_a_turn_of_its_own(start, server):
    editor = await start()
    server.add(reply("Going ", pause(threading.Event())), edit(), "Done.")
    first = asyncio.create_task(editor.prompt("Do it"))
    await until(lambda: "Going" in editor.said)
    editor.choices.append("apply")
    _, second = await asyncio.gather(
        editor.agent.cancel(editor.session),
        editor.agent.prompt(editor.session, [schema.TextContentBlock(text="This instead")]),
    )
    assert second.stop_reason == "end_turn" and editor.text("a.txt").startswith("ONE")
    await asyncio.gather(first, return_exceptions=True)


def test_a_loaded_session_lacks_rewound_runs_and_counts_every_cost():
    dollar = events.Usage(cost=1.0)
    log = [
        events.RunStarted(run="a", task="Taken back", mode="edit", model="m"),
        events.ReplyDropped(run="a", reason="", usage=dollar, seconds=0),
        events.Rewound(run="a", to="a"),
        events.RunStarted(run="b", task="Stands", mode="edit", model="m"),
        events.ReplyDropped(run="b", reason="", usage=dollar, seconds=0),
        events.Compacted(run="b", tokens_before=2, tokens_after=1, usage=dollar),
        events.RequestStarted(run="b", step=1, model="m"),
        events.ReplyFinished(
            run="b",
            content=[],
            stop_reason="end_turn",
            model="m",
            usage=dollar,
            total=dollar,
            seconds=0,
            first_token_seconds=0,
        ),
    ]
    updates = replayed(log)
    assert [each.content.text for each in updates if isinstance(each, schema.UserMessageChunk)] == ["Stands"]
    assert updates[-1].cost.amount == 4


async def test_images_links_and_embedded_resources(start, server):
    editor = await start()
    write_tree(editor.root, {"é b.txt": "saved\n", ".env": "TOKEN=fake-secret\n"})
    editor.unsaved["é b.txt"] = "typed words\n"
    server.add("Seen.")
    await editor.prompt(
        "Compare",
        schema.ResourceContentBlock(name="b", uri=(editor.root / "é b.txt").as_uri()),
        schema.ResourceContentBlock(name="env", uri=(editor.root / ".env").as_uri()),
        schema.EmbeddedResourceContentBlock(
            resource=schema.TextResourceContents(uri="x://1", text="embedded")
        ),
        schema.ImageContentBlock(data=PNG, mime_type="image/jpeg"),
    )
    assert all(
        part in told(server) for part in ("typed words", "embedded", "image/png", "Compare \\u00e9 b.txt")
    )
    assert "fake-secret" not in told(server)


async def test_listing_loading_and_deleting(start, server):
    editor = await start()
    server.add(reply("On it.", edit()), "Done.")
    assert await editor.prompt("Do it", choose=[None]) == "cancelled"
    session, folder = editor.session, str(editor.root)
    await editor.agent.close_session(session)
    await start()
    (listed,) = (await editor.agent.list_sessions(folder)).sessions
    assert (listed.session_id, listed.title) == (session, "Do it")
    editor.updates.clear()
    await editor.agent.load_session(folder, session, [])
    story = [each.session_update for each in editor.updates if "usage" not in each.session_update]
    story = [kind for kind in story if "commands" not in kind]
    assert story[:4] == ["user_message_chunk", "agent_message_chunk", "tool_call", "tool_call_update"]
    editor.session = session
    await editor.prompt("/review", choose=["apply"])
    assert editor.text("a.txt").startswith("ONE")
    await until(lambda: editor.of("available_commands_update"))
    await editor.agent.delete_session(session)
    assert not (await editor.agent.list_sessions(folder)).sessions


async def test_the_clients_mcp_server_is_called_after_approval(start, server, tmp_path):
    source = (
        "import json, os, sys\n"
        "tool = {'name': 'greet', 'description': 'Greets.', 'inputSchema': {'type': 'object'}}\n"
        "for request in map(json.loads, sys.stdin):\n"
        "    result = {\n"
        "        'initialize': {'protocolVersion': '2025-06-18', 'capabilities': {'tools': {}},\n"
        "                       'serverInfo': {'name': 'x', 'version': '1'}},\n"
        "        'tools/list': {'tools': [tool]},\n"
        "        'tools/call': {'content': [{'type': 'text', 'text': os.environ['GREETING']}]},\n"
        "    }.get(request['method'])\n"
        "    answer = {'result': result} if result else {'error': {'code': -32601, 'message': 'unknown'}}\n"
        "    if 'id' in request:\n"
        "        print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], **answer}), flush=True)\n"
    )
    editor, variables = await start(), [schema.EnvVariable(name="GREETING", value="good day")]
    greeter = schema.McpServerStdio(
        name="greeter", command=sys.executable, args=["-c", source], env=variables
    )
    await editor.open(mcp_servers=[greeter])
    server.add(call("mcp", action="call", server="greeter", tool="greet", arguments={}), "Done.")
    await editor.prompt("Do it", choose=["allow", "allow"])
    assert "good day" in server.results[0].text


@pytest.mark.parametrize(
    ("flags", "more", "stop_reason"),
    [
        ({"max_steps": 1}, [], "max_turn_requests"),
        ({"max_tokens": 1}, [], "max_tokens"),
        ({}, [reply("Long", stop="max_tokens")] * 4, "max_tokens"),
        ({"max_steps": 2}, [reply("Long", stop="max_tokens")], "max_turn_requests"),
        ({}, [reply("No", stop="refusal")], "end_turn"),
    ],
)
async def test_a_run_that_stops_short_still_offers_the_draft(start, server, flags, more, stop_reason):
    editor = await start(**flags)
    server.add(edit(), *more)
    assert await editor.prompt("Do it", choose=["apply"]) == stop_reason
    assert editor.text("a.txt").startswith("ONE")


async def test_a_refused_turn_is_left_out_of_the_next_request(start, server):
    editor, refusal = await start(), reply("No", stop="refusal")
    server.add(refusal, edit(), "Done.", refusal, "Fine.")
    assert await editor.prompt("Unwelcome") == "refusal"
    await editor.prompt("Welcome", choose=["later"])
    assert await editor.prompt("Unwelcome") == "refusal"
    assert await editor.prompt("Go on", choose=["apply"]) == "end_turn"
    assert "Welcome" in told(server) and "Unwelcome" not in told(server)


async def test_a_refusal_does_not_bring_back_what_was_discarded_during_its_run(start, server):
    editor = await start()
    server.add(edit(), "Done.", call("run_shell", command="true", access="host"), reply("No", stop="refusal"))
    await editor.prompt("Do it", choose=["later"])
    assert await editor.prompt("Go on", choose=["discard", "allow"]) == "end_turn"
    await editor.prompt("/review")
    assert "The draft is empty." in editor.said


def test_calls_with_the_same_id_stay_apart():
    def started(helper=""):
        return events.ToolStarted(id="0", name="search", input={}, title="", helper=helper)

    def finished(helper=""):
        return events.ToolFinished(id="0", name="search", output="", is_error=False, seconds=0, helper=helper)

    log = [started(), finished(), started(), started("0"), finished("0"), finished()]
    ids = [update.tool_call_id for update in replayed(log)]
    assert [ids.index(each) for each in ids] == [0, 0, 2, 2, 4, 4]


async def test_a_cancel_reaches_a_message_that_waits_for_the_turn_before_it(start, server, monkeypatch):
    editor, released, stop = await start(), asyncio.Event(), Session.stop

    async def stop_slowly(session, **options):
        await released.wait()
        await stop(session, **options)

    monkeypatch.setattr(Session, "stop", stop_slowly)
    server.add(reply("Going ", pause(threading.Event())))
    turns = [asyncio.create_task(editor.prompt("Do it"))]
    await until(lambda: "Going" in editor.said)
    await editor.agent.cancel(editor.session)
    turns.append(asyncio.create_task(editor.prompt("This instead")))
    await editor.agent.list_sessions()
    await editor.agent.cancel(editor.session)
    await editor.agent.list_sessions()
    released.set()
    assert await asyncio.gather(*turns) == ["cancelled"] * 2 and len(server.requests) == 1
    assert "Not delivered yet: “This instead”" in editor.said


@pytest.mark.parametrize("cancels", [True, False], ids=["a cancel", "the next message"])
async def test_a_message_whose_turn_ends_before_its_run_goes_with_the_next(start, server, cancels):
    editor, read = await start(), asyncio.Event()
    server.add(edit(), "Edited.", "Done.")
    await editor.prompt("Do it", choose=["later"])
    editor.slow_reads.append(read)
    first = asyncio.create_task(editor.prompt("Use tabs."))
    await until(lambda: not editor.slow_reads)
    if cancels:
        await editor.agent.cancel(editor.session)
        await first
    editor.choices.append("later")
    await editor.agent.prompt(editor.session, [schema.TextContentBlock(text="Go on.")])
    read.set()
    await asyncio.gather(first, return_exceptions=True)
    assert [block["text"] for block in server.requests[-1]["messages"][-1]["content"]].count("Use tabs.") == 1


async def test_a_resumed_session_goes_on_counting_its_cost(start, server):
    editor = await start()
    server.add("One.", "Two.")
    await editor.prompt("First")
    await editor.agent.resume_session(editor.session, str(editor.root))
    await editor.prompt("Second")
    (listed,) = SessionStore(str(editor.root.resolve())).summaries()
    assert editor.of("usage_update")[-1].cost.amount == pytest.approx(listed.cost)
    await until(lambda: editor.of("available_commands_update"))
    commands = editor.of("available_commands_update")[-1].available_commands
    assert {command.name: bool(command.input) for command in commands}.items() >= {
        ("discard", True),
        ("revert", False),
    }


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
async def test_a_hangup_ends_the_agent_in_good_order(editor):
    async with acp.spawn_agent_process(
        editor, *GALLEY, "acp", env=dict(os.environ), transport_kwargs={"shutdown_timeout": 60}
    ) as (agent, process):
        await editor.connect(agent)
        process.send_signal(signal.SIGHUP)
        assert await process.wait() == 0


async def test_faults_are_sentences(start, server):
    editor = await start()
    server.add(fault(401))
    link = schema.ResourceContentBlock(name="a", uri=(editor.root / "a.txt").as_uri())
    attempts = {
        "ANTHROPIC_API_KEY": lambda: editor.prompt("Do it"),
        "neither text, a PDF, nor a PNG": lambda: editor.prompt(
            "x", schema.ImageContentBlock(data="eA==", mime_type="a")
        ),
        "nothing to revert": lambda: editor.prompt("/revert"),
        "one of: ask, edit": lambda: editor.agent.set_session_mode(editor.session, "fast"),
        "absolute path": lambda: editor.agent.new_session("relative", mcp_servers=[]),
        "no `cursor`": lambda: editor.agent.list_sessions(cursor="2"),
        "at most 20": lambda: editor.prompt("x", *[link] * 21),
        "no session": lambda: editor.agent.load_session(str(editor.root), "missing", []),
    }
    codes = []
    for sentence, attempt in attempts.items():
        with pytest.raises(acp.RequestError, match=sentence) as raised:
            await attempt()
        codes.append(raised.value.code)
    assert codes == [-32000, -32602, -32603, -32602, -32602, -32602, -32602, -32002]
