"""Reads a request as a chain of blocks, to check its order and signatures and to play the prompt cache."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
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

    def then(self, role: str, block: Json) -> "Position":
        kept = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
        text = json.dumps(kept, sort_keys=True, separators=(",", ":"))
        tokens = len(text) // CHARACTERS_PER_TOKEN
        inner = block.get("content")
        for each in inner if isinstance(inner, list) else [block]:
            if each.get("type") == "image":
                tokens += IMAGE_TOKENS - len(each["source"]["data"]) // CHARACTERS_PER_TOKEN
        digest = hashlib.sha256(self.digest + f"{role}{text}".encode()).digest()
        return Position(digest, self.tokens + tokens, self.depth + 1)

    def sign(self, thinking: str) -> str:
        """There is no secret in it, so that a session can be resumed against another server."""
        return hashlib.sha256(self.digest + ascii(thinking).encode()).hexdigest()


@dataclass(frozen=True)
class ToolResult:
    id: str
    text: str
    is_error: bool
    block: Json = field(repr=False)


@dataclass
class Prompt:
    """An accepted request, with the position after each of its blocks."""

    body: Json
    positions: list[Position] = field(default_factory=lambda: [Position()])
    breakpoints: list[Position] = field(default_factory=list)
    lifetime: str = "5m"
    """The `ttl` of the last breakpoint."""
    preamble: int = 0
    """The number of blocks in the tools and the system prompt."""

    @property
    def end(self) -> Position:
        return self.positions[-1]

    def extend(self, role: str, blocks: list[Json], where: str) -> None:
        for index, block in enumerate(blocks):
            if block.get("type") == "thinking":
                is_signed = block["signature"] == self.end.sign(block["thinking"])
                demand(is_signed, f"{where}.content.{index}: Invalid `signature` in `thinking` block")
            self.positions.append(self.end.then(role, block))
            if marker := block.get("cache_control"):
                lifetime = marker.get("ttl", "5m")
                is_ordered = not self.breakpoints or lifetime in ("5m", self.lifetime)
                demand(is_ordered, f"{where}: a ttl of 1h must not come after one of 5m")
                self.breakpoints.append(self.end)
                self.lifetime = lifetime

    def cache_key(self, position: Position) -> str:
        """Cached messages are lost when one of these options changes."""
        options = [
            self.body.get(name) for name in ("tool_choice", "thinking") if position.depth > self.preamble
        ]
        return f"{self.body['model']} {options} {position.digest.hex()}"


class Prompts:
    """What the server keeps between requests: the tool results that it has seen, and the prompt cache."""

    def __init__(self, models: dict[str, ModelCard]) -> None:
        self.results: dict[str, ToolResult] = {}
        self.paused: set[bytes] = set()
        """Where replies ended with `pause_turn`. Only such a reply may be a request's last message."""
        self._models = models
        self._cached: set[str] = set()

    def read(self, data: bytes, *, counting: bool = False) -> Prompt:
        """Parse a request, and raise RejectedError where the real API would refuse it."""
        try:
            body: Json = msgspec.json.decode(data, type=Json)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise RejectedError(f"The request body is not valid JSON: {error}") from error
        if counting:
            body["max_tokens"] = 0
        check_fields(body, "body", {"model": str, "max_tokens": int, "messages": list}, OPTIONAL_FIELDS)
        if not (card := self._models.get(body["model"])):
            raise RejectedError(f"model: {body['model']}", 404)
        check_options(body, card)
        check_tools(tools := body.get("tools", []))
        demand(messages := body["messages"], "messages: at least one message is required")

        prompt = Prompt(body)
        prompt.extend(
            "system", [*tools, *checked_blocks(body.get("system") or [], "system", "system")], "system"
        )
        prompt.preamble, calls, unanswered = prompt.end.depth, list[str](), list[str]()
        for index, message in enumerate(messages):
            calls += self._read_message(prompt, message, unanswered, f"messages.{index}")
        prompt.breakpoints += [prompt.end] * bool(body.get("cache_control"))

        _demand_answered(unanswered, "messages")
        demand(messages[0]["role"] == "user", "messages: first message must use the user role")
        demand(len(set(calls)) == len(calls), "messages: `tool_use` ids must be unique")
        demand(
            messages[-1]["role"] == "user" or prompt.end.digest in self.paused,
            "This model does not support assistant message prefill. End with a user message.",
        )
        marks, tokens, window = len(prompt.breakpoints), prompt.end.tokens, card.context_window
        demand(
            marks <= MAX_BREAKPOINTS,
            f"At most {MAX_BREAKPOINTS} blocks may have cache_control. Found {marks}.",
        )
        demand(tokens <= window, f"prompt is too long: {tokens} tokens > {window} maximum")
        return prompt

    def charge(self, prompt: Prompt) -> Json:
        """Read from the cache and write to it, and say how the prompt's tokens divide."""
        breakpoints = [each for each in prompt.breakpoints if each.tokens >= SMALLEST_CACHED]
        near = (each for point in breakpoints for each in prompt.positions[: point.depth + 1][-LOOK_BACK:])
        read = max((each.tokens for each in near if prompt.cache_key(each) in self._cached), default=0)
        self._cached.update(map(prompt.cache_key, breakpoints))
        cached = breakpoints[-1].tokens if breakpoints else 0
        return {
            "input_tokens": prompt.end.tokens - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": {f"ephemeral_{prompt.lifetime}_input_tokens": cached - read},
        }

    def _read_message(self, prompt: Prompt, message: Any, unanswered: list[str], where: str) -> list[str]:
        """Check one message against the calls that wait for results. Returns the ids of its own calls."""
        check_fields(message, where, {"role": str, "content": object})
        role = message["role"]
        demand(role in ("user", "assistant"), f"{where}.role: Input should be 'user' or 'assistant'")
        demand(message["content"], f"{where}: all messages must have non-empty content")
        blocks = checked_blocks(message["content"], role, f"{where}.content")
        prompt.extend(role, blocks, where)
        demand(
            blocks[-1]["type"] != "thinking", f"{where}: The final block of a message cannot be `thinking`."
        )
        for block in blocks:
            if block["type"] != "tool_result":
                _demand_answered(unanswered, where)
                continue
            call = block["tool_use_id"]
            demand(
                call in unanswered,
                f"{where}: unexpected `tool_use_id` found in `tool_result` blocks: {call}.",
            )
            unanswered.remove(call)
            self.results.setdefault(
                call, ToolResult(call, _text_of(block), bool(block.get("is_error")), block)
            )
        _demand_answered(unanswered, where)
        unanswered += [block["id"] for block in blocks if block["type"] == "tool_use"]
        return list(unanswered)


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
