"""The web as one run sees it. It is cheap to make: the HTTP library loads on first need."""

import asyncio
import importlib
from dataclasses import dataclass
from typing import Protocol

from galley.process.imports import Loading, importing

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


class Gate(Protocol):
    """Each method raises GalleyError to refuse."""

    async def admit(self, target: Target) -> None:
        """Called before anything is sent, even to a name server."""

    async def admit_private(self, target: Target, address: str) -> None:
        """Called before connecting to an address that is not public."""


class Web:
    def __init__(self) -> None:
        self.approved: set[str] = set()
        """The subjects that the user allowed for this run."""
        self.asking = asyncio.Lock()
        """Held around a question, so that calls made together ask once."""
        self._pages: dict[str, Page] = {}
        self._libraries = Loading(_import_libraries)

    async def get(self, url: str, gate: Gate, *, fresh: bool) -> Page:
        """Unless it must be `fresh`, a page that was just fetched is given again, so that offsets hold."""
        if not fresh and url in self._pages:
            return self._pages[url]
        await self._libraries.get()
        from galley.web.fetching import fetch

        page = await fetch(url, gate)
        kept = [item for item in self._pages.items() if item[0] not in (url, page.url)]
        self._pages = dict([*kept, (url, page), (page.url, page)][-KEPT_PAGES:])
        return page


def _import_libraries() -> object:
    with importing("httpx2"):
        # The HTTP client would import these two at its first request, on the event loop.
        importlib.import_module("httpcore2")
        importlib.import_module("anyio")
        return importlib.import_module("galley.web.fetching")
