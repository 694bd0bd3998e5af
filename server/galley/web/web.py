"""Requests, pages, and what one run remembers of the web. None of it needs the HTTP library."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

KEPT_PAGES = 16


@dataclass(frozen=True)
class Target:
    """What one request is for, exactly as it will be sent."""

    url: str
    host: str
    port: int
    redirected_from: str
    proxied: bool
    """A proxy will find the address, so Galley cannot check it."""


@dataclass(frozen=True)
class Page:
    url: str
    host: str
    status: int
    text: str
    image: bytes = b""
    is_cut: bool = False


Admit = Callable[[Target, str], Awaitable[None]]
"""Raises GalleyError to refuse a request. It is called before anything is sent, even to a name server, and again
with the address if that is not public."""


class Web:
    def __init__(self) -> None:
        self.approved: set[str] = set()
        """The subjects that the user allowed for this run."""
        self.asking = asyncio.Lock()
        """Held around a question, so that calls made together ask once."""
        self.pages: dict[str, Page] = {}
        """The latest pages by URL, so that the offsets of a page that is read in parts stay valid."""

    def keep(self, url: str, page: Page) -> None:
        kept = [item for item in self.pages.items() if item[0] not in (url, page.url)]
        self.pages = dict([*kept, (url, page), (page.url, page)][-KEPT_PAGES:])
