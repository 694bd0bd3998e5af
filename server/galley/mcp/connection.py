"""One connection to an MCP server. It lives in a task of its own, which a cancelled run leaves alone."""

import asyncio
import contextlib
import errno
import logging
import os
import shlex
import tempfile
from collections.abc import AsyncIterator, Mapping
from typing import Any, TextIO, cast

import anyio
import httpx2
import psutil
from mcp import Client, InputRequiredRoundsExceededError, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from galley import __version__
from galley.errors import GalleyError
from galley.mcp.oauth import authorization
from galley.mcp.variables import expanded, network_variables, with_variables
from galley.process.reaper import Reaper
from galley.settings import McpServer
from galley.workspace.environ import environ
from galley.workspace.programs import find_program

LIST_SECONDS = 60
"""The time for listing tools. It includes the server's start, which may download it."""
CALL_SECONDS = 300
MAX_LIST_PAGES = 200
MAX_EVENT_BYTES = 32 << 20
"""The library's own limit of 1 MB is less than one screenshot."""
STDERR_BYTES = 1000
POLL_SECONDS = 0.5


class Connection:
    def __init__(self, name: str, server: McpServer, root: str, after: "Connection | None") -> None:
        """`after` is the connection that this one replaces. It must end first: they may share a port or a lock."""
        # Without a handler, each stray line from a server would put a traceback on the user's terminal.
        logging.getLogger("mcp").handlers = [logging.NullHandler()]
        self.server = server
        self.is_over = False
        self.client: Client | None = None
        """None until the server is ready, and again once it is lost."""
        self._name = name
        self._root = root
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._failure = ""
        self._stderr = ""
        self._refusal = ""
        self._task = asyncio.create_task(self._live(after))

    async def tools(self) -> dict[str, types.Tool]:
        cursors: list[str | None] = [None]
        tools: dict[str, types.Tool] = {}
        async with self._using(LIST_SECONDS) as client:
            if client.server_capabilities.tools is None:
                return tools
            while len(cursors) <= MAX_LIST_PAGES:
                page = await client.list_tools(cursor=cursors[-1])
                tools |= {each.name: each for each in page.tools}
                # An empty cursor is one like any other. A server that means the end by it comes round to it again.
                if page.next_cursor in cursors:
                    return tools
                cursors.append(page.next_cursor)
        raise GalleyError(f"The MCP server {self._name} lists more than {MAX_LIST_PAGES} pages of tools.")

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Call a tool. It is never retried, since a call that was lost may have had its effect."""
        async with self._using(CALL_SECONDS) as client:
            return await client.call_tool(tool, arguments)

    def stop(self) -> None:
        # The library shields its clean-up from an anyio cancellation, but not from asyncio's.
        self.is_over = True
        self._scope.cancel()

    async def ended(self) -> None:
        await asyncio.wait([self._task])

    @contextlib.asynccontextmanager
    async def _using(self, seconds: float) -> AsyncIterator[Client]:
        try:
            async with asyncio.timeout(seconds):
                await self._settled.wait()
                if self.client is None:
                    raise await self._lost(
                        "could not be started" if self.server.command else "cannot be reached"
                    )
                yield self.client
        except TimeoutError:
            raise await self._lost(f"gave no answer in {seconds:g} s, and was stopped") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise await self._lost("stopped. A call under way may or may not have taken effect") from error
        except InputRequiredRoundsExceededError as error:
            raise GalleyError(f"The MCP server {self._name} kept putting off its answer.") from error
        except (MCPError, OAuthError, ValueError) as error:
            text = f"The MCP server {self._name} failed: {self._explained(error)}\n{self._refusal}"
            raise GalleyError(text.strip()) from error

    def _explained(self, error: BaseException) -> str:
        if isinstance(error, AuthorizationRequiredError):
            return f"It needs a sign-in. Ask the user to run: galley login --mcp {shlex.quote(self._name)}"
        return str(error) or type(error).__name__

    async def _lost(self, what: str) -> GalleyError:
        self.stop()
        await self.ended()
        lines = (
            f"The MCP server {self._name} {what}. The next use tries it afresh.",
            self._failure,
            self._refusal,
            self._stderr and f"Its last output:\n{self._stderr}",
        )
        return GalleyError("\n".join(filter(None, lines)))

    async def _live(self, after: "Connection | None") -> None:
        try:
            if after:
                await after.ended()
            with self._scope:
                async with contextlib.AsyncExitStack() as stack:
                    transport = await (self._over_stdio if self.server.command else self._over_http)(stack)
                    identity = types.Implementation(name="galley", version=__version__)
                    client = Client(
                        transport,
                        client_info=identity,
                        cache=None,
                        validate_tool_results=False,
                        middleware=[_without_odd_schemas],
                    )
                    self.client = await stack.enter_async_context(client)
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:  # noqa: BLE001 - whoever uses the connection is told
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._failure = self._explained(error)
        finally:
            self.is_over, self.client = True, None
            self._settled.set()

    async def _over_stdio(self, stack: contextlib.AsyncExitStack) -> Any:
        """The transport to a local server. It inherits only a few variables, such as PATH and HOME."""
        stderr = stack.enter_context(tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace"))  # noqa: SIM115

        def keep_tail() -> None:
            stderr.seek(max(0, os.fstat(stderr.fileno()).st_size - STDERR_BYTES))
            self._stderr = stderr.read(STDERR_BYTES).strip()

        stack.callback(keep_tail)
        reaper = stack.enter_context(Reaper())
        stack.callback(reaper.kill)
        parameters = StdioServerParameters(
            command=_program(with_variables(self.server.command), self.server.env),
            args=[with_variables(each, required=False) for each in self.server.args],
            env=network_variables() | expanded(self.server.env) | reaper.variables,
            cwd=self._root,
        )
        return _reaped(stdio_client(parameters, cast(TextIO, stderr)), reaper)

    async def _over_http(self, stack: contextlib.AsyncExitStack) -> Any:
        async def note_status(response: httpx2.Response) -> None:
            """Keep the HTTP status. The library drops it, so a wrong token would look like any other failure."""
            if response.request.method == "POST":
                self._refusal = (
                    f"Its last HTTP status was {response.status_code}." if response.is_error else ""
                )

        headers = httpx2.Headers(expanded(self.server.headers))
        http = await asyncio.to_thread(
            httpx2.AsyncClient,
            headers=headers,
            auth=None if "authorization" in headers else authorization(self.server),
            timeout=httpx2.Timeout(LIST_SECONDS, read=None),
            event_hooks={"response": [note_status]},
        )
        await stack.enter_async_context(http)
        return streamable_http_client(
            with_variables(self.server.url), http_client=http, max_sse_event_size=MAX_EVENT_BYTES
        )


async def _without_odd_schemas(message: Any, call_next: Any) -> dict[str, Any]:
    """Mend a list of tools before the library checks it, since it refuses the whole list for one odd schema."""
    result: dict[str, Any] = await call_next(message)
    if message.method == "tools/list" and isinstance(tools := result.get("tools"), list):
        result["tools"] = [
            _mended(each) for each in tools if isinstance(each, dict) and isinstance(each.get("name"), str)
        ]
    return result


def _mended(tool: dict[str, Any]) -> dict[str, Any]:
    """Only what Galley uses of a tool. Its schema is just shown to the model, so any object will do."""
    schema = given if isinstance(given := tool.get("inputSchema"), dict) else {}
    shapes = {"properties": dict, "required": list}
    schema = {key: value for key, value in schema.items() if isinstance(value, shapes.get(key, object))}
    kept = {key: tool[key] for key in ("name", "description", "annotations") if key in tool}
    return kept | {"inputSchema": schema | {"type": "object"}}


@contextlib.asynccontextmanager
async def _reaped(
    transport: contextlib.AbstractAsyncContextManager[Any], reaper: Reaper
) -> AsyncIterator[Any]:
    """Kill a server's children once it has died. They would hold its pipes open, and so hide its death."""

    async def watch(server: psutil.Process | None) -> None:
        while server and server.is_running():
            await asyncio.sleep(POLL_SECONDS)
        reaper.kill()

    async with transport as streams:
        watching = asyncio.create_task(watch(reaper.find_leader()))
        try:
            yield streams
        finally:
            watching.cancel()


def _program(command: str, variables: Mapping[str, str]) -> str:
    """A bare name is looked up here, since the library would take one from the project on Windows."""
    if os.path.dirname(command := os.path.expanduser(command)):
        return command
    if not (found := find_program(command, os.get_exec_path({**environ(), **expanded(variables)}))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), command)
    return found
