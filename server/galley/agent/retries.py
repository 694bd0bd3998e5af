"""The retry policy: what to do after a reply that ended badly, and when to give up."""

import asyncio
import random
from collections import Counter

from galley.agent.agent import Agent
from galley.agent.compaction import compact, strip_thinking
from galley.agent.limits import RunEnded
from galley.agent.request import ReplyError
from galley.events import ReplyDropped
from galley.model.types import ModelError
from galley.text.display import one_line

FIRST_DELAY_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 30
LONGEST_DELAY_SECONDS = 120
"""The longest `retry-after` that is waited for."""
FREE_RETRIES = 18
"""For a transient error that cost nothing, such as an overload. Their waits add up to about five minutes."""

# For each stop reason: what the user reads, and how often in a row it is tried again.
_STOP_REASONS = {
    "max_tokens": ("The reply was cut off by the output limit, which `max_reply_tokens` sets.", 3),
    "model_context_window_exceeded": ("The reply overflowed the context window.", 2),
    "schema_enforcement_failed": ("The model's tool call did not fit its schema.", 2),
    "refusal": ("The model declined to go on. Rephrase the task, or rewind and try again.", 0),
}
_FAULT_RETRIES = {"transient": 6, "overflow": 2, "invalid_history": 1, "fatal": 0}
_SMALLER_PIECES = (
    "Your last reply was cut off by the output limit, and none of it took effect. "
    "Work in smaller pieces: write a short file and extend it with edits, and keep your thinking and answers brief."
)


class Retries:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._in_a_row: Counter[str] = Counter()

    def clear(self) -> None:
        self._in_a_row.clear()

    async def recover(self, failure: ReplyError) -> None:
        """Prepare the next attempt, or end the run."""
        agent, cause = self._agent, failure.cause
        if isinstance(cause, ModelError):
            kind, reason, retries = str(cause.kind), str(cause), _FAULT_RETRIES[cause.kind]
            if kind == "transient":
                self._in_a_row["paid"] += bool(failure.usage.tokens)
                retries = FREE_RETRIES if self._in_a_row["paid"] <= retries else 0
        else:
            kind = cause
            reason, retries = _STOP_REASONS.get(
                cause, (f"The reply ended for an unknown reason: {cause}.", 0)
            )
            reason += f" The API says: {one_line(failure.explanation, 600)}" * bool(failure.explanation)
        self._in_a_row[kind] += 1
        delay = self._delay(cause) if isinstance(cause, ModelError) and kind == "transient" else 0.0
        again = self._in_a_row[kind] <= retries and delay <= LONGEST_DELAY_SECONDS
        reason += " Try again later." * (kind == "transient" and not again)
        agent.context.emit(
            ReplyDropped(
                reason=reason,
                usage=failure.usage,
                seconds=failure.seconds,
                retry_in=delay if again else None,
                stop_reason=cause if isinstance(cause, str) else "",
            )
        )
        if not again:
            raise RunEnded("limit" if kind == "max_tokens" else "failed", reason)
        if kind == "max_tokens":
            agent.tell(_SMALLER_PIECES, "context")
        elif kind == "invalid_history":
            strip_thinking(agent)
        elif kind in ("overflow", "model_context_window_exceeded"):
            await compact(agent, overflows=self._in_a_row[kind])
        await asyncio.sleep(delay)

    def _delay(self, fault: ModelError) -> float:
        if fault.retry_after is not None:
            return fault.retry_after
        doubled = FIRST_DELAY_SECONDS * 2.0 ** (self._in_a_row["transient"] - 1)
        return min(doubled, LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)
