"""The editor at the other end, as `initialize` described it."""

from dataclasses import dataclass
from typing import Any

from lsprotocol import types as lsp
from msgspec import Struct

from galley.lsp.capabilities import ClientQuirks
from galley.lsp.connection import Connection
from galley.lsp.documents import Documents


class Options(Struct):
    """`initializationOptions`."""

    events: bool = False
    """The client gets `galley/event` and draws its own interface."""
    save: bool = False
    """The client answers `galley/save`."""
    settings: Any = None
    """The editor's layer of settings. A bad one is reported when it is loaded."""


@dataclass(frozen=True)
class Client:
    connection: Connection
    documents: Documents
    quirks: ClientQuirks
    options: Options

    def show_error(self, text: str) -> None:
        self.connection.show(text, lsp.MessageType.Error)
