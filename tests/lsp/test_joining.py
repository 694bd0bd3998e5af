"""`galley run --editor` as one more client of an editor's server."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import threading

import pytest

from galley.app.address import address_folder
from galley.scripted.replies import call, pause, reply
from galley.scripted.server import ScriptedServer
from tests.support.terminal import GALLEY

pytestmark = pytest.mark.skipif(
    sys.platform == "win32", reason="A terminal cannot join an editor on Windows."
)

EDIT = call("edit_file", path="a.txt", edits=[{"old": "one", "new": "ONE"}])


async def start(root, *words, **variables):
    environment = {name: value for name, value in (os.environ | variables).items() if value}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return await asyncio.create_subprocess_exec(
        *GALLEY, "run", "--editor", *words, cwd=root, env=environment, **pipes
    )


async def finish(process):
    printed = (await process.communicate())[0].decode()
    assert "Traceback" not in printed, printed
    return process.returncode, printed


async def run(root, *words, **variables):
    return await finish(await start(root, *words, **variables))


async def opened(connect, *arguments, **options):
    editor = await connect({"a.txt": "one\ntwo\n"}, *arguments, **options)
    editor.open("a.txt")
    await editor.command("galley.sessions")
    return editor


async def test_a_task_sees_the_buffer_and_the_selection_and_is_applied_as_an_edit(connect, server, root):
    editor = await opened(connect)
    editor.type("a.txt", "typed\n", after="two\n")
    editor.notify("galley/focus", {"uri": editor.uri("a.txt"), "range": editor.span("a.txt", "typed")})
    server.add(EDIT, "Done.")
    status, printed = await run(root, "--yes", "--check", "grep -q typed a.txt", "Do it")
    assert status == 0 and "Applied 1 hunk" in printed, printed
    assert '<selection lines="3-3">' in json.dumps(server.requests[0]["messages"]).replace("\\", "")
    assert (editor.text("a.txt"), (root / "a.txt").read_text()) == ("ONE\ntwo\ntyped\n", "one\ntwo\n")
    await editor.command("galley.revert")
    assert editor.text("a.txt") == "one\ntwo\ntyped\n"


async def test_a_run_has_the_environment_key_and_flags_of_its_client(connect, server, root, monkeypatch):
    monkeypatch.setenv("WHOSE", "the editor")
    editor = await opened(connect)
    show = call("run_shell", command="echo from $WHOSE; cat token.txt")
    (root / "token.txt").write_text("hunter2-hunter2-4711")
    with ScriptedServer([show, "Done."]) as own:
        variables = own.environment() | {"WHOSE": "the terminal", "MY_TOKEN": "hunter2-hunter2-4711"}
        status, printed = await run(root, "--json", "--max-steps", "1", "Do it", **variables)
    assert status == 3 and not server.requests and "from the terminal" in printed and "hunter2" not in printed
    assert [json.loads(line)["type"] for line in printed.splitlines()[:1]] == ["run_started"]
    server.add(show, "Done.")
    await editor.command("galley.run", task="Again.", new=True)
    await editor.until(lambda: len(server.requests) == 2)
    assert "from the editor" in server.results[-1].text
    status, printed = await run(root, "Do it", ANTHROPIC_API_KEY="")
    assert status == 1 and "no API key" in printed
    status, printed = await run(root, "--set", 'secret_paths=["a.txt"]', "Do it")
    assert status == 1 and "other `secret_paths`" in printed


async def test_the_editor_answers_and_reviews_a_run_whose_terminal_has_died(connect, server, root):
    editor = await opened(connect)
    server.add(call("ask_user", question="Well?"), EDIT, "Done.")
    terminal = await start(root, "Do it")
    question = await editor.event("question")
    terminal.kill()
    await finish(terminal)
    await editor.command("galley.answer", question=question["id"], answer="Yes.")
    assert (await editor.event("run_finished"))["outcome"] == "done"
    await editor.command("galley.proposal")
    await editor.command("galley.apply")
    assert editor.text("a.txt") == "ONE\ntwo\n"


async def test_an_editor_that_is_killed_leaves_the_draft_and_no_stale_address(connect, server, root):
    editor, never = await opened(connect), threading.Event()
    server.add(EDIT, reply("So far", pause(never)))
    terminal = await start(root, "Do it")
    await editor.until(lambda: len(server.requests) == 2)
    await editor.process.close()
    never.set()
    status, printed = await finish(terminal)
    assert status == 1 and "has stopped" in printed
    status, printed = await run(root, "--continue")
    assert status == 1 and "No editor" in printed and not [*address_folder().iterdir()]
    await opened(connect)
    assert "+ONE" in (await run(root, "--continue"))[1]


async def test_of_two_editors_it_joins_the_one_typed_in_last_and_no_other_version(connect, server, root):
    first, second = await opened(connect), await opened(connect)
    server.author = lambda _: "Done."
    for editor in (first, second):
        editor.type("a.txt", "x")
        await editor.command("galley.sessions")
        assert (await run(root, "Do it"))[0] == 0
        await editor.event("run_finished")
    for path in address_folder().glob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"version": "0.0.1"}))
    status, printed = await run(root, "Do it")
    assert status == 1 and "0.0.1" in printed and len(server.requests) == 2


@pytest.mark.parametrize("setting", ["sandbox=auto", "sandbox=copy", "confinement=none"])
async def test_a_command_cannot_join(connect, server, root, setting):
    editor = await opened(connect, arguments=["--set", setting, "--allow", "shell", "--allow", "network"])
    # The project is not named in full, since its copy would then take its place.
    state, words = (
        shlex.quote(str(address_folder().parents[1])),
        [*GALLEY, "run", "--editor", "--yes", "--continue"],
    )
    (root / "join.sh").write_text(
        f"cd {shlex.quote(str(root.parent))}/my* && XDG_STATE_HOME={state} {shlex.join(words)}"
    )
    server.add(
        EDIT,
        call("run_shell", command=f"cat {state}/galley/editors/*.json; sh join.sh", access="network"),
        "Done.",
    )
    await editor.run()
    printed = server.results[-1].text
    assert "cannot join" in printed if setting == "confinement=none" else '"socket"' not in printed
    assert "Exit status 0" not in printed
    assert not editor.edits


async def test_the_socket_needs_its_token_and_refuses_the_commands_of_other_galleys(connect, server, root):
    await opened(connect)
    assert "refused" in (await run(root, "Do it", GALLEY_COMMAND="of another Galley"))[1]
    (path,) = address_folder().glob("*.json")
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"token": "é"}))
    status, printed = await run(root, "Do it")
    assert status == 1 and "refused" in printed and not server.requests
