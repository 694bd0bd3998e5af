"""Columns in the three position encodings of LSP. Nothing else converts them."""

from typing import Literal

Encoding = Literal["utf-8", "utf-16", "utf-32"]

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def width(text: str, encoding: Encoding) -> int:
    """The column after `text`."""
    if text.isascii():
        return len(text)
    codec, unit = _CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // unit


def index_of(line: str, column: int, encoding: Encoding) -> int:
    """The index in `line` of a column. One past the end of the line means just before its ending."""
    return len(split_at(line, column, encoding)[0])


def split_at(line: str, column: int, encoding: Encoding) -> tuple[str, str]:
    """The text before and after a column. In UTF-16 it can part an emoji into halves, which `mended` joins."""
    content = line.rstrip("\r\n")
    if content.isascii():
        index = min(column, len(content))
        return line[:index], line[index:]
    codec, unit = _CODECS[encoding]
    data, cut = content.encode(codec, "surrogatepass"), column * unit
    while encoding == "utf-8" and cut < len(data) and data[cut] & 0xC0 == 0x80:
        cut -= 1
    head, tail = (part.decode(codec, "surrogatepass") for part in (data[:cut], data[cut:]))
    return head, tail + line[len(content) :]


def mended(text: str) -> str:
    """`text` with each pair of UTF-16 halves joined into its character."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
