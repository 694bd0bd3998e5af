"""One GET with its redirects. Each hop connects to an address that was checked, never to a name."""

import asyncio
import contextlib
import re
import socket
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass

import anyio  # noqa: F401
import httpcore2  # noqa: F401 - httpx2 would import both at its first request, on the event loop.
import httpx2

from galley import __version__
from galley.changes import File
from galley.errors import GalleyError
from galley.process.pdf import pdf_text
from galley.process.workers import JobError, Pool
from galley.proxies import proxy_for
from galley.web.addresses import is_plainly_private, is_public
from galley.web.markdown import readable
from galley.web.web import Admit, Page, Target

MAX_URL_CHARACTERS = 4000
MAX_BYTES = 4 << 20
MAX_REDIRECTS = 10
MAX_SECONDS = 30
CONNECT_SECONDS = 5

_HEADERS = {
    "User-Agent": f"galley/{__version__}",
    "Accept": "text/markdown, text/html;q=0.9, text/plain;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip",
}


@dataclass
class _Clock:
    """The time that is left. It stands still while the user is asked."""

    seconds: float

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        now = asyncio.get_running_loop().time
        deadline = now() + self.seconds
        async with asyncio.timeout_at(deadline):
            yield
        self.seconds = deadline - now()


async def fetch(given: str, admit: Admit) -> Page:
    url, previous, clock = _parsed(given.strip()), "", _Clock(MAX_SECONDS)
    for _ in range(MAX_REDIRECTS + 1):
        host = url.raw_host.decode().removesuffix(".")
        proxy = None if is_plainly_private(host) else await asyncio.to_thread(proxy_for, url)
        port = url.port or (443 if url.scheme == "https" else 80)
        target = Target(str(url), host, port, previous, bool(proxy))
        await admit(target, "")
        try:
            async with clock.running():
                addresses = [host] if proxy else await resolve(url.raw_host.decode(), port)
            if not proxy and (private := [address for address in addresses if not is_public(address)]):
                await admit(target, private[0])
            async with clock.running(), _response(url, addresses, proxy) as response:
                if not response.has_redirect_location:
                    return await _page(target, response)
        except (TimeoutError, httpx2.TimeoutException) as error:
            raise GalleyError(f"{url} took more than {MAX_SECONDS} s to get and read.") from error
        except (OSError, UnicodeError, httpx2.HTTPError) as error:
            raise GalleyError(
                f"Cannot get {url}: {str(error).rstrip('.') or type(error).__name__}."
            ) from error
        url, previous = _parsed(response.headers["location"], url), host
    raise GalleyError(f"{given} redirects more than {MAX_REDIRECTS} times. Try another address.")


async def resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def _parsed(text: str, base: httpx2.URL | None = None) -> httpx2.URL:
    what = f"{base} redirects to an address that" if base else "That address"
    if len(text) > MAX_URL_CHARACTERS:
        raise GalleyError(f"{what} is over the limit of {MAX_URL_CHARACTERS:,} characters.")
    try:
        url = (base.join(text) if base else httpx2.URL(text)).copy_with(fragment=None)
        is_web = url.scheme in ("http", "https") and _is_host(url) and 0 <= (url.port or 0) < 1 << 16
    except (httpx2.InvalidURL, ValueError) as error:
        raise GalleyError(f"{what} is not a valid URL: {error}") from error
    if not is_web:
        raise GalleyError(f"{what} is not a web URL, which has http:// or https:// and then a host.")
    if url.userinfo:
        raise GalleyError(f"{what} holds a user name or a password, and Galley sends none.")
    return url


def _is_host(url: httpx2.URL) -> bool:
    return bool(re.fullmatch(rb"[a-z0-9_.-]{1,254}|[0-9a-fA-F:.]+", url.raw_host))


@contextlib.asynccontextmanager
async def _response(
    url: httpx2.URL, addresses: list[str], proxy: str | None
) -> AsyncIterator[httpx2.Response]:
    """The response of the first address that connects. A bare transport adds no cookies, credentials or redirects."""
    transport = await asyncio.to_thread(_transport, url, proxy)
    async with transport:
        for address in addresses:
            is_last = address == addresses[-1]
            request = httpx2.Request(
                "GET",
                url.copy_with(host=address),
                headers={"Host": url.netloc.decode(), **_HEADERS},
                extensions={
                    "sni_hostname": url.raw_host.decode(),
                    "timeout": {"connect": None if is_last else CONNECT_SECONDS},
                },
            )
            try:
                response = await transport.handle_async_request(request)
                break
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                if is_last:
                    raise
        async with contextlib.aclosing(response):
            yield response


def _transport(url: httpx2.URL, proxy: str | None) -> httpx2.AsyncHTTPTransport:
    # Loading the certificates is slow, and plain HTTP needs none. An empty context trusts nobody.
    verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx2.AsyncHTTPTransport(verify=verify, proxy=proxy)
    except (ValueError, ImportError, httpx2.InvalidURL) as error:
        raise GalleyError("The proxy that the environment names cannot be used. Tell the user.") from error


async def _page(target: Target, response: httpx2.Response) -> Page:
    body = bytearray()
    # The decoders give a megabyte at a time, so the limit holds for what a small download unpacks to.
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            break
    is_cut, data = len(body) > MAX_BYTES, bytes(body[:MAX_BYTES])
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind.startswith("image/") and kind != "image/svg+xml":
        return Page(target.url, target.host, response.status_code, "", data, is_cut)
    if File.from_bytes(data[:5]).is_pdf:
        if is_cut:
            raise GalleyError(f"{target.url} is a PDF over the limit of {MAX_BYTES >> 20} MB for a download.")
        return Page(target.url, target.host, response.status_code, await pdf_text(target.url, data))
    text = await _text(data, kind, response.charset_encoding, target.url)
    if "\0" in text or kind == "application/pdf":
        raise GalleyError(
            f"{target.url} is {kind[:100] or 'binary data'}, not text. Look for a page about it."
        )
    return Page(target.url, target.host, response.status_code, text, is_cut=is_cut)


async def _text(data: bytes, kind: str, charset: str | None, url: str) -> str:
    """The body as text. HTML is parsed in another process, since odd markup can keep a parser busy for hours."""
    pool = Pool()
    try:
        return await pool.run(2 * MAX_SECONDS, readable, data, kind, charset, url)
    except JobError as error:
        raise GalleyError(
            f"{url} cannot be read as text: its charset is unknown, or its markup is broken."
        ) from error
    finally:
        await pool.close()
