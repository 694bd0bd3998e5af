"""A run as spans in OpenTelemetry's GenAI conventions. What anyone wrote is kept apart, under `content`."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from galley import events
from galley.events import Block, Usage
from galley.settings import Settings
from galley.telemetry.trace import Run, Span

Value = str | int | float | bool | list[str]

MAX_TEXT_CHARACTERS = 100_000
_PROVIDERS = {
    "anthropic": "anthropic",
    "bedrock": "aws.bedrock",
    "vertex": "gcp.vertex_ai",
    "foundry": "azure.ai.inference",
}


@dataclass
class GenAiSpan:
    name: str
    id: bytes
    parent: bytes
    start: float
    end: float
    error: str
    """A word for what went wrong, or empty. It never quotes anything."""
    attributes: dict[str, Value]
    content: dict[str, Value] = field(default_factory=dict)
    is_client: bool = False


def spans_of(run: Run, settings: Settings) -> Iterator[GenAiSpan]:
    shared: dict[str, Value] = {
        "gen_ai.provider.name": _PROVIDERS[settings.provider],
        "gen_ai.conversation.id": run.started.session,
        "session.id": run.started.session,
    }
    root = _agent_span(run)
    root.attributes |= shared
    yield root
    calls: dict[str, bytes] = {}
    news: dict[str, list[Block]] = {"": [_message("user", [_text(run.started.task)])]}
    for number, span in enumerate(run.spans):
        own, parent = _span_id(run, number), calls.get(span.helper, root.id)
        error = "interrupted" if span.closing is None else f"{span.kind}_error" if span.failed else ""
        made = GenAiSpan(span.kind, own, parent, span.start, span.end, error, {"galley.step": span.step})
        made.attributes |= shared | {"openinference.span.kind": "CHAIN"}
        if span.kind in ("model", "summary"):
            _describe_chat(made, span, news.get(span.helper, []))
            if span.is_step:
                news[span.helper] = []
        elif isinstance(call := span.opening, events.ToolStarted):
            calls[call.id] = own
            result = span.closing.output if isinstance(span.closing, events.ToolFinished) else ""
            _describe_call(made, call, result, span.void)
            if not span.void:
                part = {"type": "tool_call_response", "id": call.id, "response": result}
                news.setdefault(span.helper, []).append(_message("tool", [part]))
        elif isinstance(check := span.closing, events.CheckFinished):
            made.content = {"galley.check.command": check.command, "galley.check.output": check.output}
        yield made


def _agent_span(run: Run) -> GenAiSpan:
    outcome, summary = (run.finished.outcome, run.finished.summary) if run.finished else ("cancelled", "")
    # Usage stands only on the requests, since a viewer adds it up over the trace.
    attributes: dict[str, Value] = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "galley",
        "gen_ai.request.model": run.started.model,
        "openinference.span.kind": "AGENT",
        "galley.mode": run.started.mode,
        "galley.outcome": outcome,
        "galley.steps": run.steps,
    }
    content: dict[str, Value] = {
        "gen_ai.input.messages": _json([_message("user", [_text(run.started.task)])]),
        "gen_ai.output.messages": _json([_reply([_text(summary)], outcome)]),
    }
    error = "" if outcome in ("done", "cancelled") else outcome
    return GenAiSpan(
        "invoke_agent galley", _span_id(run, -1), b"", run.started.time, run.end, error, attributes, content
    )


def _describe_chat(made: GenAiSpan, span: Span, news: Sequence[Block]) -> None:
    made.name, made.is_client = f"chat {span.model}", True
    made.attributes |= _usage(span.usage) | {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": span.model,
        "openinference.span.kind": "LLM",
        "galley.summary": span.kind == "summary",
    }
    if span.kind == "model":
        # Only what is new in this request: the whole history each time would grow with its square.
        made.content["gen_ai.input.messages"] = _json(news)
    if isinstance(reply := span.closing, events.ReplyFinished):
        made.attributes["gen_ai.response.finish_reasons"] = [reply.stop_reason]
        made.attributes["gen_ai.response.time_to_first_chunk"] = reply.first_token_seconds
        parts = [part for block in reply.content if (part := _part(block))]
        made.content["gen_ai.output.messages"] = _json([_reply(parts, reply.stop_reason)])


def _describe_call(made: GenAiSpan, call: events.ToolStarted, result: str, void: bool) -> None:
    made.name = f"execute_tool {call.name}"
    made.attributes |= {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": call.id,
        "gen_ai.tool.type": "function",
        "openinference.span.kind": "TOOL",
        "galley.void": void,
    }
    made.content = {"gen_ai.tool.call.arguments": _json(call.input), "gen_ai.tool.call.result": result}


def _usage(usage: Usage) -> dict[str, Value]:
    tokens: dict[str, Value] = {
        # Unlike the Messages API, the conventions count cached tokens as input.
        "gen_ai.usage.input_tokens": usage.prompt_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
    }
    return tokens if usage.cost is None else tokens | {"gen_ai.usage.cost": usage.cost}


def _part(block: Block) -> Block | None:
    match block["type"]:
        case "text":
            return _text(block["text"])
        case "thinking":
            return {"type": "reasoning", "content": block["thinking"]}
        case "tool_use":
            return {
                "type": "tool_call",
                "id": block["id"],
                "name": block["name"],
                "arguments": block["input"],
            }
    return None


def _text(text: str) -> Block:
    return {"type": "text", "content": text[:MAX_TEXT_CHARACTERS]}


def _message(role: str, parts: list[Block]) -> Block:
    return {"role": role, "parts": parts}


def _reply(parts: list[Block], reason: str) -> Block:
    return _message("assistant", parts) | {"finish_reason": reason}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _span_id(run: Run, number: int) -> bytes:
    return hashlib.sha256(f"{run.id} {number}".encode()).digest()[:8]
