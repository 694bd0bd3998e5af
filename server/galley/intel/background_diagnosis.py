"""Runs one server's diagnosis of the draft as a background task, and remembers what the model was told."""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

from galley.errors import GalleyError
from galley.events import Problem
from galley.intel.diagnosis import Diagnoser, Findings, file_problems
from galley.intel.server_process import ServerProcess
from galley.intel.snapshot import Snapshot

log = logging.getLogger(__name__)

STEP_SECONDS = 1.5
"""How long a step waits for a server that is warm, and was this quick the last time."""


class BackgroundDiagnosis:
    def __init__(self, server: ServerProcess, on_findings: Callable[[], None]) -> None:
        self.server = server
        self._diagnoser = Diagnoser(server)
        self.findings: Findings | None = None
        """The latest result for the current draft, or None if there is none yet."""
        self.work: asyncio.Task[None] | None = None
        self._on_findings = on_findings
        self._is_diagnosing = False
        self._first: asyncio.Future[None] | None = None
        self._was_late = self._first_was_late = False
        self._told: Counter[tuple[str, str]] = Counter()

    def worth_waiting_for(self) -> asyncio.Future[None] | None:
        """What a step should wait for: the whole diagnosis, only its first batch, or nothing.

        It is the most that arrived within `STEP_SECONDS` the last time.
        """
        if not self.server.is_warm or self._first_was_late:
            return None
        return self._first if self._was_late else self.work

    @property
    def is_complete(self) -> bool:
        return bool(self.findings and self.findings.is_final)

    def warm_up(self, snapshot: Snapshot, path: str) -> None:
        """Make the server load the project while the model decides on its edit."""

        async def load() -> None:
            with contextlib.suppress(GalleyError):
                await file_problems(self.server, snapshot, path)

        if not (self.server.is_warm or self.is_busy):
            self._start(load())

    @property
    def is_busy(self) -> bool:
        return bool(self.work and not self.work.done())

    def diagnose(self, snapshot: Snapshot, workspace_changes: int) -> None:
        """Start diagnosing this draft, and cancel the work on an earlier one."""
        self.findings, self._is_diagnosing = None, True
        self._first = asyncio.Future()
        self._start(self._diagnose(snapshot, workspace_changes, self._first))

    def clear(self) -> None:
        """Forget the findings, because the draft no longer has a file for this server."""
        if self.work and self._is_diagnosing:
            self.work.cancel()
        self.findings, self._is_diagnosing = None, False
        self._told.clear()

    def note_overrun(self) -> None:
        self._was_late, self._first_was_late = True, self.findings is None

    def take_untold(self) -> list[Problem]:
        """The errors that the model has not been told. One that came back counts; one that only moved does not."""
        if self.findings is None:
            return []
        earlier, self._told, untold = self._told, Counter(), []
        for problem in self.findings.problems:
            key = problem.path, problem.message
            self._told[key] += 1
            if self._told[key] > earlier[key]:
                untold.append(problem)
        if not self.findings.is_final:
            self._told |= earlier
        return untold

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        if self.work:
            self.work.cancel()
        self.work = asyncio.create_task(work, name=f"check with {self.server.profile.name}")

    async def _diagnose(
        self, snapshot: Snapshot, workspace_changes: int, first: asyncio.Future[None]
    ) -> None:
        was_warm, started = self.server.is_warm, time.monotonic()
        try:
            async for findings in self._diagnoser.diagnose(snapshot, workspace_changes):
                self.findings = findings
                is_late = was_warm and time.monotonic() - started > STEP_SECONDS
                if not first.done():
                    self._first_was_late = is_late
                    first.set_result(None)
                if findings.is_final:
                    self._was_late = is_late
                self._on_findings()
        except GalleyError as error:
            log.debug("The draft was not checked: %s", error)
            first.cancel()
            self._on_findings()
