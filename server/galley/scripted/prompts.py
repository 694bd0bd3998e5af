"""Reads a request as a chain of blocks, to check its order and signatures and to play the prompt cache.

Prefixes form a tree, so a message that was seen before costs one look-up and is parsed and stored once.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from galley.scripted.replies import Json
from galley.scripted.rules import (
    OPTIONAL_FIELDS,
    ModelCard,
    RejectedError,
    check_fields,
    check_options,
    check_tools,
    checked_blocks,
    demand,
)

CHARACTERS_PER_TOKEN = 4
IMAGE_TOKENS = 1500
MAX_BREAKPOINTS = 4
LOOK_BACK = 20
SMALLEST_CACHED = 1024


@dataclass(frozen=True)
class Position:
    """Everything up to and including one block."""

    digest: bytes = b""
    tokens: int = 0
    depth: int = 0
    previous: "Position | None" = field(default=None, repr=False, compare=False)

    def then(self, role: str, block: Json) -> "Position":
        kept = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
        text = json.dumps(kept, sort_keys=True, separators=(",", ":"))
        tokens = len(text) // CHARACTERS_PER_TOKEN
        inner = block.get("content")
        for each in inner if isinstance(inner, list) else [block]:
            if each.get("type") == "image":
                tokens += IMAGE_TOKENS - len(each["source"]["data"]) // CHARACTERS_PER_TOKEN
        digest = hashlib.sha256(self.digest + f"{role}{text}".encode()).digest()
        return Position(digest, self.tokens + tokens, self.depth + 1, self)

    def sign(self, thinking: str) -> str:
        """There is no secret in it, so that a session can be resumed against another server."""
        return hashlib.sha256(self.digest + ascii(thinking).encode()).hexdigest()


@dataclass(frozen=True)
class ToolResult:
    id: str
    text: str
    is_error: bool
    block: Json = field(repr=False)


@dataclass(frozen=True)
class _Link:
    """A message at one place in a history, or the tools and system prompt at its start."""

    value: Json
    end: Position
    breakpoints: list[Position]
    role: str = ""
    calls: tuple[str, ...] = ()
    following: dict[bytes, "_Link"] = field(default_factory=dict)


@dataclass(frozen=True)
class Prompt:
    body: Json
    end: Position
    breakpoints: list[Position]
    preamble: Position
    """The end of the tools and the system prompt."""

    def cache_key(self, position: Position) -> str:
        """Cached messages are lost when one of these options changes."""
        in_messages = position.depth > self.preamble.depth
        options = [self.body.get(name) for name in ("tool_choice", "thinking") if in_messages]
        return f"{self.body['model']} {options} {position.digest.hex()}"


def _parse(data: bytes | msgspec.Raw, kind: Any = Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RejectedError(f"The request body is not valid JSON: {error}") from error


class Prompts:
    def __init__(self, models: dict[str, ModelCard]) -> None:
        self.results: dict[str, ToolResult] = {}
        self._models = models
        self._starts: dict[tuple[bytes, bytes], _Link] = {}
        self._following: dict[bytes, dict[bytes, _Link]] = {}
        self._cached: set[str] = set()
        self._paused: set[bytes] = set()

    def card(self, model: str) -> ModelCard:
        if model not in self._models:
            raise RejectedError(f"model: {model}", 404)
        return self._models[model]

    def read(self, data: bytes, *, counting: bool = False) -> Prompt:
        fields = _parse(data, dict[str, msgspec.Raw])
        messages = _parse(fields.pop("messages", b"[]"), list[msgspec.Raw])
        link = start = self._start(bytes(fields.pop("tools", b"")), bytes(fields.pop("system", b"")))
        body = {**{name: _parse(raw) for name, raw in fields.items()}, **link.value}
        if counting:
            body["max_tokens"] = 0
        check_fields(body, "body", {"model": str, "max_tokens": int}, OPTIONAL_FIELDS)
        card = self.card(body["model"])
        check_options(body, card)
        demand(messages, "messages: at least one message is required")

        body["messages"], breakpoints, calls = [], list(link.breakpoints), list[str]()
        for index, raw in enumerate(map(bytes, messages)):
            if raw not in link.following:
                link.following[raw] = self._extend(link, _parse(raw), f"messages.{index}")
            link = link.following[raw]
            body["messages"].append(link.value)
            breakpoints += link.breakpoints
            calls += link.calls
        if body.get("cache_control"):
            breakpoints.append(link.end)

        _demand_answered(link.calls, "messages")
        demand(len(set(calls)) == len(calls), "messages: `tool_use` ids must be unique")
        demand(
            link.role == "user" or link.end.digest in self._paused,
            "This model does not support assistant message prefill. End with a user message.",
        )
        demand(
            len(breakpoints) <= MAX_BREAKPOINTS,
            f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. "
            f"Found {len(breakpoints)}.",
        )
        demand(
            link.end.tokens <= card.context_window,
            f"prompt is too long: {link.end.tokens} tokens > {card.context_window} maximum",
        )
        return Prompt(body, link.end, breakpoints, start.end)

    def allow_resuming(self, end: Position) -> None:
        """A reply that stopped with `pause_turn` may come back as the last message."""
        self._paused.add(end.digest)

    def charge(self, prompt: Prompt) -> dict[str, int]:
        """Read from the cache and write to it, and say how the prompt's tokens divide."""
        breakpoints = [each for each in prompt.breakpoints if each.tokens >= SMALLEST_CACHED]
        read = 0
        for point in breakpoints:
            position: Position | None = point
            while position and point.depth - position.depth < LOOK_BACK:
                if prompt.cache_key(position) in self._cached:
                    read = max(read, position.tokens)
                    break
                position = position.previous
        self._cached.update(map(prompt.cache_key, breakpoints))
        cached = breakpoints[-1].tokens if breakpoints else 0
        return {
            "input_tokens": prompt.end.tokens - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
        }

    def _start(self, tools: bytes, system: bytes) -> _Link:
        if (tools, system) not in self._starts:
            value = {name: _parse(raw) for name, raw in (("tools", tools), ("system", system)) if raw}
            check_tools(value.get("tools", []))
            blocks = [*value.get("tools", []), *checked_blocks(value.get("system") or [], "system", "system")]
            self._starts[tools, system] = self._link(value, Position(), "system", blocks, "system")
        return self._starts[tools, system]

    def _link(self, value: Json, end: Position, role: str, blocks: list[Json], where: str) -> _Link:
        breakpoints = []
        for index, block in enumerate(blocks):
            if block.get("type") == "thinking":
                demand(
                    block["signature"] == end.sign(block["thinking"]),
                    f"{where}.content.{index}: Invalid `signature` in `thinking` block",
                )
            end = end.then(role, block)
            if block.get("cache_control"):
                breakpoints.append(end)
        # A breakpoint that moves changes a message's bytes, but not what may follow it.
        return _Link(value, end, breakpoints, role, following=self._following.setdefault(end.digest, {}))

    def _extend(self, before: _Link, message: Any, where: str) -> _Link:
        check_fields(message, where, {"role": str, "content": object})
        role = message["role"]
        demand(role in ("user", "assistant"), f"{where}.role: Input should be 'user' or 'assistant'")
        demand(before.role != "system" or role == "user", "messages: first message must use the user role")
        demand(message["content"], f"{where}: all messages must have non-empty content")
        blocks = checked_blocks(message["content"], role, f"{where}.content")
        link = self._link(message, before.end, role, blocks, where)
        if role == "assistant":
            _demand_answered(before.calls, where)
            demand(
                blocks[-1]["type"] != "thinking",
                f"{where}: The final block in an assistant message cannot be `thinking`.",
            )
            calls = tuple(block["id"] for block in blocks if block["type"] == "tool_use")
            return replace(link, calls=calls)

        unanswered = list(before.calls)
        for block in blocks:
            if block["type"] != "tool_result":
                _demand_answered(unanswered, where)
                continue
            call = block["tool_use_id"]
            demand(
                call in unanswered,
                f"{where}: unexpected `tool_use_id` found in `tool_result` blocks: {call}. Each "
                "`tool_result` must have a corresponding `tool_use` block in the previous message.",
            )
            unanswered.remove(call)
            self.results.setdefault(
                call, ToolResult(call, _text_of(block), bool(block.get("is_error")), block)
            )
        _demand_answered(unanswered, where)
        return link


def _demand_answered(calls: Sequence[str], where: str) -> None:
    demand(
        not calls,
        f"{where}: `tool_use` ids were found without `tool_result` immediately after: " + ", ".join(calls),
    )


def _text_of(result: Json) -> str:
    content = result.get("content", "")
    return (
        content if isinstance(content, str) else "\n".join(each["text"] for each in content if "text" in each)
    )
