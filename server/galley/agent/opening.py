"""What the model must know before its task. A later run adds only what has changed."""

import asyncio
import os
import sys
from collections.abc import Iterable

from galley.agent.agent import Agent
from galley.agent.history import text_block
from galley.agent.prompt import SYSTEM, mode_instruction
from galley.agent.rules import Rules
from galley.agent.skills import discover
from galley.events import HistoryStarted, Notice
from galley.intel.catalog import PROJECT_FOLDERS
from galley.outside import mcp_servers
from galley.settings import Mode
from galley.tools.context import Context


async def open_run(agent: Agent, rules: Rules, previous_mode: Mode) -> None:
    context, is_first = agent.context, not agent.history.now.system
    context.intel.warm_up()
    skills, memories = await asyncio.to_thread(
        lambda: (discover(context.files.workspace), context.memory.briefing() if is_first else "")
    )
    context.documents.update(skills.documents)
    rules.warnings += skills.warnings
    # The request has to wait for the SDK anyway, and the map may be ready by then.
    await agent.model.ready()
    if is_first:
        context.emit(HistoryStarted(system=SYSTEM, tools=[tool.definition for tool in agent.tools.values()]))
    # The tools are those that the session started with, whatever has been configured since.
    has_mcp = any(tool["name"] == "mcp" for tool in agent.history.now.tools)
    servers = mcp_servers.briefing(context.settings.mcp_servers) if has_mcp else ""
    tell_rules(agent, rules, [_surroundings(context), *rules.at_start(), skills.listing, servers, memories])
    if is_first and (repository_map := context.intel.repository_map()):
        agent.tell(repository_map, "context")
    if context.mode != "edit" or previous_mode != "edit":
        agent.tell(mode_instruction(context.mode), "context")
    context.sandbox.warm_up()


def tell_rules(agent: Agent, rules: Rules, texts: Iterable[str]) -> None:
    """Tell the model those that it does not have yet, and the user what had to be left out."""
    for text in texts:
        if text and text_block(text) not in agent.history.now.rules:
            agent.tell(text, "rules")
    while rules.warnings:
        agent.context.emit(Notice(text=rules.warnings.pop(0), level="warning"))


def _surroundings(context: Context) -> str:
    first, *others = context.policy.roots
    lines = [f"Workspace: {first} ({sys.platform})"]
    if others:
        lines.append(f"Its other folders, which take absolute paths: {', '.join(others)}")
    if environment := _python_environment(first):
        lines.append(f"The project's Python and its tools are in {environment}/, which is not on the PATH.")
    if commands := ", ".join(f"`{check.command}`" for check in context.settings.checks):
        lines.append(f"These checks run on the draft when you finish, and you hear of failures: {commands}")
    return "\n".join(lines)


def _python_environment(root: str) -> str | None:
    """Git ignores it, so neither the map nor a search shows it, and an editor seldom activates it."""
    on_path = {os.path.realpath(folder) for folder in os.get_exec_path()}
    for name in PROJECT_FOLDERS:
        folder = os.path.join(root, name)
        if os.path.isdir(folder) and os.path.isfile(os.path.join(os.path.dirname(folder), "pyvenv.cfg")):
            return None if os.path.realpath(folder) in on_path else name
    return None
