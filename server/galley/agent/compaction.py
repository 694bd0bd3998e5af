"""Replacing older turns with a summary, in a fresh history."""

import time
from collections.abc import Sequence

from galley.agent.agent import Agent
from galley.agent.history import estimate_tokens, text_block
from galley.agent.limits import RunEnded
from galley.agent.prompt import mode_instruction
from galley.agent.summary import summarise
from galley.events import Block, Compacted, HistoryStarted
from galley.model.types import Message

FULL = 0.75
"""The rest of the window is room for the next reply, or for the summary."""
TOO_FULL = 0.95
RECENT_TOKENS = 30_000
SUMMARY_TOKENS = 4000
# A summary loses detail, and what was dropped may have to be read again. So only a long history is
# compacted to save money, and only if that is repaid within the steps that the run has left.
LONG_TOKENS = 160_000
# Prices as multiples of an uncached input token's.
CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5.0


def needs_compaction(agent: Agent) -> bool:
    now = agent.history.now
    tokens = now.tokens
    if len(now.settled) < 2 or tokens <= min(agent.window * FULL, LONG_TOKENS):
        return False
    lasting = now.lasting_tokens
    # A long task may fill most of the window by itself, and compacting at every step would not change that.
    if tokens > max(agent.window * FULL, lasting + (agent.window - lasting) * 2 / 3):
        return True
    kept = lasting + RECENT_TOKENS + SUMMARY_TOKENS
    price = tokens * CACHE_READ + SUMMARY_TOKENS * OUTPUT + kept * CACHE_WRITE
    return tokens > LONG_TOKENS and agent.budget.steps_left * (tokens - kept) * CACHE_READ > 2 * price


async def compact(agent: Agent, overflows: int = 0) -> None:
    """`overflows` is how often in a row the API has refused the history, which makes this cut deeper."""
    now, emit = agent.history.now, agent.context.emit
    before, started = now.tokens, time.monotonic()
    room = (min(agent.window, before) if overflows else agent.window) // (1 + overflows)
    free = max(room // 20, min(room, agent.window - now.lasting_tokens))
    too_full = bool(overflows) or before > agent.window * TOO_FULL
    summary, usage = await summarise(agent, room // 2, min(SUMMARY_TOKENS, free // 8), too_full)
    if summary is None:
        return
    opening = _opening(agent, summary, min(RECENT_TOKENS, free // 8))
    keep = _recent_messages(now.messages, min(RECENT_TOKENS, free // 4))
    emit(HistoryStarted(system=now.system, tools=now.tools, opening=opening, summary=summary, keep=keep))
    agent.context.sent.clear()
    emit(
        Compacted(
            tokens_before=before, tokens_after=now.tokens, usage=usage, seconds=time.monotonic() - started
        )
    )
    agent.budget.check()
    if now.tokens > agent.window:
        raise RunEnded(
            "failed", "The task and the project's rules do not fit the model's window. Shorten them."
        )


def mend(agent: Agent) -> None:
    """Keep all but the thinking and the images. The API refuses one of them, and would at every later request."""
    now = agent.history.now
    first, *rest = now.messages
    agent.context.emit(
        HistoryStarted(
            system=now.system,
            tools=now.tools,
            opening=first["content"],
            summary=now.summary,
            keep=len(rest),
            images=False,
        )
    )


def _opening(agent: Agent, summary: str, task_tokens: int) -> list[Block]:
    """The rules, the plan, the last task and `task_tokens` of earlier ones word for word, around the summary."""
    now = agent.history.now
    tasks = list(now.tasks[-1:])
    for task in reversed(now.tasks[:-1]):
        if (size := estimate_tokens([task])) <= task_tokens:
            task_tokens -= size
            tasks.insert(0, task)
    notes = [f"<summary_of_earlier_turns>\n{summary}\n</summary_of_earlier_turns>"]
    if now.plan:
        notes.append("Your plan:\n" + "\n".join(f"- [{step.status}] {step.text}" for step in now.plan))
    if changed := [
        agent.context.policy.display(entry.destination) for entry in agent.context.files.view.entries()
    ]:
        notes.append(f"The draft has changes in: {', '.join(changed[:100])}")
    if agent.context.mode != "edit":
        notes.append(mode_instruction(agent.context.mode))
    return [*now.rules, *tasks, text_block("\n\n".join(notes))]


def _recent_messages(messages: Sequence[Message], tokens: int) -> int:
    """How many of the last messages fit. They start with a reply, so that no result loses its call."""
    keep = 0
    for count, message in enumerate(reversed(messages[1:]), 1):
        tokens -= estimate_tokens(message["content"])
        if tokens < 0:
            break
        if message["role"] == "assistant":
            keep = count
    return keep
