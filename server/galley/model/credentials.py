"""The API key that `galley login` stores, and which credentials the SDK's client is given."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from galley.errors import GalleyError
from galley.workspace.environ import environ
from galley.workspace.folders import make_private, state_folder

KEY, TOKEN, ADDRESS = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"
DEFAULT_ADDRESS = "https://api.anthropic.com"
_PROVIDER_VARIABLES = {"bedrock": ("AWS_",), "vertex": ("GOOGLE_", "CLOUD_ML_")}


class Credentials(NamedTuple):
    """Arguments for the SDK's client. In place of a None, it looks for its own."""

    api_key: str | None
    auth_token: str | None
    base_url: str | None


def key_file() -> Path:
    return state_folder() / "api-keys.json"


def stored_keys() -> dict[str, str]:
    """By the address that each was stored for, so that a key never goes to another."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(key_file().read_bytes(), type=dict[str, str])
    return {}


def store_key(key: str | None) -> None:
    """Keep a key for the current address or, with None, forget it."""
    keys = stored_keys() | {os.environ.get(ADDRESS) or DEFAULT_ADDRESS: key}
    try:
        make_private(key_file().parent)
        key_file().touch(0o600)
        key_file().write_bytes(msgspec.json.encode({address: each for address, each in keys.items() if each}))
    except OSError as error:
        raise GalleyError(f"Cannot write {key_file()}: {error.strerror}.") from error


def current_credentials() -> Credentials:
    """Those in the environment of the work under way, or else the stored key."""
    key, token, address = (environ().get(name) or None for name in (KEY, TOKEN, ADDRESS))
    if (key or token) and all(environ().get(name) == os.environ.get(name) for name in (KEY, TOKEN, ADDRESS)):
        return Credentials(None, None, address)
    if not (key or token):
        key = stored_keys().get(address or DEFAULT_ADDRESS)
    # For a None the SDK reads this process's variables, which a terminal that joined it must not inherit.
    if not (key or token) and (os.environ.get(KEY) or os.environ.get(TOKEN)):
        key = ""
    if not address and os.environ.get(ADDRESS):
        address = DEFAULT_ADDRESS
    return Credentials(key, None if key else token, address)


def unshared_variables(provider: str, theirs: Mapping[str, str]) -> list[str]:
    """The variables that differ from this process's, and that the SDK reads only from the process."""
    prefixes = ("ANTHROPIC_", *_PROVIDER_VARIABLES.get(provider, ()))
    passed_on = (KEY, TOKEN, ADDRESS) if provider == "anthropic" else ()
    names = {name for name in (*theirs, *os.environ) if name.startswith(prefixes) and name not in passed_on}
    return sorted(name for name in names if theirs.get(name) != os.environ.get(name))
