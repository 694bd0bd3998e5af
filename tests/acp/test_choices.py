"""Signing in, choosing the model and mode, and the commands that the terminal has too."""

import asyncio
import io
import sys

import acp
import pytest
from acp import schema

from galley.cli.main import main
from galley.scripted.server import KEY


async def test_a_missing_key_asks_for_a_sign_in_and_then_the_session_goes_on(start, server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    editor = await start()
    offers = schema.ClientCapabilities(auth=schema.AuthCapabilities(terminal=True))
    (method,) = (await editor.agent.initialize(acp.PROTOCOL_VERSION, offers)).auth_methods
    assert (method.type, [each.id for each in editor.welcome.auth_methods]) == ("terminal", [method.id])
    with pytest.raises(acp.RequestError, match="galley login") as refusal:
        await editor.prompt("Hello")
    assert refusal.value.code == -32000
    for key, status in (("sk-wrong", 1), (KEY, 0)):
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{key}\n"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "")
        assert await asyncio.to_thread(main, ["acp", *method.args]) == status
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    server.take_rejections()
    await editor.agent.authenticate(method.id)
    server.add("Hi.")
    assert await editor.prompt("Hello") == "end_turn"


async def test_a_choice_outlasts_a_restart_before_the_first_task(start, server):
    editor = await start()
    session = editor.session
    await editor.agent.set_config_option("model", session, "claude-haiku-5-5")
    await editor.agent.set_session_mode(session_id=session, mode_id="ask")
    await editor.agent.close_session(session)
    await start()
    assert [each.title for each in (await editor.agent.list_sessions()).sessions] == ["(no task yet)"]
    await editor.agent.load_session(cwd=str(editor.root), session_id=session, mcp_servers=[])
    editor.session = session
    server.add("Hi.")
    await editor.prompt("Hello")
    assert server.requests[0]["model"] == "claude-haiku-5-5" and "Ask mode" in str(server.requests[0])


async def test_the_model_effort_and_mode_are_chosen_by_option_or_command(start, server):
    editor = await start()
    chosen = await editor.agent.set_config_option("model", editor.session, "claude-opus-5-6")
    assert [option.current_value for option in chosen.config_options] == [
        "edit",
        "claude-opus-5-6",
        "default",
    ]
    with pytest.raises(acp.RequestError, match="Use one of"):
        await editor.agent.set_config_option("effort", editor.session, "huge")
    for line in ("/effort low", "/mode ask", "/cots", "/new", "/help"):
        assert await editor.prompt(line) == "end_turn"
    assert all(part in editor.said for part in ("Did you mean /cost", "for the terminal", "/compact"))
    assert editor.of("current_mode_update")[-1].current_mode_id == "ask" and not server.requests
    server.add("Hi.", "A summary.")
    await editor.prompt("/usr/bin/env fails")
    await editor.prompt("/compact")
    assert (server.requests[0]["model"], server.requests[0]["output_config"]) == (
        "claude-opus-5-6",
        {"effort": "low"},
    )
    assert "Summarised" in editor.said and editor.of("usage_update")[-1].size > 0
