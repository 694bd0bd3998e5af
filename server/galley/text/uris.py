"""`file:` URIs, as editors and language servers write them."""

import os
import re
import sys
from urllib.parse import unquote, urlsplit


def path_named(uri: str) -> str | None:
    """The absolute path, with its links unresolved. None for what is not a file that this machine can open.

    The libraries' own conversions lose bytes that are not UTF-8, and mistake `localhost` or a drive as `c%3A`.
    """
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None
    host = "" if parts.netloc.lower() == "localhost" else unquote(parts.netloc)
    path = unquote(parts.path, errors="surrogateescape")
    if sys.platform == "win32":
        path = (f"//{host}{path}" if host else re.sub("^/(?=[A-Za-z]:)", "", path)).replace("/", "\\")
    elif host:
        return None
    return path if parts.scheme == "file" and "\0" not in path and os.path.isabs(path) else None
