"""The lock that allows one apply at a time in a project, across sessions and processes."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from galley.errors import GalleyError
from galley.workspace.folders import make_private, state_folder


@contextlib.contextmanager
def apply_lock(roots: Sequence[str]) -> Iterator[None]:
    """Hold the lock, or refuse at once. Waiting would apply hunks to files that nobody reviewed or checked."""
    with contextlib.ExitStack() as held:
        try:
            for project in {_project_of(Path(root)) for root in roots}:
                name = hashlib.sha256(os.fsencode(project)).hexdigest()[:16]
                lock = filelock.FileLock(make_private(state_folder() / "locks") / name, mode=0o600)
                held.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            raise GalleyError(
                "Another apply is being written, or is still waiting for the editor. Try again when it is done."
            ) from None
        except OSError as error:
            raise GalleyError(f"Cannot make a lock in {state_folder()}: {error.strerror}.") from error
        yield


def _project_of(root: Path) -> Path:
    """The repository that `root` lies in, if any, so that a Galley in a subfolder takes the same lock."""
    return next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
