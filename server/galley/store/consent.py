"""What the user has agreed to for one workspace. It is stored outside it, where no project can write."""

import json

import msgspec

from galley.changes import File
from galley.errors import GalleyError
from galley.settings import Permission
from galley.store.sessions import workspace_folder
from galley.workspace.disk import write_file
from galley.workspace.folders import make_private

FORMAT = 1


class _Format(msgspec.Struct, kw_only=True):
    format: int = FORMAT


class Consent(_Format, kw_only=True):
    trusted: str | None = None
    """The digest of the project settings that they trusted, which is empty where there were none."""
    trusted_mcp: str | None = None
    """The same for the project's `.mcp.json`."""
    always: dict[Permission, list[str]] = {}


def load_consent(root: str) -> Consent:
    path = workspace_folder(root) / "consent.json"
    try:
        record = json.loads(path.read_bytes())
        # A newer one may have permissions that this Galley does not know, and must not be called damaged.
        if msgspec.convert(record, _Format).format > FORMAT:
            raise GalleyError(f"{path} is from a newer Galley. Upgrade Galley to use it.")
        return msgspec.convert(record, Consent)
    except (FileNotFoundError, NotADirectoryError):
        return Consent()
    except (OSError, ValueError) as error:
        raise GalleyError(f"Cannot read {path}: {error}. Delete it, and Galley will ask again.") from error


def save_consent(root: str, consent: Consent) -> None:
    path = workspace_folder(root) / "consent.json"
    try:
        make_private(path.parent)
        write_file(str(path), File(json.dumps(msgspec.to_builtins(consent), indent=2), 0o100600))
    except OSError as error:
        raise GalleyError(f"Cannot write {path}: {error.strerror}.") from error
