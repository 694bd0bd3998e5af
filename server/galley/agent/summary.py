"""Getting a summary of the history: from the model if that can be done, and else by cutting it short."""

import contextlib
import json

from galley.agent.agent import Agent
from galley.agent.history import BYTES_PER_TOKEN, Conversation, text_block, text_of
from galley.events import Block, Usage
from galley.model.types import Message, ModelError, Reply, Request

_ASK_FOR_SUMMARY = (
    "Your context is nearly full, and older turns will be replaced by a summary. Write that summary now, "
    "as text, and call no tool. Keep what you need to carry on: what is done and what is left, decisions "
    "and their reasons, the user's wishes, the files and symbols that matter, and what failed."
)


async def summarise(agent: Agent, room: int, most: int, too_full: bool) -> tuple[str | None, Usage]:
    """Try the cached history, then a copy of it abridged to `room`. Without the model, the copy's end has to do.

    While the history still fits, a fault gives None instead: an outage must not cost the conversation.
    """
    now, budget = agent.history.now, agent.budget
    question = text_block(_ASK_FOR_SUMMARY)
    whole = [*now.settled, Message(role="user", content=[*now.last_content, question])]
    abridged = [Message(role="user", content=[text_block(_abridged(now, room)), question])]
    spent = Usage()
    for tools, messages in [(now.tools, whole), ([], abridged)][too_full:]:
        budget.check()
        reply = await _reply_to(agent, Request(agent.model_name, now.system, tools, messages, budget.spend))
        budget.spend(reply.usage)
        spent += reply.usage
        if isinstance(reply, ModelError):
            if reply.kind != "overflow" and not too_full:
                return None, spent
        elif reply.stop_reason == "end_turn" and (text := text_of(reply.content)):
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
