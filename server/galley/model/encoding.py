"""A request as JSON, with its cache breakpoints. Each message is encoded once, however often it is sent."""

import json
from collections.abc import Sequence
from itertools import takewhile
from operator import is_
from typing import Any

import msgspec

from galley.events import Block
from galley.model.catalog import Traits
from galley.model.types import Message, Request
from galley.text.display import well_formed

HISTORIES_KEPT = 8
"""Sessions and their helpers take turns."""


def _encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return well_formed(json.dumps(value, ensure_ascii=False)).encode()


def _with_breakpoint(blocks: Sequence[Block]) -> list[Block]:
    if not blocks or blocks[-1].get("type") in ("thinking", "redacted_thinking"):
        return list(blocks)
    return [*blocks[:-1], {**blocks[-1], "cache_control": {"type": "ephemeral"}}]


def _breakpoints(request: Request) -> list[int]:
    """Where the last request ended, and where this one does.

    The cache looks back only 20 blocks from a breakpoint, and one step with ten calls is longer than that.
    """
    last = len(request.messages) - 1
    replies = (index for index in range(last, 0, -1) if request.messages[index]["role"] == "assistant")
    previous = next(replies, 0) - 1
    return [previous, last] if previous >= 0 else [last]


class Encoder:
    def __init__(self, effort: str | None) -> None:
        self._effort = effort
        self._histories: dict[int, tuple[list[Message], list[bytes]]] = {}

    def encode(self, request: Request, traits: Traits) -> bytes:
        messages = self._encoded(request.messages)
        for index in _breakpoints(request):
            message = request.messages[index]
            messages[index] = _encode({**message, "content": _with_breakpoint(message["content"])})
        # One join makes the whole body, since copying a long history is most of what a step costs.
        messages[0] = _encode(self._fields(request, traits))[:-1] + b',"messages":[' + messages[0]
        messages[-1] += b"]}"
        return b",".join(messages)

    def _fields(self, request: Request, traits: Traits) -> dict[str, Any]:
        fields: dict[str, Any] = {"model": request.model, "max_tokens": traits.max_output, "stream": True}
        # Thinking is bound to the tools, so how they are sent must not depend on the model or the step.
        tools = [{**tool, "eager_input_streaming": True} if traits.eager else tool for tool in request.tools]
        # Tools come before the system prompt, so one breakpoint lets every session share both.
        if request.system.strip():
            fields["system"] = _with_breakpoint([{"type": "text", "text": request.system}])
        else:
            tools = _with_breakpoint(tools)
        if tools:
            fields["tools"] = tools
        # The other mode, with a fixed budget, is never used: it cannot be turned on in mid-history.
        if traits.adaptive:
            fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        if self._effort in traits.efforts:
            fields["output_config"] = {"effort": self._effort}
        return fields

    def _encoded(self, messages: Sequence[Message]) -> list[bytes]:
        """Messages are known by identity. Holding on to them keeps an id from being used again."""
        key = id(messages[0])
        seen, encoded = self._histories.pop(key, ([], []))
        same = sum(takewhile(bool, map(is_, seen, messages)))
        encoded[same:] = map(_encode, messages[same:])
        self._histories[key] = (list(messages), encoded)
        if len(self._histories) > HISTORIES_KEPT:
            del self._histories[next(iter(self._histories))]
        return list(encoded)
