"""Finding session logs, wherever they are."""

import os
import re
from pathlib import Path

from galley.errors import UsageError
from galley.insight.evals.results import evals_folder
from galley.store.sessions import SessionStore
from galley.workspace.folders import state_folder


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
