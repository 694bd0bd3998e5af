"""A workspace's MCP servers. It is cheap to make: the library loads, and a server starts, on first need."""

import asyncio
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from galley.mcp.types import Answer, Catalogue, ServerLostError
from galley.settings import McpServer

if TYPE_CHECKING:
    from galley.mcp.connection import Connection


def briefing(servers: Mapping[str, McpServer]) -> str:
    return f"MCP servers, for the `mcp` tool: {', '.join(servers)}" if servers else ""


class McpServers:
    def __init__(self, root: str) -> None:
        self._root = root
        self._current: dict[str, Connection] = {}

    def was_started(self, name: str, server: McpServer) -> bool:
        return name in self._current and self._current[name].server == server

    async def catalogue(self, name: str, server: McpServer) -> Catalogue:
        """The server's current tools. A server that died while idle is restarted, since listing is safe to repeat."""
        connection = await self._connection(name, server)
        was_ready = connection.is_ready
        try:
            return await connection.catalogue()
        except ServerLostError:
            if not was_ready:
                raise
        return await (await self._connection(name, server)).catalogue()

    async def call(self, name: str, server: McpServer, tool: str, arguments: dict[str, Any]) -> Answer:
        """Call a tool. It is never retried, since a call that was lost may have had its effect."""
        return await (await self._connection(name, server)).call(tool, arguments)

    async def close(self) -> None:
        for connection in self._current.values():
            connection.stop()
        await asyncio.gather(*(connection.ended() for connection in self._current.values()))

    async def _connection(self, name: str, server: McpServer) -> "Connection":
        await asyncio.to_thread(importlib.import_module, "galley.mcp.connection")
        from galley.mcp.connection import Connection

        known = self._current.get(name)
        if known and known.server == server and not known.is_over:
            return known
        if known:
            known.stop()
        self._current[name] = Connection(name, server, self._root, after=known)
        return self._current[name]
