"""From a response's bytes to text worth a model's tokens."""

import contextlib
import re
import warnings
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag, UnusualUsageWarning
from markdownify import MarkdownConverter

from galley.errors import GalleyError
from galley.text.display import well_formed

_NOT_CONTENT = ("script", "style", "template", "svg", "iframe", "nav", "title")


def readable(data: bytes, kind: str, charset: str | None, url: str) -> str:
    """HTML becomes Markdown, and other text stays as it is."""
    try:
        if kind in ("text/html", "application/xhtml+xml"):
            return well_formed(_markdown(data, charset, url))
        text = data.decode(charset or "utf-8", "replace")
    except (LookupError, ValueError, ParserRejectedMarkup) as error:
        raise GalleyError(f"{url} cannot be read as text: {str(error)[:200]}") from error
    if "\0" in text or kind == "application/pdf":
        raise GalleyError(f"{url} is {kind[:100] or 'binary data'}, not text. Look for a page about it.")
    return well_formed(text.removeprefix("\ufeff"))


def _markdown(data: bytes, charset: str | None, url: str) -> str:
    warnings.simplefilter("ignore", UnusualUsageWarning)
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
        text = converter.process_tag(content)  # type: ignore[attr-defined]
    except RecursionError:
        text = content.get_text("\n", strip=True)
    return re.sub(r"\n{3,}", "\n\n", f"{title}\n\n{text}").strip()


def _absolute(base: str, tag: Tag | None, attribute: str) -> str:
    """Empty for what `http_get` could not follow, and for a place in the same page."""
    reference = str(tag.get(attribute) or "").strip() if tag else ""
    with contextlib.suppress(ValueError):
        if reference[:1] not in "#" and (url := urljoin(base, reference)).startswith(("http://", "https://")):
            return url
    return ""
