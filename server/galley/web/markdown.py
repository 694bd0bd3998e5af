"""From a response's bytes to text. An HTML page becomes Markdown."""

import contextlib
import re
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from galley.text.display import well_formed

_NOT_CONTENT = ("script", "style", "template", "svg", "iframe", "nav", "title")


def readable(data: bytes, kind: str, charset: str | None, url: str) -> str:
    if kind in ("text/html", "application/xhtml+xml"):
        return well_formed(markdown(data, charset, url))
    return well_formed(data.decode(charset or "utf-8", "replace").removeprefix("\ufeff"))


def markdown(data: bytes, charset: str | None, url: str) -> str:
    soup = BeautifulSoup(data, "html.parser", from_encoding=charset)
    title = soup.title.get_text(strip=True) if soup.title else ""
    for tag in soup.find_all(_NOT_CONTENT):
        tag.extract()
    content = soup.find("main") or soup
    base = _absolute(url, soup.find("base"), "href") or url
    for link in content.find_all("a"):
        link.attrs = {"href": _absolute(base, link, "href")}
    for image in content.find_all("img"):
        image.attrs = {"alt": image.get("alt") or "", "src": _absolute(base, image, "src")}
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        text = converter.convert_soup(content)
    except RecursionError:
        text = content.get_text("\n", strip=True)
    return re.sub(r"\n{3,}", "\n\n", f"{title}\n\n{text}").strip()


def _absolute(base: str, tag: Tag | None, attribute: str) -> str:
    """The attribute as an absolute URL. Empty if `http_get` could not follow it, or it stays on this page."""
    reference = str(tag.get(attribute) or "").strip() if tag else ""
    with contextlib.suppress(ValueError):
        if reference[:1] not in "#" and (url := urljoin(base, reference)).startswith(("http://", "https://")):
            return url
    return ""
