"""A workspace's MCP servers. It is cheap to make: the library loads, and a server starts, on first need."""

import asyncio
import importlib
import logging
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from galley.errors import GalleyError
from galley.process.imports import Loading, importing
from galley.settings import McpServer

if TYPE_CHECKING:
    from galley.mcp.connection import Connection


@dataclass(frozen=True)
class RemoteTool:
    name: str
    description: str
    schema: Mapping[str, Any]
    is_read_only: bool
    """By the server's own account."""


@dataclass(frozen=True)
class Catalogue:
    instructions: str
    tools: dict[str, RemoteTool]


@dataclass
class Answer:
    is_error: bool
    texts: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    """In base64."""


class ServerLostError(GalleyError):
    """The connection is over. The next use makes a new one."""


def briefing(servers: Mapping[str, McpServer]) -> str:
    return f"MCP servers, for the `mcp` tool: {', '.join(servers)}" if servers else ""


class McpServers:
    def __init__(self, root: str) -> None:
        self._root = root
        self._library = Loading(_import_library)
        self._current: dict[str, Connection] = {}
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def was_started(self, name: str, server: McpServer) -> bool:
        return name in self._current and self._current[name].server == server

    async def catalogue(self, name: str, server: McpServer) -> Catalogue:
        """Always the server's present list. Listing is harmless to repeat, so this revives an idle death."""
        connection = await self._connection(name, server)
        was_ready = connection.is_ready
        try:
            return await connection.catalogue()
        except ServerLostError:
            if not was_ready:
                raise
        return await (await self._connection(name, server)).catalogue()

    async def call(self, name: str, server: McpServer, tool: str, arguments: dict[str, Any]) -> Answer:
        """Never repeated: a call that was lost may have had its effect."""
        return await (await self._connection(name, server)).call(tool, arguments)

    def keep(self, text: str) -> Path:
        """A private file for a long answer, until `close`."""
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="galley-mcp-")
        path = Path(self._scratch.name, os.urandom(8).hex())
        path.write_text(text, "utf-8")
        return path

    async def close(self) -> None:
        for connection in self._current.values():
            connection.stop()
        await asyncio.gather(*(connection.ended() for connection in self._current.values()))
        if self._scratch:
            self._scratch.cleanup()

    async def _connection(self, name: str, server: McpServer) -> "Connection":
        await self._library.get()
        from galley.mcp.connection import Connection

        known = self._current.get(name)
        if known and known.server == server and not known.is_over:
            return known
        if known:
            known.stop()
        self._current[name] = Connection(name, server, self._root, after=known)
        return self._current[name]


def _import_library() -> object:
    # Without a handler, each stray line from a server would put a traceback on the user's terminal.
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    with importing("mcp"):
        return importlib.import_module("galley.mcp.connection")
