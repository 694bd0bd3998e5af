import base64
import threading

import pytest

from galley.scripted.replies import call, pause, reply
from tests.lsp.scripts import edit, propose
from tests.support.editor import ReplyError
from tests.support.files import write_tree
from tests.support.pictures import PIXEL

LINES = "".join(f"line{number} = {number}\n" for number in range(20))
BAD_ARGUMENTS = [
    ("galley.nothing", [{}], "no command"),
    ("galley.run", [], "missing required field `task`"),
    ("galley.run", [None], "missing required field `task`"),
    ("galley.run", ["  "], "task is empty"),
    ("galley.run", ["two", "words"], "one argument"),
    ("galley.run", [{"task": 1}], "Expected `str`"),
    ("galley.run", [{"task": "t", "mode": "fast"}], "mode"),
    ("galley.run", [{"task": "t", "session": "../x"}], "no session"),
    ("galley.run", [{"task": "t", "session": "s", "new": True}], "not both"),
    (
        "galley.run",
        [{"task": "t", "range": {"start": {"line": -1, "character": 0}}}],
        "range.start",
    ),
    ("galley.run", [{"task": "t", "files": ["untitled:1"]}], "not a file"),
    ("galley.run", [{"task": "t", "images": [{"data": "AAAA"}]}], "not a PNG"),
    ("galley.run", [{"task": "t", "instruction": True}], "comment has changed"),
    ("galley.apply", [{"hunk": "a"}], "unknown field `hunk`"),
    ("galley.apply", [{"hunks": "a"}], "hunks"),
    ("galley.apply", [{}], "no session yet"),
    ("galley.resolve", [{"hunk": "a", "take": "both"}], "take"),
    ("galley.open", ["review"], "do not ask for events"),
]


def told(server, request=0):
    return "\n".join(block.get("text", "") for block in server.requests[request]["messages"][-1]["content"])


async def test_bad_arguments_get_one_sentence_and_start_nothing(connect, server):
    editor = await connect()
    for command, arguments, words in BAD_ARGUMENTS:
        with pytest.raises(ReplyError, match=words) as raised:
            await editor.request("workspace/executeCommand", {"command": command, "arguments": arguments})
        assert raised.value.code == -32602 and "\n" not in str(raised.value)
    assert (await editor.command("galley.proposal"))["files"] == []
    assert await editor.command("galley.history") == {"session": None, "running": False, "events": []}
    assert await editor.command("galley.sessions") == []
    assert not server.requests


async def test_a_task_carries_the_selection_diagnostics_and_attachments(connect, server):
    editor = await connect({"a.py": "x = '🙂 chosen'\n", "b.md": "attached words\n", ".env": "KEY=hidden\n"})
    span = editor.span("a.py", "chosen")
    server.add("Seen.", "Seen.")
    await editor.run(
        uri=editor.uri("a.py"),
        range=span,
        diagnostics=[{"range": span, "message": "too long", "severity": 2, "source": "lint", "code": 7}],
        files=[editor.uri("b.md")],
        images=[{"mediaType": "image/png", "data": base64.b64encode(PIXEL).decode()}],
    )
    for words in ('lines="1-1">\nchosen\n', "a.py:1: warning: too long (lint)", "attached words"):
        assert words in told(server)
    assert "image" in [block["type"] for block in server.requests[0]["messages"][0]["content"]]

    span = editor.span(".env", "KEY=hidden")
    await editor.run(
        uri=editor.uri(".env"), range=span, diagnostics=[{"range": span, "message": "KEY=hidden"}]
    )
    assert "hidden" not in told(server, 1)
    assert await editor.command("galley.paths") == ["a.py", "b.md"]


async def test_only_a_revision_that_was_shown_can_be_applied(connect, server):
    editor = await connect({"a.py": LINES})
    server.add(reply(edit("a.py", "line1 = 1", "one"), edit("a.py", "line15 = 15", "fifteen")), "Done.")
    await editor.run()
    proposal = await editor.command("galley.proposal", shown=False)
    with pytest.raises(ReplyError, match="not been shown"):
        await editor.command("galley.apply", revision=proposal["revision"])

    first, second = [hunk["id"] for hunk in (await editor.command("galley.proposal"))["files"][0]["hunks"]]
    versions = await editor.command("galley.file", path="a.py")
    assert versions["before"] == LINES and "fifteen" in versions["after"]
    assert (await editor.command("galley.apply", hunks=[first]))["applied"] == [first]
    await editor.command("galley.discard", hunks=[second], reason="Too clever.")
    assert editor.text("a.py") == LINES.replace("line1 = 1", "one")

    server.add(edit("a.py", "one", "uno"), "Done.")
    await editor.run()
    assert "Too clever." in told(server, 2)
    with pytest.raises(ReplyError, match="has changed since"):
        await editor.command("galley.apply")


async def test_a_conflict_is_announced_and_resolved(connect, server):
    editor = await connect({"a.py": "a = 1\n"})
    await propose(editor, server, edit("a.py", "1", "2"))
    editor.events.clear()
    editor.type("a.py", "3", over="1")
    await editor.event("proposal_changed")
    (hunk,) = (await editor.command("galley.proposal"))["files"][0]["hunks"]
    with pytest.raises(ReplyError, match="Resolve the 1 conflict"):
        await editor.command("galley.apply")
    await editor.command("galley.resolve", hunk=hunk["id"], take="draft")
    await editor.command("galley.proposal")
    await editor.command("galley.apply")
    assert editor.text("a.py") == "a = 2\n"


async def test_a_run_is_steered_answered_and_cancelled(connect, server):
    editor = await connect()
    server.add(
        call("ask_user", question="Which?", options=["this", "that"]), reply(pause(threading.Event()), ".")
    )
    started = await editor.command("galley.run", "Begin.")
    question = await editor.event("question")
    assert (question["session"], question["options"]) == (started["session"], ["this", "that"])
    assert await editor.command("galley.run", "Hurry.") == started
    await editor.command("galley.answer", question=question["id"], answer="that")
    await editor.until(lambda: len(server.requests) == 2)
    assert "that" in server.results[0].text and "Hurry." in told(server, 1)
    await editor.command("galley.cancel")
    assert (await editor.event("run_finished"))["outcome"] == "cancelled"
    assert not (editor.progress or editor.shown or editor.messages)


async def test_sessions_outlive_the_server_but_a_new_connection_starts_its_own(connect, server):
    editor = await connect({"a.py": "a = 1\n"})
    first = (await propose(editor, server, edit("a.py", "1", "2")))["session"]
    await editor.stop()

    editor = await connect()
    server.add("Hello.")
    second = (await editor.run())["session"]
    assert {each["session"] for each in await editor.command("galley.sessions")} == {first, second}
    history = await editor.command("galley.history", session=first)
    assert len((await editor.command("galley.proposal"))["files"]) == 1
    await editor.command("galley.rewind", run=history["events"][0]["run"])
    assert (await editor.command("galley.proposal"))["files"] == []
    await editor.command("galley.deleteSession", session=first)
    assert [each["session"] for each in await editor.command("galley.sessions")] == [second]


async def test_settings_are_read_at_each_run_and_a_bad_one_fails_only_that_command(connect, server, root):
    editor = await connect({"galley.toml": "max_stepz = 1\n"}, arguments=["--set", "max_cost=1"])
    await editor.message("Did you mean `max_steps`")
    with pytest.raises(ReplyError, match="no setting `max_stepz`"):
        await editor.run()

    write_tree(root, {"galley.toml": 'allow_commands = ["rm"]\n'})
    editor.notify("workspace/didChangeConfiguration", {"settings": {"galley": {"model": "claude-haiku-5-5"}}})
    editor.notify("workspace/didChangeConfiguration", {"settings": None})
    server.add("One.", "Two.")
    await editor.run(), await editor.run()
    assert [request["model"] for request in server.requests] == ["claude-haiku-5-5"] * 2
    assert sum("Ignored allow_commands" in message for message in editor.messages) == 1


async def test_folders_come_and_go(connect, server, root):
    second, third = (
        write_tree(root.with_name(name), {"x.py": f"{name} = 1\n"}) for name in ("second", "third")
    )
    editor = await connect(folders=[root, second])
    folders = {
        "added": [{"uri": third.as_uri(), "name": "3"}],
        "removed": [{"uri": second.as_uri(), "name": "2"}],
    }
    reads = reply(*(call("read_file", path=str(folder / "x.py")) for folder in (second, third)))
    server.add(reads, "Read.", reads, "Read.")
    await editor.run()
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": folders})
    await editor.run()
    assert [result.is_error for result in server.results] == [False, True, True, False]


async def test_with_no_folder_the_active_file_names_the_workspace(connect, server):
    editor = await connect({".git/HEAD": "", "top.py": "top = 1\n", "src/a.py": "a = 1\n"}, folders=[])
    editor.type("src/a.py", "# unsaved\n")
    with pytest.raises(ReplyError, match="No folder is open"):
        await editor.run()
    assert await editor.command("galley.sessions") == []
    server.add(call("read_file", path="top.py"), "Read.")
    await editor.run(uri=editor.uri("src/a.py"))
    assert "# unsaved" in told(server) and "top = 1" in server.results[0].text


async def test_a_client_that_asks_for_items_can_join_in_mid_reply(connect, server):
    editor, joined = await connect({"a.py": LINES}, options={"items": True}), threading.Event()
    assert (await editor.command("galley.transcript"))["items"] == []
    server.add(reply("So far.", pause(joined), edit("a.py", "line1 = 1", "one = 1")), "Renamed.")
    session = (await editor.command("galley.run", "Rename."))["session"]
    await editor.until(
        lambda: "far." in "".join(x["text"] for each in editor.updates for x in each["appended"])
    )
    snapshot = await editor.command("galley.transcript")
    assert [item["text"] for item in snapshot["items"]] == ["Rename.", "So far."]
    joined.set()
    await editor.finished()

    items = {item["id"]: item for item in snapshot["items"]}
    for update in editor.updates:
        items |= {item["id"]: item for item in update["items"] if update["seq"] > snapshot["seq"]}
    assert list(items.values()) == (await editor.command("galley.transcript"))["items"]
    assert [item["type"] for item in items.values()] == ["message", "reply", "step", "reply", "ending"]
    assert set(editor.changed_proposals) == {session} and not editor.events
