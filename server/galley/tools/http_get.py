"""The `http_get` tool."""

import asyncio
import importlib
from functools import partial
from typing import Annotated

from msgspec import Meta

from galley.changes import File
from galley.errors import GalleyError
from galley.images import image_block
from galley.text.redaction import Redactor
from galley.tools.context import Context
from galley.tools.registry import Output, tool
from galley.web.addresses import is_named, is_plainly_private, is_under_wildcard
from galley.web.web import Page, Target

PAGE_CHARACTERS = 20_000
ERROR_PAGE_CHARACTERS = 2000


@tool("Get {url}", concurrent=True, seconds=None)
async def http_get(context: Context, url: str, offset: Annotated[int, Meta(ge=0)] = 0) -> Output:
    """Read a web page as text, from character `offset`. The user approves each new host."""
    await context.reply_confirmed()
    if not (page := context.web.pages.get(url) if offset else None):
        await asyncio.to_thread(importlib.import_module, "galley.web.fetching")
        from galley.web.fetching import fetch

        context.web.keep(url, page := await fetch(url, partial(_admit, context)))
    head, failed = f"URL: {page.url}\nDomain: {page.host}", page.status >= 300
    if page.status != 200:
        head += f"\nStatus: {page.status}"
    if page.image:
        image = image_block(page.url, File.from_bytes(page.image))
        if not image:
            raise GalleyError(f"{page.url} is an image of a kind that cannot be shown.")
        return Output(head, [image], failed)
    room = min(context.output_limit, ERROR_PAGE_CHARACTERS if failed else PAGE_CHARACTERS)
    return Output(f"{head}\n\n{_part(page, offset, room, context.files.workspace.redactor)}", is_error=failed)


def _part(page: Page, offset: int, room: int, redactor: Redactor) -> str:
    text, end = page.text, offset + room
    if offset and offset >= len(text):
        raise GalleyError(f"The page has only {len(text):,} characters. Use a smaller offset.")
    if end < len(text):
        end = text.rfind("\n", end - room // 10, end) + 1 or end
        return (
            f"{redactor.excerpt(text, offset, end)}\n[Of {len(text):,} characters. Go on with offset={end}.]"
        )
    cut = "\n[The download was cut here, at the size limit.]" if page.is_cut else ""
    return (redactor.excerpt(text, offset, end) or "[No text. The page may need JavaScript.]") + cut


async def _admit(context: Context, target: Target, private_address: str) -> None:
    """Ask the user about each new host. `--allow network` and wildcards cover only public addresses."""
    host, private = target.host, "on this machine or a private network"
    if is_plainly_private(host):
        if not private_address:
            await _require(context, target, host, f"It is {private}.")
    elif private_address:
        # Whoever approved an ordinary name was not told where it leads.
        reason = f"The name leads to {private_address}, which is {private}."
        await _require(context, target, f"{host} at a private address", reason)
    elif target.proxied:
        reason = "It goes through your proxy, which may reach a private network."
        await _require(context, target, f"{host} through a proxy", reason)
    elif not is_under_wildcard(host, context.settings.allow_hosts):
        await _require(context, target, host, "")


async def _require(context: Context, target: Target, subject: str, reason: str) -> None:
    if is_named(target.host, target.port, context.settings.allow_hosts):
        return
    redirect = f"{target.redirected_from} redirects to it." if target.redirected_from else ""
    sentences = (
        f"Get this page from {target.host}?",
        redirect,
        reason,
        'A URL can carry what the model has read. "allow" covers this host until the run ends.',
    )
    async with context.web.asking:
        if subject in context.web.approved or subject in context.user.grants("http"):
            return
        text = f"{' '.join(filter(None, sentences))}\n\n{target.url}"
        if not await context.user.approve("http", text, [subject], must_ask=bool(reason)):
            raise GalleyError(
                f"{target.url} was not approved, and nothing was sent to it. {f'{reason} '.lstrip()}"
                "Go on without it. The user can name the host in `allow_hosts`."
            )
        context.web.approved.add(subject)
