"""Which files the tools can treat as text, and which new texts they refuse."""

import re
from collections import Counter

from galley.changes import File
from galley.errors import GalleyError
from galley.text.placeholders import placeholder

_UTF16_MARKS = ("\udcff\udcfe", "\udcfe\udcff")
_DECODED = "[^\x00-\x7f\ud800-\udfff]"


def require_text(name: str, file: File) -> None:
    if file.text.startswith(_UTF16_MARKS):
        raise GalleyError(
            f"{name} is UTF-16 text, which the file tools do not handle. Use iconv in run_shell."
        )
    if not file.is_text:
        size = len(file.to_bytes())
        raise GalleyError(f"{name} is a binary file of {size:,} bytes. Use a program in run_shell for it.")


def revised(name: str, file: File, text: str) -> File:
    """`file` with `text`, unless that would damage it."""
    if comment := placeholder(file.text, text):
        raise GalleyError(
            f"Nothing changed: {comment!r} stands in place of real lines, which would be lost. "
            "Write them out, or use edit_file on just the lines that change."
        )
    if not file.is_utf8 and (added := _beyond_ascii(text) - _beyond_ascii(file.text)):
        raise GalleyError(
            f"{name} is not UTF-8, and its encoding is unknown, so {next(iter(added))!r} cannot be put into it. "
            "Nothing changed. Keep to ASCII, with escapes, or ask the user to open the file in their editor."
        )
    return File(text, file.mode)


def _beyond_ascii(text: str) -> Counter[str]:
    return Counter(re.findall(_DECODED, text))
