"""The `mcp` tool. One fixed tool stands for all the servers' tools, so they never change the cached prefix."""

import asyncio
import base64
import difflib
import json
import shlex
from typing import Any, Literal

from galley.changes import File
from galley.errors import GalleyError
from galley.images import image_block
from galley.mcp.types import Answer, Catalogue, RemoteTool
from galley.settings import McpServer
from galley.text.display import visible, well_formed
from galley.tools.context import Context
from galley.tools.registry import Output, tool

MAX_IMAGES = 5
MAX_INSTRUCTIONS_CHARACTERS = 2000
SUMMARY_CHARACTERS = 120

_UNCONFINED = "It is not confined: it works on your real files, not the draft, and can reach the network."


@tool("MCP {action} {server} {tool}", seconds=None)
async def mcp(
    context: Context,
    action: Literal["list", "describe", "call"],
    server: str,
    tool: str = "",
    arguments: dict[str, Any] | None = None,
) -> Output:
    """Use an MCP server: list its tools (`tool` filters by a word), describe one for its arguments, or call it.
    A server does not see your draft, and the user approves each call."""
    configured = context.settings.mcp_servers
    if server not in configured:
        raise GalleyError(f"There is no MCP server {server}. There are: {', '.join(configured) or 'none'}.")
    await context.reply_confirmed()
    await _approve_start(context, server, configured[server])
    catalogue = await context.mcp.catalogue(server, configured[server])
    if action == "list":
        answer = Answer(False, [_listing(catalogue, tool)])
    elif action == "describe":
        found = _find(catalogue, tool)
        answer = Answer(
            False, [found.description, f"Arguments: {json.dumps(found.schema, ensure_ascii=False)}"]
        )
    else:
        await _approve_call(context, server, _find(catalogue, tool), arguments or {})
        answer = await context.mcp.call(server, configured[server], tool, arguments or {})
    return await _output(context, answer)


def _listing(catalogue: Catalogue, word: str) -> str:
    lines = [
        f"{each.name}: {' '.join(each.description.split())[:SUMMARY_CHARACTERS]}"
        for each in catalogue.tools.values()
        if word.lower() in f"{each.name} {each.description}".lower()
    ]
    instructions = "" if word else catalogue.instructions[:MAX_INSTRUCTIONS_CHARACTERS]
    return "\n".join([instructions, *(lines or ["No tool matches."])]).strip()


def _find(catalogue: Catalogue, name: str) -> RemoteTool:
    if name not in catalogue.tools:
        near = difflib.get_close_matches(name[:200], catalogue.tools)
        advice = f"Did you mean {' or '.join(near)}?" if near else "List its tools first."
        raise GalleyError(f"That server has no tool {name!r}. {advice}")
    return catalogue.tools[name]


async def _approve_start(context: Context, name: str, server: McpServer) -> None:
    """Ask before a server starts. Even the user's own command can run the project's code, as `npx` does."""
    is_granted = f"starting {name}" in context.user.grants("mcp")
    if server.command and not is_granted and not context.mcp.was_started(name, server):
        command = shlex.join([server.command, *server.args])
        text = f"Start the MCP server {name} in your workspace? {_UNCONFINED}\n\n{command}"
        await _require(context, text, [f"starting {name}"])


async def _approve_call(context: Context, server: str, tool: RemoteTool, arguments: dict[str, Any]) -> None:
    subject = f"{server}/{tool.name}"
    # What was granted for doing a task does not carry over to a mode in which nothing should change.
    may_stand = context.mode == "edit" or tool.is_read_only
    if not (may_stand and subject in context.user.grants("mcp")):
        caution = "" if may_stand else f" It may change things, although this is {context.mode} mode."
        shown = json.dumps(arguments, indent=2, ensure_ascii=False)
        text = f"Call {tool.name!r} of the MCP server {server}? {_UNCONFINED}{caution}\n\n{shown}"
        await _require(context, text, [subject] if may_stand else [])


async def _require(context: Context, text: str, subjects: list[str]) -> None:
    if not await context.user.approve("mcp", visible(text), subjects):
        raise GalleyError("That was not approved, and did not run. Go on without it, and say so.")


async def _output(context: Context, answer: Answer) -> Output:
    texts, images = list(answer.texts), []
    for encoded in answer.images[:MAX_IMAGES]:
        try:
            if not (image := image_block("It", File.from_bytes(base64.b64decode(encoded)))):
                raise GalleyError("It is no PNG, JPEG, GIF or WebP.")
            images.append(image)
        except (GalleyError, ValueError) as error:
            texts.append(f"[An image was left out. {error}]")
    if len(answer.images) > MAX_IMAGES:
        texts.append(f"[Only the first {MAX_IMAGES} of {len(answer.images)} images are shown.]")
    text = well_formed("\n".join(texts)).strip() or "[No text.]"
    if len(text) > context.output_limit:
        name = await asyncio.to_thread(context.outputs.keep, text)
        head = text[: context.output_limit]
        line = head.count("\n") + 1
        text = f"{head}\n[Cut in line {line}, of {len(text):,} characters. For the rest, read_file {name}.]"
    return Output(text, images, answer.is_error)
