"""A workspace's MCP servers. It is cheap to make: the library loads, and a server starts, on first need."""

import asyncio
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from galley.errors import GalleyError
from galley.settings import McpServer

if TYPE_CHECKING:
    from mcp.types import Tool

    from galley.mcp.connection import Connection


def briefing(servers: Mapping[str, McpServer]) -> str:
    return f"MCP servers, for the `mcp` tool: {', '.join(servers)}" if servers else ""


class McpServers:
    def __init__(self, root: str) -> None:
        self._root = root
        self._current: dict[str, Connection] = {}

    def was_started(self, name: str, server: McpServer) -> bool:
        return name in self._current and self._current[name].server == server

    async def tools(self, name: str, server: McpServer) -> "dict[str, Tool]":
        """The server's current tools. A server that died while idle is restarted, since listing is safe to repeat."""
        connection = await self.connection(name, server)
        was_ready = connection.client is not None
        try:
            return await connection.tools()
        except GalleyError:
            if not (was_ready and connection.is_over):
                raise
        return await (await self.connection(name, server)).tools()

    async def close(self) -> None:
        for connection in self._current.values():
            connection.stop()
        await asyncio.gather(*(connection.ended() for connection in self._current.values()))

    async def connection(self, name: str, server: McpServer) -> "Connection":
        await asyncio.to_thread(importlib.import_module, "galley.mcp.connection")
        from galley.mcp.connection import Connection

        known = self._current.get(name)
        if known and known.server == server and not known.is_over:
            return known
        if known:
            known.stop()
        self._current[name] = Connection(name, server, self._root, after=known)
        return self._current[name]
