"""Image blocks for the model. They are validated first, since one that the API rejects spoils the whole history."""

import base64
import struct

from galley.changes import File
from galley.errors import GalleyError
from galley.events import Block

# The API takes 5 MB of base64, and 8,000 pixels a side.
MAX_BYTES = 3_750_000
MAX_PIXELS = 8000

_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def image_block(name: str, file: File) -> Block | None:
    """The file as an image block, or None if its content is no PNG, JPEG, GIF or WebP."""
    kind = None if file.is_text else _kind(File(file.text[:12]).to_bytes())
    if kind is None:
        return None
    data = file.to_bytes()
    try:
        sides = _sides(kind, data)
    except struct.error:
        sides = (0, 0)
    if not all(sides):
        raise GalleyError(f"{name} is a damaged {kind.upper()} image.")
    if len(data) > MAX_BYTES or max(sides) > MAX_PIXELS:
        raise GalleyError(
            f"{name} is over the limit for an image: {MAX_BYTES / 1e6} MB, and {MAX_PIXELS:,} pixels a side. "
            "Make a smaller copy in run_shell."
        )
    source = {"type": "base64", "media_type": f"image/{kind}", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def _kind(head: bytes) -> str | None:
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "webp"
    marks = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}
    return next((kind for mark, kind in marks.items() if head.startswith(mark)), None)


def _sides(kind: str, data: bytes) -> tuple[int, ...]:
    if kind == "png":
        return struct.unpack_from(">II", data, 16) if b"IEND" in data else (0, 0)
    if kind == "gif":
        return struct.unpack_from("<HH", data, 6)
    if kind == "jpeg":
        position = 2
        while (segment := struct.unpack_from(">xBH", data, position))[0] not in _JPEG_FRAMES:
            position += 1 if segment[0] == 0xFF else 2 + segment[1]
        return struct.unpack_from(">HH", data, position + 5)
    if data[12:16] == b"VP8X":
        return tuple(int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24))
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
