"""The files of Galley's documents, in `.galley/`. A cloned project may bring that folder, so links are refused."""

import contextlib
import os
import re
from pathlib import Path

import psutil

from galley.errors import GalleyError
from galley.workspace.folders import SCRATCH

_NAME = re.compile(r"(?:review|transcript|sessions)-(\d{1,9})-\d+\.(?:diff|txt)(?:\.new)?")


def document_path(root: str, kind: str, number: int) -> str:
    """The name has the process's id, so that two editors in one project keep apart."""
    return os.path.join(
        root, SCRATCH, f"{kind}-{os.getpid()}-{number}.{'diff' if kind == 'review' else 'txt'}"
    )


def write_document(path: str, text: str) -> None:
    folder, temporary = Path(path).parent, Path(f"{path}.new")
    try:
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
        if not _is_real(folder):
            raise GalleyError(f"{folder} is a link or a file. Remove it: Galley keeps its documents there.")
        with contextlib.suppress(FileExistsError):
            _create(folder / ".gitignore", "*\n", 0o666)
        temporary.unlink(missing_ok=True)
        _create(temporary, text, 0o600)
        temporary.replace(path)
    except OSError as error:
        raise GalleyError(f"Cannot write Galley's documents in {folder}: {error.strerror}.") from error


def remove_document(path: str) -> None:
    """Delete a document, and with the last one the folder."""
    with contextlib.suppress(OSError):
        if _is_real(folder := Path(path).parent):
            Path(path).unlink(missing_ok=True)
            if os.listdir(folder) == [".gitignore"]:
                (folder / ".gitignore").unlink()
                folder.rmdir()


def remove_abandoned(root: str) -> None:
    """Delete the documents of servers that were killed."""
    for path in Path(root, SCRATCH).glob("*-*-*"):
        if (match := _NAME.fullmatch(path.name)) and not psutil.pid_exists(int(match[1])):
            remove_document(str(path))


def _is_real(folder: Path) -> bool:
    return folder.is_dir() and os.path.realpath(folder) == str(folder)


def _create(path: Path, text: str, mode: int) -> None:
    """Create a new file. Exclusive creation fails at a link instead of following it."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
        stream.write(text.encode())
