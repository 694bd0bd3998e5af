"""What an MCP server offers and answers, as plain data that needs no MCP library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from galley.errors import GalleyError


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
