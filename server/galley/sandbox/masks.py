"""What a command finds in the place of a secret file."""

import os
import re

from galley.changes import File
from galley.errors import GalleyError
from galley.workspace.disk import read_file, stamp_of
from galley.workspace.git import Repository, is_blob, text_of
from galley.workspace.known_secrets import values_in_file
from galley.workspace.workspace import Workspace

WITHHELD = File("# Galley withholds this file as a secret.\n")
"""A comment and not a gap, since scripts and makefiles fail on a missing `.env`."""

_TOOL_SETTINGS = (".npmrc", ".pypirc", ".yarnrc", ".yarnrc.yml", ".my.cnf")
_CREDENTIAL = re.compile(r"auth|token|pass|secret|key|cert$", re.IGNORECASE)


def tool_settings(path: str) -> File | None:
    """A tool's settings file without its credentials, so that npm, say, still uses the user's registry."""
    if os.path.basename(path) not in _TOOL_SETTINGS:
        return None
    kept, secret_depth = ["# Galley withholds the credentials in this file."], None
    for line in text_of(path).removeprefix("\ufeff").splitlines():
        depth = len(line) - len(line.lstrip())
        # A value may go on in lines that are indented further.
        if line.lstrip()[:1] in ("", "#", ";") or (secret_depth is not None and depth > secret_depth):
            continue
        name = re.split(r"=|:?\s|:$", line.strip())[0].rpartition("/:")[2]
        secret_depth = depth if _CREDENTIAL.search(name) else None
        if secret_depth is None:
            kept.append(re.sub(r"://[^/\s]*@", "://", line))
    return File("\n".join(kept) + "\n")


class Masks:
    """Masking a file that git tracks protects nothing, and breaks tests and `git status`.

    So commands get what git has stored for it, and only a change that git does not have yet is withheld.
    The stored version may have other secrets than the file on disk, so the redactor learns them.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._stored: dict[str, tuple[object, File | None]] = {}

    def of(self, path: str, repository: Repository | None) -> File | None:
        """None where the real file may be shown."""
        if not (repository and repository.tracks(path)):
            return tool_settings(path) or WITHHELD
        stamps = stamp_of(path), repository.index_stamp()
        if self._stored.get(path, (None,))[0] != stamps:
            self._stored[path] = stamps, (stored := _as_stored(path, repository))
            if stored:
                self._workspace.redactor.add(values_in_file(path, stored.text, self._workspace.policy))
        return self._stored[path][1]


def _as_stored(path: str, repository: Repository) -> File | None:
    blob, stored = repository.staged(path) or (None, WITHHELD)
    try:
        return None if blob and is_blob(read_file(path), blob) else stored
    except GalleyError:
        return stored
