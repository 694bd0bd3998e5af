"""An MCP server built with the `mcp` library. With the argument `http`, it prints its loopback port."""

import os
import runpy
import socket
import subprocess
import sys

import anyio
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.stdio import stdio_server

PIXEL = runpy.run_path(os.path.join(os.path.dirname(__file__), "..", "support", "pictures.py"))["PIXEL"]

PAGE = 100
HEADERS = {}

tools = MCPServer("tools", log_level="CRITICAL")


async def list_tools(context, params):
    every, start = await tools.list_tools(), int((params and params.cursor) or 0)
    following = str(start + PAGE) if start + PAGE < len(every) else None
    return types.ListToolsResult(tools=every[start : start + PAGE], next_cursor=following)


async def call_tool(context, params):
    if params.name == "stall":
        return types.InputRequiredResult(request_state="later")
    HEADERS.update(context.request.headers if context.request else {})
    if params.name == "lines":
        # Progress makes the answer a stream of events.
        await context.session.send_progress_notification("lines", 0, related_request_id=context.request_id)
    try:
        return await tools.call_tool(params.name, params.arguments)
    except ToolError as error:
        return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)


server = Server("example", instructions="Mind the gap.", on_list_tools=list_tools, on_call_tool=call_tool)


@tools.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tools.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@tools.tool()
def header(name: str) -> str:
    return HEADERS[name.lower()]


@tools.tool()
def pictures():
    return [Image(data=PIXEL, format="png"), Image(data=PIXEL[:20], format="png")]


@tools.tool()
def lines(count: int) -> str:
    return "\n".join(f"line {number}" for number in range(1, count + 1))


@tools.tool()
def stall():
    pass


@tools.tool()
def fail():
    raise ToolError("No such ticket.")


@tools.tool()
def spawn() -> str:
    """Start a child that would outlive the server. Gives both pids."""
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    return f"{os.getpid()} {child.pid}"


@tools.tool()
def die():
    print(f"Out of cheese, with {os.environ.get('TOKEN')}", file=sys.stderr, flush=True)
    os._exit(1)


@tools.tool()
async def hang():
    await anyio.sleep_forever()


async def serve_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


for number in range(PAGE + 20):
    tools.add_tool(lambda: "filler", f"filler_{number}", description="One of many.")

if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    print("A banner that is no JSON.", flush=True)
    anyio.run(serve_stdio)
