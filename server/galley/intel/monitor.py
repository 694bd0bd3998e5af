"""Keeps one server's verdict on the draft current, in the background."""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

from galley.errors import GalleyError
from galley.events import Problem
from galley.intel.checker import Checker, Verdict
from galley.intel.server import Server
from galley.intel.snapshot import Snapshot

log = logging.getLogger(__name__)

STEP_SECONDS = 1.5
"""How long a step waits for a server that is warm, and was this quick the last time."""


class Monitor:
    def __init__(self, server: Server, on_verdict: Callable[[], None]) -> None:
        self.server = server
        self._checker = Checker(server)
        self.verdict: Verdict | None = None
        """None while it is not known for the draft as it is now."""
        self.work: asyncio.Task[None] | None = None
        self._on_verdict = on_verdict
        self._is_checking = False
        self._first: asyncio.Future[None] | None = None
        self._was_late = self._first_was_late = False
        self._told: Counter[tuple[str, str]] = Counter()

    def worth_waiting_for(self) -> asyncio.Future[None] | None:
        """The whole check, or else its first verdict, if that came in time when it was last waited for."""
        if not self.server.is_warm or self._first_was_late:
            return None
        return self._first if self._was_late else self.work

    @property
    def is_complete(self) -> bool:
        return bool(self.verdict and self.verdict.is_final)

    def warm_up(self, snapshot: Snapshot, path: str) -> None:
        """Have it load the project while the model decides on its edit."""

        async def load() -> None:
            with contextlib.suppress(GalleyError):
                await self._checker.diagnostics_of(snapshot, path)

        if not (self.server.is_warm or self.is_busy):
            self._start(load())

    @property
    def is_busy(self) -> bool:
        return bool(self.work and not self.work.done())

    def check(self, snapshot: Snapshot, workspace_changes: int) -> None:
        """Whatever it was still finding out about an earlier draft is dropped."""
        self.verdict, self._is_checking = None, True
        self._first = asyncio.Future()
        self._start(self._check(snapshot, workspace_changes, self._first))

    def clear(self) -> None:
        """The draft has no file for this server any more."""
        if self.work and self._is_checking:
            self.work.cancel()
        self.verdict, self._is_checking = None, False
        self._told.clear()

    def note_overrun(self) -> None:
        self._was_late, self._first_was_late = True, self.verdict is None

    def take_untold(self) -> list[Problem]:
        """An error that went away and came back is told again; one that only moved is not."""
        if self.verdict is None:
            return []
        earlier, self._told, untold = self._told, Counter(), []
        for problem in self.verdict.problems:
            key = problem.path, problem.message
            self._told[key] += 1
            if self._told[key] > earlier[key]:
                untold.append(problem)
        if not self.verdict.is_final:
            self._told |= earlier
        return untold

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        if self.work:
            self.work.cancel()
        self.work = asyncio.create_task(work, name=f"check with {self.server.profile.name}")

    async def _check(self, snapshot: Snapshot, workspace_changes: int, first: asyncio.Future[None]) -> None:
        was_warm, started = self.server.is_warm, time.monotonic()
        try:
            async for verdict in self._checker.check(snapshot, workspace_changes):
                self.verdict = verdict
                is_late = was_warm and time.monotonic() - started > STEP_SECONDS
                if not first.done():
                    self._first_was_late = is_late
                    first.set_result(None)
                if verdict.is_final:
                    self._was_late = is_late
                self._on_verdict()
        except GalleyError as error:
            log.debug("The draft was not checked: %s", error)
            first.cancel()
            self._on_verdict()
