"""The program at the other end of one connection, as its `initialize` request described it."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from galley.lsp.capabilities import ClientQuirks
from galley.lsp.connection import Connection
from galley.lsp.documents import Documents


class Options(Struct):
    """The client's `initializationOptions`."""

    events: bool = False
    """The client gets `galley/event`."""
    items: bool = False
    """The client gets `galley/items` and `galley/proposalChanged`."""
    save: bool = False
    """The client answers `galley/save`."""
    open: bool = False
    """The client answers `galley/open`."""
    settings: Any = None
    """The editor's layer of settings. A bad one is reported when it is loaded."""

    @property
    def is_plain(self) -> bool:
        """True for an editor that draws no interface of its own, and so gets code actions and documents."""
        return not (self.events or self.items)


@dataclass(frozen=True)
class Peer:
    connection: Connection
    documents: Documents
    quirks: ClientQuirks
    options: Options
