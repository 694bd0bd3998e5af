"""Lines as LSP counts them: they end at LF, CRLF or CR, and nowhere else."""

import io
from collections.abc import Sequence
from functools import lru_cache

BOM = "\ufeff"


def split_once(text: str) -> tuple[str, ...]:
    """The lines with their endings. `str.splitlines` would also split at a form feed or U+2028."""
    return tuple(io.StringIO(text, newline="").readlines())


@lru_cache(maxsize=8)
def split_lines(text: str) -> tuple[str, ...]:
    """`split_once` with a cache, for a whole file, which is split again and again."""
    return split_once(text)


def ending_of(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def ending_near(lines: Sequence[str], index: int) -> str:
    """The ending for a new line at `index`: that of the line there, or else of one before it."""
    for line in reversed(lines[max(0, min(index, len(lines) - 1) - 1) : index + 1]):
        if ending := ending_of(line):
            return ending
    return "\n"


def bare_lines(lines: Sequence[str]) -> list[str]:
    """The lines without endings or a BOM, on which an editor's buffer and its file may differ."""
    bare = [line.rstrip("\r\n") for line in lines]
    if bare:
        bare[0] = bare[0].removeprefix(BOM)
    return bare


def has_mixed_endings(text: str) -> bool:
    """Whether the endings are anything but all LF or all CRLF."""
    return "\r" in text and not text.count("\r") == text.count("\n") == text.count("\r\n")


def with_newlines(text: str) -> str:
    """`text` with every line ending as LF, which is all that tree-sitter and the model know."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def uniform(text: str) -> str:
    """What `bare_lines` compares, as one text: no BOM, and a newline after every line."""
    text = with_newlines(text.removeprefix(BOM))
    return text if text.endswith("\n") or not text else text + "\n"
