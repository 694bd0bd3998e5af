"""The tools that a run gets, and which of them every request describes in full."""

import json
from typing import Any

from galley.events import Block
from galley.intel.catalog import has_any_server
from galley.model.types import Call
from galley.settings import Settings
from galley.tools.arguments import reshaped
from galley.tools.code_info import code_info
from galley.tools.context import Context
from galley.tools.delegate import delegate
from galley.tools.edit_file import edit_file, write_file
from galley.tools.finish import finish
from galley.tools.http_get import http_get
from galley.tools.mcp import mcp
from galley.tools.memory import recall, remember
from galley.tools.move_and_delete import delete_file, move_file
from galley.tools.move_definition import move_definition
from galley.tools.read_file import read_file
from galley.tools.registry import Output, Tool, tool, unknown_tool
from galley.tools.rename_symbol import rename_symbol
from galley.tools.run_shell import run_shell
from galley.tools.search import search
from galley.tools.user import ask_user, update_plan

COMMON = (read_file, search, edit_file, write_file, run_shell, finish)
RARE = (
    *(move_file, delete_file, move_definition, rename_symbol, code_info),
    *(http_get, ask_user, update_plan, remember, recall, delegate),
)
"""These are listed by signature in the `more` tool. They can also be called by their own names."""


def tools_for(settings: Settings) -> dict[str, Tool]:
    return {each.name: each for each in (*COMMON, *RARE, *([mcp] if settings.mcp_servers else []), more)}


def definitions_for(context: Context, *, has_memories: bool) -> list[Block]:
    """The tool definitions of a new session. A tool that cannot work here is left out."""
    settings, user = context.settings, context.user
    may_fetch = user.can_ask() or "network" in user.allowed or settings.allow_hosts or user.grants("http")
    unusable = {
        ask_user: not user.can_ask(),
        http_get: not may_fetch,
        recall: not has_memories,
        rename_symbol: not has_any_server(context.policy.roots[0], settings.language_servers),
        mcp: not settings.mcp_servers,
    }
    listed = "; ".join(each.signature for each in (*RARE, mcp) if not unusable.get(each))
    gateway = more.definition | {"description": f"{more.definition['description']} {listed}"}
    return [*(each.definition for each in COMMON), gateway]


@tool("Look up the tool {tool}", concurrent=True)
async def more(context: Context, tool: str, input: dict[str, Any] | None = None) -> Output:
    """Call one of these; without `input`, its help:"""
    tools = tools_for(context.settings)
    return Output(json.dumps(tools[tool].definition)) if tool in tools else unknown_tool(tool, list(tools))


def unwrapped(call: Call) -> Call:
    """The call that a call to `more` stands for, so that fronts, logs and limits see the real tool."""
    given = reshaped(call.input, more.definition["input_schema"]) if call.name == more.name else {}
    name = given.pop("tool", None)
    # Its arguments may stand beside `tool`, and not under `input`.
    arguments = given.get("input", given or None)
    return Call(call.id, name, arguments) if isinstance(name, str) and isinstance(arguments, dict) else call
