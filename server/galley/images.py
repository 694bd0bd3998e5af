"""Image blocks for the model. They are validated first, since one that the API rejects spoils the whole history."""

import base64
import io
import re
import warnings

from PIL import Image, ImageOps

from galley.changes import File
from galley.errors import GalleyError
from galley.events import Block

MAX_BYTES = 3_750_000
"""The API takes 5 MB of base64."""
MAX_PIXELS = 2000
"""On a side. The API takes no more once a request has many images, and a history only gains them."""

_MARKS = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)", re.DOTALL
)


def image_block(name: str, file: File) -> Block | None:
    """The file as an image block, or None if its content is no PNG, JPEG, GIF or WebP."""
    mark = None if file.is_text else _MARKS.match(File(file.text[:12]).to_bytes())
    if not (mark and (kind := mark.lastgroup)):
        return None
    data = file.to_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            with Image.open(io.BytesIO(data), formats=[kind]) as image:
                is_large = len(data) > MAX_BYTES or max(image.size) > MAX_PIXELS
                image.verify()
            if is_large:
                kind, data = _scaled_down(data, kind)
    except Image.DecompressionBombError as error:
        raise GalleyError(f"{name} has too many pixels to be scaled down. Crop it in run_shell.") from error
    except (OSError, SyntaxError, ValueError, LookupError) as error:
        raise GalleyError(f"{name} is a damaged {kind.upper()} image.") from error
    source = {"type": "base64", "media_type": f"image/{kind}", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def _scaled_down(data: bytes, kind: str) -> tuple[str, bytes]:
    """As a PNG, which keeps a screenshot's text sharp, or as a JPEG if that would still be too large."""
    with Image.open(io.BytesIO(data), formats=[kind]) as image:
        image.thumbnail((MAX_PIXELS, MAX_PIXELS))
        upright = ImageOps.exif_transpose(image).convert("RGBA")
    upright.save(png := io.BytesIO(), "png", compress_level=3)
    if kind != "jpeg" and png.tell() <= MAX_BYTES:
        return "png", png.getvalue()
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    on_white.convert("RGB").save(jpeg := io.BytesIO(), "jpeg", quality=80)
    return "jpeg", jpeg.getvalue()
