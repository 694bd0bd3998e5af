"""Image blocks for the model. They are validated first, since one that the API rejects spoils the whole history."""

import base64
import io
import re
import warnings

from PIL import Image

from galley.changes import File
from galley.errors import GalleyError
from galley.events import Block

# The API takes 5 MB of base64, and 8,000 pixels a side.
MAX_BYTES = 3_750_000
MAX_PIXELS = 8000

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
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=[kind]) as image:
            side = max(image.size)
            image.verify()
    except Image.DecompressionBombError:
        side = MAX_PIXELS + 1
    except (OSError, SyntaxError, ValueError, LookupError) as error:
        raise GalleyError(f"{name} is a damaged {kind.upper()} image.") from error
    if len(data) > MAX_BYTES or side > MAX_PIXELS:
        raise GalleyError(
            f"{name} is over the limit for an image: {MAX_BYTES / 1e6} MB, and {MAX_PIXELS:,} pixels a side. "
            "Make a smaller copy in run_shell."
        )
    source = {"type": "base64", "media_type": f"image/{kind}", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}
