"""Where a workspace's sessions are stored: finding, listing, holding and deleting them."""

import contextlib
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Self

from galley.errors import GalleyError, UsageError
from galley.events import Data, DraftChanged, Outcome, RunFinished, RunStarted
from galley.store.log import exact_path, read_log
from galley.workspace.folders import make_private, state_folder

NO_TASK = "(no task yet)"
TYPED_AHEAD_SECONDS = 60
"""The prompt takes a first task while Galley is still starting."""


class SessionSummary(Data, kw_only=True):
    session: str
    title: str
    """Its first task, or why its log cannot be read."""
    updated: float
    runs: int = 0
    outcome: Outcome | None = None
    """Of its last run; None if that has not ended."""
    running: bool = False
    files: int = 0
    """In its draft."""
    cost: float | None = 0.0


def workspace_folder(root: str) -> Path:
    """The folder for all that is stored about the workspace whose first root is `root`."""
    return state_folder() / "workspaces" / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


class SessionStore:
    def __init__(self, root: str) -> None:
        self.folder = workspace_folder(root) / "sessions"

    @classmethod
    def at(cls, folder: Path) -> Self:
        """A store in any folder, such as beside an eval's result."""
        store = cls("")
        store.folder = folder
        return store

    @staticmethod
    def new_id() -> str:
        return f"{time.strftime('%y%m%d-%H%M')}-{os.urandom(3).hex()}"

    def path_of(self, session: str) -> Path:
        return self.folder / f"{session}.jsonl"

    @property
    def typed(self) -> Path:
        """What was sent in terminal conversations, in the format of prompt_toolkit's history."""
        return self.folder.parent / "typed.txt"

    def outputs_of(self, session: str) -> Path:
        return self.folder / f"{session}.outputs"

    def ids(self) -> list[str]:
        """The most recently used first."""
        times = {}
        for path in self.folder.glob("*.jsonl"):
            with contextlib.suppress(FileNotFoundError):
                times[path.stem] = path.stat().st_mtime_ns
        return sorted(times, key=times.__getitem__, reverse=True)

    def find(self, session: str) -> Path:
        if not (re.fullmatch(r"[\w-]{1,64}", session) and self.path_of(session).is_file()):
            raise UsageError(f"This workspace has no session {session!r}. `galley sessions` lists them.")
        return self.path_of(session)

    def folders_of(self, session: str) -> list[str]:
        """The workspace's other folders when the session began, as far as they still exist."""
        roots = read_log(self.find(session), only=(RunStarted,)).header.roots
        return [each for each in roots[1:] if os.path.isdir(each)]

    def hold(self, session: str) -> Callable[[], None]:
        """Lock the session against other processes, until the returned function is called or this process ends."""
        import filelock  # Listing sessions need not wait for this import.

        lock = filelock.FileLock(self.folder / f"{session}.lock", mode=0o600, thread_local=False)
        try:
            make_private(self.folder)
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise GalleyError(f"Session {session} is open in another Galley. Close it there first.") from None
        except OSError as error:
            raise GalleyError(
                f"Cannot store sessions in {self.folder}: {error.strerror}. Make that folder writable."
            ) from error

        def release() -> None:
            lock.release()
            with contextlib.suppress(OSError):
                if not self.path_of(session).exists():
                    os.unlink(lock.lock_file)

        return release

    def delete(self, session: str) -> None:
        path = self.find(session)
        release = self.hold(session)
        try:
            self._forget_typed(path)
            shutil.rmtree(self.outputs_of(session), ignore_errors=True)
            path.unlink()
            exact_path(path).unlink(missing_ok=True)
        except OSError as error:
            raise GalleyError(f"Cannot delete {path}: {error.strerror}.") from error
        finally:
            release()

    def _forget_typed(self, log: Path) -> None:
        """Drop what was typed while this session was in use. The entries have a time, but name no session."""
        if not self.typed.exists():
            return
        first = 86_400.0  # Windows has no local time for 0.
        with contextlib.suppress(GalleyError, IndexError):
            first = read_log(log, only=(RunStarted,)).events[0].time - TYPED_AHEAD_SECONDS
        since, until = (
            str(datetime.fromtimestamp(each)).encode() for each in (first, log.stat().st_mtime + 1)
        )
        head, *entries = self.typed.read_bytes().split(b"\n# ")
        self.typed.write_bytes(
            b"\n# ".join([head, *(each for each in entries if not since <= each <= until)])
        )

    def summaries(self) -> list[SessionSummary]:
        """One for each session, the most recently used first."""
        summaries = []
        for session in self.ids():
            # It may be deleted meanwhile.
            with contextlib.suppress(FileNotFoundError):
                summaries.append(self._summary(session))
        return summaries

    def _summary(self, session: str) -> SessionSummary:
        path = self.path_of(session)
        summary = SessionSummary(session=session, title="", updated=path.stat().st_mtime)
        try:
            events = read_log(path, only=(RunStarted, RunFinished, DraftChanged)).events
        except GalleyError as error:
            summary.title = str(error)
            return summary
        pending: dict[str, bool] = {}
        for event in events:
            if isinstance(event, RunStarted):
                summary.title = summary.title or " ".join(event.task.split())[:200]
                summary.runs += 1
                summary.outcome = None
            elif isinstance(event, RunFinished):
                summary.outcome = event.outcome
                cost = event.usage.cost
                summary.cost = None if cost is None or summary.cost is None else summary.cost + cost
            elif isinstance(event, DraftChanged):
                pending |= {path: bool(change and change.hunks) for path, change in event.changes.items()}
        summary.title = summary.title or NO_TASK
        summary.files = sum(pending.values())
        return summary
