"""Columns in the three position encodings of LSP. Nothing else converts them."""

from typing import Literal

Encoding = Literal["utf-8", "utf-16", "utf-32"]

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def width(text: str, encoding: Encoding) -> int:
    """The column after `text`."""
    if text.isascii():
        return len(text)
    codec, unit = _CODECS[encoding]
    return len(text.encode(codec, "replace")) // unit


def index_of(line: str, column: int, encoding: Encoding) -> int:
    """The index in `line` of a column. One past the end of the line means just before its ending."""
    content = line.rstrip("\r\n")
    if content.isascii():
        return min(column, len(content))
    codec, unit = _CODECS[encoding]
    return len(content.encode(codec, "replace")[: column * unit].decode(codec, "ignore"))
