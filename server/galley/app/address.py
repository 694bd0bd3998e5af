"""How a terminal finds the editor's server for its folder, and opens the connection.

Each server leaves an address in Galley's state folder, which commands cannot read. This module loads almost
nothing, so that `galley run --editor` can send its task before it loads the rest.
"""

import contextlib
import json
import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from galley import __version__
from galley.errors import GalleyError
from galley.workspace.folders import state_folder

CONNECT_SECONDS = 2


class Address(NamedTuple):
    root: str
    editor: str
    version: str
    socket: str
    token: str
    """A terminal proves with it that it can read the state folder."""


def address_folder() -> Path:
    return state_folder() / "editors"


def connect(root: str, hello: Mapping[str, Any]) -> socket.socket | None:
    """Greet the server of the editor that was typed in last. None if no editor has this folder open."""
    other_version = None
    for path, address in _addresses(root):
        if (connection := _dial(address.socket)) is None:
            # Its server was killed.
            for left in (path, Path(address.socket)):
                with contextlib.suppress(OSError):
                    left.unlink()
        elif address.version != __version__:
            connection.close()
            other_version = address
        else:
            connection.sendall(encode({**hello, "token": address.token, "environment": dict(os.environ)}))
            return connection
    if other_version:
        raise GalleyError(
            f"{other_version.editor} runs Galley {other_version.version}, and this is {__version__}. "
            "To join it, install the same version in both and restart the editor."
        )
    return None


def encode(message: Mapping[str, Any]) -> bytes:
    """One line of JSON. Unlike msgspec's, this encoder keeps the lone surrogates that stand for stray bytes."""
    return json.dumps(message).encode() + b"\n"


def _addresses(root: str) -> list[tuple[Path, Address]]:
    found = []
    for path in address_folder().glob("*.json"):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            fields = json.loads(path.read_bytes())
            address = Address(*(fields[name] for name in Address._fields))
            if address.root == root:
                found.append((path.stat().st_mtime_ns, path, address))
    return [(path, address) for _, path, address in sorted(found, reverse=True)]


def _dial(path: str) -> socket.socket | None:
    if sys.platform == "win32":
        return None
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(CONNECT_SECONDS)
    try:
        # The greeting holds the user's key, so it must not go to a socket that someone else put there.
        if os.stat(path).st_uid == os.getuid():
            connection.connect(path)
            return connection
    except (FileNotFoundError, ConnectionRefusedError):
        pass
    except OSError as error:
        connection.close()
        raise GalleyError(f"The editor's server does not answer: {error.strerror or error}.") from error
    connection.close()
    return None
