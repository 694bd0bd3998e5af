"""From a response's bytes to text. Odd markup can keep a parser busy for hours, so it runs in another process."""

from galley.text.display import well_formed


def readable(data: bytes, kind: str, charset: str | None, url: str) -> str:
    if kind in ("text/html", "application/xhtml+xml"):
        from galley.web.markdown import markdown

        return well_formed(markdown(data, charset, url))
    return well_formed(data.decode(charset or "utf-8", "replace").removeprefix("\ufeff"))
