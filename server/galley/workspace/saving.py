"""The bytes that an editor will save for an open file.

The protocol gives only a buffer's text. The editor keeps the encoding, the BOM and perhaps the line endings
to itself, and writes them as it found them, so they are taken from the file on disk.
"""

import codecs
import contextlib
from collections.abc import Mapping

from galley.changes import File
from galley.errors import GalleyError
from galley.text.lines import BOM
from galley.workspace.workspace import Workspace

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LEGACY = (
    "cp1252", "latin-1", "iso8859-15", "cp1250", "iso8859-2", "cp1251", "koi8-r", "cp1253", "cp1254", "cp1255",
    "cp1256", "cp1257", "cp874", "cp932", "euc-jp", "gb18030", "cp950", "cp949",
)  # fmt: skip


def as_saved(snapshot: Mapping[str, File | None], workspace: Workspace) -> dict[str, File | None]:
    saved = dict(snapshot)
    for path, file in snapshot.items():
        # Where the disk counts in place of the buffer, the text has the file's own bytes already.
        is_from_buffer = path in workspace.buffers and not workspace.ignores_buffer(path)
        if file and is_from_buffer and (disk := workspace.read_disk(path)):
            try:
                saved[path] = File.from_bytes(_encoded(file.text, disk), file.mode)
            except UnicodeError as error:
                name = workspace.policy.display(path)
                raise GalleyError(
                    f"{name} is not UTF-8, and Galley cannot tell how your editor will save it. Save it as UTF-8."
                ) from error
    return saved


def _encoded(text: str, disk: File) -> bytes:
    data = disk.to_bytes()
    mark = next(filter(data.startswith, _MARKS), b"")
    encoding = _MARKS[mark] if mark else "utf-8" if disk.is_utf8 else _opened_as(text, data)
    before = data.decode(encoding, "replace")
    if "\r" not in text and 0 < before.count("\r\n") == before.count("\n"):
        text = text.replace("\n", "\r\n")
    return mark + (text.removeprefix(BOM) if mark else text).encode(encoding, "surrogateescape")


def _opened_as(text: str, data: bytes) -> str:
    """The encoding that the editor used: the one in which the file has the most of the buffer's accented lines."""
    accented = {line for line in text.splitlines() if not line.isascii()}
    shared = {}
    for encoding in _LEGACY:
        with contextlib.suppress(UnicodeError):
            shared[encoding] = len(accented.intersection(data.decode(encoding).splitlines()))
    best = max(shared, key=shared.__getitem__)
    # With no such line, only plain ASCII is certain.
    return best if shared[best] else "ascii"
