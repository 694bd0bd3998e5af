"""Replacing older turns with a summary, in a fresh history."""

import contextlib
import json
import time
from collections.abc import Sequence

from galley.agent.agent import Agent
from galley.agent.history import BYTES_PER_TOKEN, Conversation, estimate_tokens, text_block, text_of
from galley.agent.limits import RunEnded
from galley.agent.prompt import mode_instruction
from galley.events import Block, Compacted, HistoryStarted, Usage
from galley.model.types import Message, ModelError, Reply, Request

FULL = 0.75
"""The rest of the window is room for the next reply, or for the summary."""
RECENT_TOKENS = 30_000
SUMMARY_TOKENS = 4000
# A summary loses detail, and what was dropped may have to be read again. So only a long history is
# compacted to save money, and only if that is repaid within the steps that the run has left.
LONG_TOKENS = 160_000
# Prices as multiples of an uncached input token's.
CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5.0

_ASK_FOR_SUMMARY = (
    "Your context is nearly full, and older turns will be replaced by a summary. Write that summary now, "
    "as text, and call no tool. Keep what you need to carry on: what is done and what is left, decisions "
    "and their reasons, the user's wishes, the files and symbols that matter, and what failed."
)


def needs_compaction(agent: Agent) -> bool:
    now = agent.history.now
    tokens = now.tokens
    if len(now.settled) < 2:
        return False
    if tokens > agent.window * FULL:
        return True
    kept = RECENT_TOKENS + SUMMARY_TOKENS
    price = tokens * CACHE_READ + SUMMARY_TOKENS * OUTPUT + kept * CACHE_WRITE
    return tokens > LONG_TOKENS and agent.budget.steps_left * (tokens - kept) * CACHE_READ > 2 * price


async def compact(agent: Agent, overflows: int = 0) -> None:
    """`overflows` is how often in a row the API has refused the history, which makes this cut deeper."""
    now, emit = agent.history.now, agent.context.emit
    before, started = now.tokens, time.monotonic()
    room = (min(agent.window, before) if overflows else agent.window) // (1 + overflows)
    summary, usage = await _summarise(agent, room, too_full=bool(overflows) or before > agent.window * 0.95)
    opening = _opening(agent, summary, room // 8)
    keep = _recent_messages(now.messages, min(RECENT_TOKENS, room // 4))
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


async def _summarise(agent: Agent, room: int, too_full: bool) -> tuple[str, Usage]:
    """Try the cached history, then an abridged copy of it. Without the model, the copy's end has to do."""
    now = agent.history.now
    question = text_block(_ASK_FOR_SUMMARY)
    whole = [*now.settled, Message(role="user", content=[*now.last_content, question])]
    abridged = [Message(role="user", content=[text_block(_abridged(now, room // 2)), question])]
    requests = [Request(agent.model_name, now.system, now.tools, whole)][: not too_full]
    requests.append(Request(agent.model_name, now.system, (), abridged))
    most, spent = min(SUMMARY_TOKENS, room // 8), Usage()
    for request in requests:
        reply = await _reply_to(agent, request)
        agent.budget.spend(reply.usage)
        spent += reply.usage
        if isinstance(reply, Reply) and reply.stop_reason == "end_turn" and (text := text_of(reply.content)):
            return text[: 2 * most * BYTES_PER_TOKEN], spent
    return _abridged(now, most), spent


async def _reply_to(agent: Agent, request: Request) -> Reply | ModelError:
    try:
        async with contextlib.aclosing(agent.model.stream(request)) as parts:
            return next(iter([part async for part in parts if isinstance(part, Reply)]))
    except ModelError as error:
        return error


def _abridged(conversation: Conversation, tokens: int) -> str:
    """The last summary, then as many of the latest turns as fit, each cut short."""
    size = tokens * BYTES_PER_TOKEN
    earlier = conversation.summary[: size // 2]
    turns = "\n".join(
        f"{message['role']}: {line[:600]}"
        for message in conversation.messages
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


def _opening(agent: Agent, summary: str, task_tokens: int) -> list[Block]:
    """The rules, the tasks and the plan word for word, around the summary."""
    now = agent.history.now
    tasks = list(now.tasks[-1:])
    for task in reversed(now.tasks[:-1]):
        if estimate_tokens([task, *tasks]) <= task_tokens:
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
