"""What the Messages API refuses in a request's fields, its tools and its single blocks."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from galley.scripted.replies import Json

EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass
class RejectedError(Exception):
    message: str
    status: int = 400

    def __str__(self) -> str:
        return f"{self.status}: {self.message}"


@dataclass(frozen=True)
class ModelCard:
    context_window: int = 1_000_000
    max_output: int = 128_000
    thinking: tuple[str, ...] = ("adaptive",)
    efforts: tuple[str, ...] = EFFORTS

    def describe(self, name: str) -> Json:
        """As the Models API does."""

        def support(known: tuple[str, ...], supported: tuple[str, ...]) -> Json:
            return {each: {"supported": each in supported} for each in known}

        modes = support(("adaptive", "enabled", "disabled", "between_tools"), self.thinking)
        efforts = support(EFFORTS, self.efforts)
        return {
            "type": "model",
            "id": name,
            "display_name": f"Scripted {name}",
            "created_at": "1970-01-01T00:00:00Z",
            "lifecycle": "active",
            "max_input_tokens": self.context_window,
            "max_tokens": self.max_output,
            "capabilities": {
                "thinking": {"supported": bool(self.thinking), "types": modes},
                "effort": {"supported": bool(self.efforts), **efforts},
            },
        }


MODELS = {
    "claude-opus-5-6": ModelCard(),
    "claude-sonnet-5-6": ModelCard(),
    "claude-haiku-5-5": ModelCard(),
    "claude-sonnet-4-6": ModelCard(1_000_000, 128_000, ("adaptive", "enabled", "disabled")),
    "claude-haiku-4-5": ModelCard(200_000, 64_000, ("enabled", "disabled"), ()),
    "unpriced-model": ModelCard(200_000, 64_000, (), ()),
}

OPTIONAL_FIELDS = (
    *("system", "tools", "tool_choice", "stream", "thinking", "output_config", "cache_control"),
    *("metadata", "stop_sequences", "service_tier"),
)
BLOCK_FIELDS: dict[str, tuple[dict[str, type], tuple[str, ...]]] = {
    "text": ({"text": str}, ("cache_control", "citations")),
    "image": ({"source": dict}, ("cache_control",)),
    "tool_use": ({"id": str, "name": str, "input": dict}, ("cache_control", "caller")),
    "tool_result": ({"tool_use_id": str}, ("content", "is_error", "cache_control")),
    "thinking": ({"thinking": str, "signature": str}, ()),
    "redacted_thinking": ({"data": str}, ()),
}
BLOCKS_ALLOWED = {
    "system": ("text",),
    "user": ("text", "image", "tool_result"),
    "assistant": ("text", "tool_use", "thinking", "redacted_thinking"),
    "tool_result": ("text", "image"),
}
IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
MAX_IMAGE = 5 * 1024 * 1024
NAME = r"[a-zA-Z0-9_-]{1,128}"
SCHEMA_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")


def demand(condition: object, message: str) -> None:
    if not condition:
        raise RejectedError(message)


def check_fields(value: Any, where: str, required: dict[str, type], optional: Collection[str] = ()) -> None:
    demand(isinstance(value, dict), f"{where}: Input should be an object")
    for name, kind in required.items():
        demand(name in value, f"{where}.{name}: Field required")
        demand(isinstance(value[name], kind), f"{where}.{name}: Input should be a valid {kind.__name__}")
    for name in value:
        demand(name in required or name in optional, f"{where}.{name}: Extra inputs are not permitted")
    if (marker := value.get("cache_control")) is not None:
        check_fields(marker, f"{where}.cache_control", {"type": str}, ("ttl",))
        demand(marker["type"] == "ephemeral", f"{where}.cache_control.type: Input should be 'ephemeral'")


def check_options(body: Json, card: ModelCard) -> None:
    most = card.max_output
    demand(body["max_tokens"] >= 0, "max_tokens: Input should be greater than or equal to 0")
    demand(
        body["max_tokens"] <= most,
        f"max_tokens: {body['max_tokens']} > {most}, which is the maximum allowed number of output tokens "
        f"for {body['model']}",
    )
    if "thinking" in body:
        check_fields(body["thinking"], "thinking", {"type": str}, ("display", "budget_tokens"))
        mode = body["thinking"]["type"]
        demand(mode in card.thinking, f"{mode} thinking is not supported on this model")
        budget = body["thinking"].get("budget_tokens", 0)
        demand(
            1024 <= budget < body["max_tokens"] if mode == "enabled" else not budget,
            "thinking.budget_tokens: must be from 1024 to below max_tokens, with type 'enabled' only",
        )
    if "output_config" in body:
        check_fields(body["output_config"], "output_config", {}, ("effort", "format"))
        effort = body["output_config"].get("effort")
        demand(effort in (None, *card.efforts), "This model does not support the effort parameter.")
    if "tool_choice" in body:
        check_fields(body["tool_choice"], "tool_choice", {"type": str}, ("name", "disable_parallel_tool_use"))
        demand(body.get("tools"), "tool_choice may only be specified while providing tools")
        demand(
            body["tool_choice"]["type"] in ("auto", "none") or "disabled" in card.thinking,
            "tool_choice: forcing a tool is not supported on this model",
        )


def check_tools(tools: Any) -> None:
    demand(isinstance(tools, list), "tools: Input should be a valid list")
    optional = ("description", "cache_control", "eager_input_streaming", "strict", "type", "input_examples")
    for index, tool in enumerate(tools):
        where = f"tools.{index}"
        check_fields(tool, where, {"name": str, "input_schema": dict}, optional)
        demand(re.fullmatch(NAME, tool["name"]), f"{where}.name: String should match pattern '^{NAME}$'")
        schema = tool["input_schema"]
        demand(schema.get("type") == "object", f"{where}.input_schema.type: Input should be 'object'")
        demand(
            not schema.keys() & {"oneOf", "allOf", "anyOf"},
            f"{where}.input_schema: does not support oneOf, allOf, or anyOf at the top level",
        )
        demand(_is_schema(schema, schema), f"{where}.input_schema: JSON schema is invalid")
    demand(len({tool["name"] for tool in tools}) == len(tools), "tools: Tool names must be unique.")


def _is_schema(schema: Any, root: Json) -> bool:
    if not isinstance(schema, dict):
        return isinstance(schema, bool)
    kinds, properties = schema.get("type", []), schema.get("properties", {})
    if not (isinstance(properties, dict) and isinstance(schema.get("required", []), list)):
        return False
    target: Any = root
    for key in schema.get("$ref", "#").split("/")[1:]:
        target = target.get(key) if isinstance(target, dict) else None
    inner = [*properties.values(), *schema.get("$defs", {}).values(), schema.get("items", True)]
    inner += [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, [])]
    return (
        target is not None
        and all(kind in SCHEMA_TYPES for kind in (kinds if isinstance(kinds, list) else [kinds]))
        and all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in properties)
        and all(_is_schema(each, root) for each in inner)
    )


def checked_blocks(content: Any, holder: str, where: str) -> list[Json]:
    """The blocks of a message, a system prompt or a tool result, each of which may also be a plain string."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    demand(isinstance(blocks, list), f"{where}: Input should be a valid list")
    for index, block in enumerate(blocks):
        _check_block(block, holder, f"{where}.{index}")
    return list(blocks)


def _check_block(block: Any, holder: str, where: str) -> None:
    kind = block.get("type") if isinstance(block, dict) else None
    demand(kind in BLOCKS_ALLOWED[holder], f"{where}: a block of type {kind!r} is not allowed in {holder}")
    required, optional = BLOCK_FIELDS[block["type"]]
    check_fields(block, where, {"type": str, **required}, optional)
    if kind == "text":
        demand(block["text"].strip(), f"{where}: text content blocks must contain non-whitespace text")
    elif kind == "image":
        check_fields(block["source"], f"{where}.source", {"type": str, "media_type": str, "data": str})
        demand(block["source"]["media_type"] in IMAGE_TYPES, f"{where}.source.media_type: not supported")
        demand(len(block["source"]["data"]) <= MAX_IMAGE, f"{where}: image exceeds 5 MB maximum")
    elif kind == "tool_use":
        demand(re.fullmatch(NAME, block["id"]), f"{where}.id: String should match pattern '^{NAME}$'")
    elif kind == "tool_result":
        content = block.get("content", "")
        demand(content or not block.get("is_error"), f"{where}: cannot be empty if `is_error` is true")
        if not isinstance(content, str):
            kinds = {each["type"] for each in checked_blocks(content, "tool_result", f"{where}.content")}
            demand(
                kinds <= {"text"} or not block.get("is_error"),
                f"{where}: all content must be type `text` if `is_error` is true",
            )
