"""Encoding a request as JSON, with its prompt-cache breakpoints."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from galley.events import Block
from galley.model.types import EAGER, Request, Traits
from galley.text.display import well_formed


def _with_breakpoint(blocks: Sequence[Block], marker: Block) -> list[Block]:
    if not blocks or blocks[-1].get("type") in ("thinking", "redacted_thinking"):
        return list(blocks)
    return [*blocks[:-1], {**blocks[-1], "cache_control": marker}]


def _breakpoints(request: Request) -> list[int]:
    """The messages that get a breakpoint: where the last request ended, and where this one does.

    The cache looks back only 20 blocks from a breakpoint, and one step with ten calls is longer than that.
    """
    last = len(request.messages) - 1
    replies = (index for index in range(last, 0, -1) if request.messages[index]["role"] == "assistant")
    previous = next(replies, 0) - 1
    return [previous, last] if previous >= 0 else [last]


def encode(request: Request, traits: Traits, effort: str | None) -> bytes:
    """The body of a streaming request, with only the options that the model takes."""
    messages = list(request.messages)
    marker = {"type": "ephemeral"} | ({"ttl": "1h"} if request.long_cache and traits.long_cache else {})
    for index in _breakpoints(request):
        messages[index] = {**messages[index], "content": _with_breakpoint(messages[index]["content"], marker)}
    body: dict[str, Any] = {"model": request.model, "max_tokens": traits.max_output, "stream": True}
    # Thinking is bound to the tools, so how they are sent must not depend on the model or the step.
    tools = [{key: tool[key] for key in tool if traits.eager or key != EAGER} for tool in request.tools]
    # Tools come before the system prompt, so one breakpoint lets every session share both.
    if request.system.strip():
        body["system"] = _with_breakpoint([{"type": "text", "text": request.system}], marker)
    else:
        tools = _with_breakpoint(tools, marker)
    if tools:
        body["tools"] = tools
    # The other mode, with a fixed budget, is never used: it cannot be turned on in mid-history.
    if traits.adaptive:
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
    if effort in traits.efforts:
        body["output_config"] = {"effort": effort}
    body["messages"] = messages
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:
        return well_formed(json.dumps(body, ensure_ascii=False)).encode()
