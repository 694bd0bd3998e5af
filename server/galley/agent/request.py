"""Sending one request to the model, and turning its streamed reply into events and tool calls."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from galley.agent.agent import Agent
from galley.agent.calls import ToolCalls
from galley.events import ReplyDropped, ReplyFinished, ReplyProgress, RequestStarted, TextDelta, Usage
from galley.model.types import Call, Delta, ModelError, Progress, Reply, Request

GOOD_STOP_REASONS = ("tool_use", "end_turn", "stop_sequence", "pause_turn")
SLOW_SECONDS = 200


@dataclass
class ReplyError(Exception):
    """A reply that ended badly. `retries.py` decides whether to try again."""

    cause: ModelError | str
    """The error, or the stop reason that the API gave."""
    usage: Usage
    seconds: float
    explanation: str = ""


async def ask_model(agent: Agent, calls: ToolCalls) -> Reply:
    """Stream a reply, starting each call once it is complete. Raise ReplyError unless the reply ends well."""
    emit, budget, now = agent.context.emit, agent.budget, agent.history.now
    # The step is taken first, so that helpers that ask at once cannot overdraw the budget.
    budget.steps += 1
    emit(
        RequestStarted(
            step=budget.steps,
            model=agent.model_name,
            context_window=agent.window,
            output_limit=agent.output_limit,
        )
    )
    started, spent, said = time.monotonic(), Usage(), list[str]()

    def spend(usage: Usage) -> None:
        nonlocal spent
        spent = usage
        budget.spend(usage)

    try:
        request = Request(
            agent.model_name, now.system, now.tools, now.messages, _needs_long_cache(agent), spend
        )
        outcome, first_token = await _stream(agent, request, calls, said)
        seconds = time.monotonic() - started
        spend(outcome.usage)
        if isinstance(outcome, ModelError) or outcome.stop_reason not in GOOD_STOP_REASONS:
            await calls.stop()
    except asyncio.CancelledError:
        seconds = time.monotonic() - started
        emit(ReplyDropped(reason="The run was stopped.", usage=spent, seconds=seconds, text="".join(said)))
        raise
    if isinstance(outcome, ModelError):
        budget.steps -= 1
        raise ReplyError(outcome, outcome.usage, seconds)
    if outcome.stop_reason not in GOOD_STOP_REASONS:
        raise ReplyError(outcome.stop_reason, outcome.usage, seconds, outcome.explanation)
    emit(
        ReplyFinished(
            content=outcome.content,
            stop_reason=outcome.stop_reason,
            model=agent.model_name,
            usage=outcome.usage,
            total=budget.usage,
            seconds=seconds,
            first_token_seconds=first_token,
            request_id=outcome.request_id,
        )
    )
    calls.confirm()
    return outcome


def _needs_long_cache(agent: Agent) -> bool:
    """Whether the five-minute cache may well expire before the next request, during a review or a slow command.

    A helper's history is never taken up again after a pause.
    """
    is_helper = bool(agent.context.call_id)
    return not is_helper and (agent.context.user.can_ask() or agent.history.slowest_seconds > SLOW_SECONDS)


async def _stream(
    agent: Agent, request: Request, calls: ToolCalls, said: list[str]
) -> tuple[Reply | ModelError, float]:
    """How the reply ended, and the seconds until its first token. Its text is added to `said` as it comes."""
    started, first_token = time.monotonic(), 0.0
    outcome: Reply | ModelError = ModelError("The reply ended early.", "transient")
    try:
        async with contextlib.aclosing(agent.model.stream(request)) as parts:
            async for part in parts:
                first_token = first_token or time.monotonic() - started
                if isinstance(part, Delta):
                    said.append("" if part.thinking else part.text)
                    agent.context.emit(TextDelta(text=part.text, thinking=part.thinking))
                elif isinstance(part, Progress):
                    agent.context.emit(ReplyProgress(tool=part.tool, characters=part.characters))
                elif isinstance(part, Call):
                    calls.start(part)
                else:
                    outcome = part
    except ModelError as error:
        outcome = error
    return outcome, first_token
