"""The `mcp` tool. One fixed tool stands for all the servers' tools, so they never change the cached prefix."""

import asyncio
import base64
import difflib
import json
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from galley.changes import File
from galley.errors import GalleyError
from galley.images import image_block
from galley.process.pdf import pdf_text
from galley.settings import McpServer
from galley.text.display import visible, well_formed
from galley.tools.context import Context
from galley.tools.registry import Output, tool

if TYPE_CHECKING:
    from mcp.types import CallToolResult, Tool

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
    tools = await context.mcp.tools(server, configured[server])
    if action == "list":
        client = (await context.mcp.connection(server, configured[server])).client
        return await _output(context, _listing(tools, (client and client.instructions) or "", tool))
    if tool not in tools:
        near = difflib.get_close_matches(tool[:200], tools)
        advice = f"Did you mean {' or '.join(near)}?" if near else "List its tools first."
        raise GalleyError(f"That server has no tool {tool!r}. {advice}")
    if action == "describe":
        schema = json.dumps(tools[tool].input_schema, ensure_ascii=False)
        return await _output(context, [tools[tool].description or "", f"Arguments: {schema}"])
    await _approve_call(context, server, tools[tool], arguments or {})
    result = await (await context.mcp.connection(server, configured[server])).call(tool, arguments or {})
    return await _output(context, *await _contents(result), result.is_error)


def _listing(tools: "dict[str, Tool]", instructions: str, word: str) -> list[str]:
    summaries = {name: " ".join((each.description or "").split()) for name, each in tools.items()}
    lines = [
        f"{name}: {summary[:SUMMARY_CHARACTERS]}"
        for name, summary in summaries.items()
        if word.lower() in f"{name} {summary}".lower()
    ]
    return ["" if word else instructions[:MAX_INSTRUCTIONS_CHARACTERS], *(lines or ["No tool matches."])]


async def _contents(result: "CallToolResult") -> tuple[list[str], list[str]]:
    """A result's texts, and its images in base64."""
    texts, images = [], []
    for part in result.content:
        if part.type == "text":
            texts.append(part.text)
        elif part.type == "image":
            images.append(part.data)
        elif part.type == "resource_link":
            texts.append(f"[{part.name}]({part.uri}) {part.description or ''}".strip())
        elif part.type != "resource":
            texts.append(f"[Left out: {part.type}, which you cannot take in.]")
        elif hasattr(part.resource, "text"):
            texts.append(f"{part.resource.uri}:\n{part.resource.text}")
        elif (part.resource.mime_type or "").startswith("image/"):
            images.append(part.resource.blob)
        else:
            texts.append(await _blob_text(str(part.resource.uri), part.resource.blob))
    if not _is_repeated(result.structured_content, texts):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return texts, images


async def _blob_text(name: str, encoded: str) -> str:
    try:
        file = File.from_bytes(data := base64.b64decode(encoded))
        if file.is_pdf:
            return f"{name}:\n{await pdf_text(name, data)}"
    except (GalleyError, ValueError) as error:
        return f"[{name} was left out. {error}]"
    return (
        f"{name}:\n{file.text}" if file.is_text and file.is_utf8 else f"[Left out: {name}, which is binary.]"
    )


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Whether the text already says it. Most servers send both, and wrap a plain value as `result`."""
    values: list[object] = []
    for text in texts:
        try:
            values.append(json.loads(text))
        except (ValueError, RecursionError):
            values.append(text)
    forms = [*values, values, *texts, texts]
    return structured is None or any(structured in (each, {"result": each}) for each in forms)


async def _approve_start(context: Context, name: str, server: McpServer) -> None:
    """Ask before a server starts. Even the user's own command can run the project's code, as `npx` does."""
    is_granted = f"starting {name}" in context.user.grants("mcp")
    if server.command and not is_granted and not context.mcp.was_started(name, server):
        command = shlex.join([server.command, *server.args])
        text = f"Start the MCP server {name} in your workspace? {_UNCONFINED}\n\n{command}"
        await _require(context, text, [f"starting {name}"])


async def _approve_call(context: Context, server: str, tool: "Tool", arguments: dict[str, Any]) -> None:
    subject = f"{server}/{tool.name}"
    # What was granted for doing a task does not carry over to a mode in which nothing should change.
    may_stand = context.mode == "edit" or (tool.annotations and tool.annotations.read_only_hint)
    if not (may_stand and subject in context.user.grants("mcp")):
        caution = "" if may_stand else f" It may change things, although this is {context.mode} mode."
        shown = json.dumps(arguments, indent=2, ensure_ascii=False)
        text = f"Call {tool.name!r} of the MCP server {server}? {_UNCONFINED}{caution}\n\n{shown}"
        await _require(context, text, [subject] if may_stand else [])


async def _require(context: Context, text: str, subjects: list[str]) -> None:
    if not await context.user.approve("mcp", visible(text), subjects):
        raise GalleyError("That was not approved, and did not run. Go on without it, and say so.")


async def _output(
    context: Context, texts: list[str], pictures: Sequence[str] = (), is_error: bool = False
) -> Output:
    """`pictures` are in base64."""
    images = []
    for encoded in pictures[:MAX_IMAGES]:
        try:
            if not (image := image_block("It", File.from_bytes(base64.b64decode(encoded)))):
                raise GalleyError("It is no PNG, JPEG, GIF or WebP.")
            images.append(image)
        except (GalleyError, ValueError) as error:
            texts.append(f"[An image was left out. {error}]")
    if len(pictures) > MAX_IMAGES:
        texts.append(f"[Only the first {MAX_IMAGES} of {len(pictures)} images are shown.]")
    text = well_formed("\n".join(texts)).strip() or "[No text.]"
    text = await asyncio.to_thread(context.files.workspace.redactor.redact, text)
    if len(text) > context.output_limit:
        name = await asyncio.to_thread(context.outputs.keep, text)
        head = text[: context.output_limit]
        line = head.count("\n") + 1
        text = f"{head}\n[Cut in line {line}, of {len(text):,} characters. For the rest, read_file {name}.]"
    return Output(text, images, is_error)
