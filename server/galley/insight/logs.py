"""Finding session logs, wherever they are, and deleting old ones."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from galley.errors import GalleyError, UsageError
from galley.insight.evals.results import evals_folder
from galley.store.sessions import SessionStore, SessionSummary
from galley.workspace.folders import state_folder


@dataclass(frozen=True)
class OldSession:
    summary: SessionSummary
    size: int
    kept_because: str


def workspace_stores() -> list[SessionStore]:
    return [SessionStore.at(folder) for folder in sorted(state_folder().glob("workspaces/*/sessions"))]


def eval_stores() -> list[SessionStore]:
    return [SessionStore.at(folder) for folder in sorted(evals_folder().glob("*")) if folder.is_dir()]


def find_log(root: str, name: str | None) -> Path:
    """A session of any workspace or eval by its id, a log by its path, or this workspace's latest."""
    own = SessionStore(root)
    if name is None:
        if ids := own.ids():
            return own.path_of(ids[0])
        raise UsageError("This folder has no sessions yet. Run a task first.")
    if re.fullmatch(r"[\w-]{1,64}", name):
        for store in (own, *workspace_stores(), *eval_stores()):
            if store.path_of(name).is_file():
                return store.path_of(name)
    if os.path.isfile(name):
        return Path(name)
    raise UsageError(f"{name!r} is neither a session nor a log file. `galley sessions` lists this folder's.")


def prune(store: SessionStore, before: float, *, force: bool, dry_run: bool) -> Iterator[OldSession]:
    """Delete the sessions last used before that time. Without `force`, those that may hold work stay."""
    for summary in reversed(store.summaries()):
        if summary.updated >= before:
            break
        size, reason = 0, ""
        with contextlib.suppress(OSError):
            size = store.path_of(summary.session).stat().st_size
        if summary.files and not force:
            reason = "Its draft has pending changes; --force deletes those too."
        elif not (summary.runs or force):
            reason = summary.title
        if not reason:
            try:
                if dry_run:
                    store.hold(summary.session)()
                else:
                    store.delete(summary.session)
            except GalleyError as error:
                reason = str(error)
        yield OldSession(summary, size, reason)
