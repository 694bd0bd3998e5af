"""The lock that allows one apply at a time in a project, across sessions and processes."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence

import filelock

from galley.errors import GalleyError
from galley.workspace.folders import make_private, state_folder
from galley.workspace.git import repository_above


@contextlib.contextmanager
def apply_lock(roots: Sequence[str]) -> Iterator[None]:
    """Hold the lock, or refuse at once. Waiting would apply hunks to files that nobody reviewed or checked."""
    with contextlib.ExitStack() as held:
        try:
            # A Galley in a subfolder of the repository takes the same lock.
            for project in {found.top if (found := repository_above(root)) else root for root in roots}:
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
