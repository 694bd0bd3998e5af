"""The limits that make every run end: a budget of steps, money, tokens and time, and a loop detector."""

import asyncio
import contextlib
import json
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence

from galley.events import Outcome, Usage
from galley.model.types import Call
from galley.settings import Settings
from galley.text.format import count
from galley.tools.registry import Output


class RunEnded(Exception):  # noqa: N818  Reaching a limit is no error.
    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome: Outcome = outcome


class Budget:
    """What a run has spent, against its limits. Its helpers draw on the same budget."""

    def __init__(self, settings: Settings) -> None:
        self.steps = 0
        self.usage = Usage()
        self._settings = settings
        self._known_cost = 0.0
        self._timeout: asyncio.Timeout | None = None
        self._waiting = 0
        self._seconds_left = 0.0

    @property
    def steps_left(self) -> int:
        return self._settings.max_steps - self.steps

    def spend(self, usage: Usage) -> None:
        self.usage += usage
        self._known_cost += usage.cost or 0.0

    def check(self) -> None:
        settings = self._settings
        if self.steps_left <= 0:
            raise _limit(count(settings.max_steps, "step"), "max_steps")
        if self._known_cost >= settings.max_cost:
            raise _limit(f"${settings.max_cost:g}", "max_cost")
        if self.usage.tokens >= settings.max_tokens:
            raise _limit(f"{settings.max_tokens:,} tokens", "max_tokens")

    @contextlib.asynccontextmanager
    async def timed(self) -> AsyncIterator[None]:
        timeout = self._timeout = asyncio.timeout(self._settings.max_minutes * 60)
        try:
            async with timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                raise _limit(f"{self._settings.max_minutes:g} minutes", "max_minutes") from None
            raise
        finally:
            self._timeout = None

    @contextlib.contextmanager
    def waiting_for_user(self) -> Iterator[None]:
        now = asyncio.get_running_loop().time
        if self._timeout and not self._waiting and not self._timeout.expired():
            self._seconds_left = (self._timeout.when() or 0) - now()
            self._timeout.reschedule(None)
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            if self._timeout and not self._waiting and not self._timeout.expired():
                self._timeout.reschedule(now() + self._seconds_left)


def _limit(amount: str, setting: str) -> RunEnded:
    return RunEnded("limit", f"The run reached its limit of {amount}. Continue it, or raise `{setting}`.")


class StuckDetector:
    """Detects a model that goes in circles, by counting steps in a row that repeat one of the last six."""

    WARN_AT, STOP_AT = 2, 4
    WARNING = "You keep making the same calls with the same results. Try something else, or stop and say why."

    def __init__(self) -> None:
        self._recent: deque[int] = deque(maxlen=6)
        self._repeats = 0

    def warning(self, results: Sequence[tuple[Call, Output]], revision: int) -> str | None:
        calls = [(call.name, json.dumps(call.input, sort_keys=True), output.text) for call, output in results]
        step = hash((revision, *calls))
        self._repeats = self._repeats + 1 if step in self._recent else 0
        self._recent.append(step)
        if self._repeats >= self.STOP_AT:
            raise RunEnded("stuck", "The model kept repeating the same calls, even after a warning.")
        return self.WARNING if self._repeats == self.WARN_AT else None
