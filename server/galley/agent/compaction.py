"""Compaction: replacing the older turns of a long history with a summary."""

import contextlib
import json
import time
from collections.abc import Sequence

from galley.agent.agent import Agent
from galley.agent.history import BYTES_PER_TOKEN, HistoryState, estimate_tokens, text_block, text_of
from galley.agent.limits import RunEnded
from galley.agent.prompt import mode_instruction
from galley.events import Block, Compacted, HistoryStarted, Usage
from galley.model.types import Message, ModelError, Reply, Request

FULL = 0.75
"""The share of the context window at which to compact. The rest is room for a reply or the summary."""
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


async def compact(agent: Agent, overflows: int = 0, *, recent: int = RECENT_TOKENS) -> None:
    """Start a fresh history from a summary. Each of `overflows`, the API's refusals in a row, cuts deeper.

    Up to `recent` tokens of the latest turns stay word for word.
    """
    now, emit = agent.history.now, agent.context.emit
    before, started = now.tokens, time.monotonic()
    room = (min(agent.window, before) if overflows else agent.window) // (1 + overflows)
    free = max(room // 20, min(room, agent.window - now.lasting_tokens))
    too_full = bool(overflows) or before > agent.window * TOO_FULL
    summary, usage = await summarise(agent, room // 2, min(SUMMARY_TOKENS, free // 8), too_full)
    if summary is None:
        return
    opening = _opening(agent, summary, min(RECENT_TOKENS, free // 8))
    keep = _recent_messages(now.messages, min(recent, free // 4))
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


def strip_thinking(agent: Agent) -> None:
    """Restart the history without its thinking and images, after the API has refused one of those."""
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
    """The fresh history's first message: the rules, the last task, `task_tokens` of earlier ones, and the summary."""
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


_ASK_FOR_SUMMARY = (
    "Your context is nearly full, and older turns will be replaced by a summary. Write that summary now, "
    "as text, and call no tool. Keep what you need to carry on: what is done and what is left, decisions "
    "and their reasons, the user's wishes, the files and symbols that matter, and what failed."
)


async def summarise(agent: Agent, room: int, most: int, too_full: bool) -> tuple[str | None, Usage]:
    """A summary of about `most` tokens, and what it cost.

    The model is asked with the whole history, then with a copy abridged to `room` tokens. If both fail, the end
    of that copy serves. While the history still fits, an error gives None: an outage must not lose detail.
    """
    now, budget = agent.history.now, agent.budget
    question = text_block(f"{_ASK_FOR_SUMMARY} Use at most {most // 2:,} words.")
    whole = [*now.settled, Message(role="user", content=[*now.last_content, question])]
    abridged = [Message(role="user", content=[text_block(_abridged(now, room)), question])]
    spent = Usage()
    for tools, messages in [(now.tools, whole), ([], abridged)][too_full:]:
        budget.check()
        reply = await _reply_to(
            agent, Request(agent.model_name, now.system, tools, messages, on_cancel=budget.spend)
        )
        budget.spend(reply.usage)
        spent += reply.usage
        if isinstance(reply, ModelError):
            if reply.kind != "overflow" and not too_full:
                return None, spent
        elif reply.stop_reason == "end_turn" and (text := text_of(reply.content)):
            size = 2 * most * BYTES_PER_TOKEN
            return text[:size] + "\n[The summary was too long, and is cut here.]" * (len(text) > size), spent
    return _abridged(now, most), spent


async def _reply_to(agent: Agent, request: Request) -> Reply | ModelError:
    try:
        async with contextlib.aclosing(agent.model.stream(request)) as parts:
            return next(iter([part async for part in parts if isinstance(part, Reply)]))
    except ModelError as error:
        return error


def _abridged(state: HistoryState, tokens: int) -> str:
    """The last summary, then as many of the latest turns as fit, each cut short."""
    size = tokens * BYTES_PER_TOKEN
    earlier = state.summary[: size // 2]
    turns = "\n".join(
        f"{message['role']}: {line[:600]}"
        for message in state.messages
        for block in message["content"]
        if (line := _as_text(block))
    )
    return f"{earlier}\n\nThe latest turns, abridged:\n{turns[-(size - len(earlier)) :]}".strip()


def _as_text(block: Block) -> str:
    match block["type"]:
        case "tool_use":
            return f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
        case "tool_result":
            content = block["content"]
            return "result: " + (content if isinstance(content, str) else text_of(content))
    return text_of([block])
