"""A run as OTLP spans, in OpenTelemetry's GenAI conventions. Importing this needs the `otel` extra."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2 as otlp

from galley import events
from galley.events import Block
from galley.settings import Settings
from galley.telemetry.trace import Run, Span
from galley.text.display import well_formed

Attributes = dict[str, Any]

MAX_TEXT_CHARACTERS = 100_000
_PROVIDERS = {"bedrock": "aws.bedrock", "vertex": "gcp.vertex_ai", "foundry": "azure.ai.inference"}
_CONTENT = (
    "gen_ai.input.",
    "gen_ai.output.",
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.call.result",
    "galley.check.",
)
"""The attributes that hold what somebody wrote. They are sent only with `otel_content`."""


def spans_of(run: Run, settings: Settings) -> Iterator[otlp.Span]:
    def encoded(name: str, start: float, end: float, attributes: Attributes, parent: bytes) -> otlp.Span:
        attributes = {
            "gen_ai.provider.name": _PROVIDERS.get(settings.provider, settings.provider),
            "gen_ai.conversation.id": run.started.session,
            "session.id": run.started.session,
            **{k: v for k, v in attributes.items() if settings.otel_content or not k.startswith(_CONTENT)},
        }
        return otlp.Span(
            trace_id=bytes.fromhex(run.id),
            span_id=hashlib.sha256(f"{run.id} {next(numbers)}".encode()).digest()[:8],
            parent_span_id=parent,
            name=well_formed(name),
            kind=otlp.Span.SPAN_KIND_CLIENT if name.startswith("chat ") else otlp.Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=round(start * 1e9),
            end_time_unix_nano=round(end * 1e9),
            attributes=key_values(attributes),
            status=otlp.Status(code=otlp.Status.STATUS_CODE_ERROR) if attributes["error.type"] else None,
        )

    numbers = iter(range(len(run.spans) + 1))
    yield (root := encoded("invoke_agent galley", run.started.time, run.end, _agent(run), b""))
    parents: dict[str, bytes] = {}
    # Only what is new in each request: the whole history every time would grow with its square.
    unsent = defaultdict(list[Block], {"": [_message("user", [_text(run.started.task)])]})
    for span in run.spans:
        error = "interrupted" if span.closing is None else f"{span.kind}_error" if span.failed else None
        name: str = span.kind
        attributes = {"galley.step": span.step, "openinference.span.kind": "CHAIN", "error.type": error}
        if span.kind in ("model", "summary"):
            name, attributes = f"chat {span.model}", attributes | _chat(span, unsent[span.helper])
            if span.is_step:
                del unsent[span.helper]
        elif isinstance(call := span.opening, events.ToolStarted):
            result = span.closing.output if isinstance(span.closing, events.ToolFinished) else ""
            name, attributes = f"execute_tool {call.name}", attributes | _call(call, result, span.void)
            if not span.void:
                part = {"type": "tool_call_response", "id": call.id, "response": result}
                unsent[span.helper].append(_message("tool", [part]))
        elif isinstance(check := span.closing, events.CheckFinished):
            attributes |= {"galley.check.command": check.command, "galley.check.output": check.output}
        yield (
            made := encoded(name, span.start, span.end, attributes, parents.get(span.helper, root.span_id))
        )
        if isinstance(span.opening, events.ToolStarted):
            parents[span.opening.id] = made.span_id


def _agent(run: Run) -> Attributes:
    """The root's. Usage stands only on the requests, since a viewer adds it up over the trace."""
    outcome, summary = (run.finished.outcome, run.finished.summary) if run.finished else ("cancelled", "")
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "galley",
        "gen_ai.request.model": run.started.model,
        "gen_ai.input.messages": _json([_message("user", [_text(run.started.task)])]),
        "gen_ai.output.messages": _reply([_text(summary)], outcome),
        "openinference.span.kind": "AGENT",
        "galley.mode": run.started.mode,
        "galley.outcome": outcome,
        "galley.steps": run.steps,
        "error.type": None if outcome in ("done", "cancelled") else outcome,
    }


def _chat(span: Span, messages: list[Block]) -> Attributes:
    attributes: Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": span.model,
        "gen_ai.input.messages": _json(messages) if span.kind == "model" else None,
        # Unlike the Messages API, the conventions count cached tokens as input.
        "gen_ai.usage.input_tokens": span.usage.prompt_tokens,
        "gen_ai.usage.output_tokens": span.usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": span.usage.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": span.usage.cache_write_tokens,
        "gen_ai.usage.cost": span.usage.cost,
        "openinference.span.kind": "LLM",
        "galley.summary": span.kind == "summary",
    }
    if isinstance(reply := span.closing, events.ReplyFinished):
        attributes["gen_ai.response.finish_reasons"] = [reply.stop_reason]
        attributes["gen_ai.response.time_to_first_chunk"] = reply.first_token_seconds
        attributes["gen_ai.output.messages"] = _reply(
            [*filter(None, map(_part, reply.content))], reply.stop_reason
        )
    return attributes


def _call(call: events.ToolStarted, result: str, void: bool) -> Attributes:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.id,
        "gen_ai.tool.call.arguments": _json(call.input),
        "gen_ai.tool.call.result": result,
        "openinference.span.kind": "TOOL",
        "galley.void": void,
    }


def _part(block: Block) -> Block | None:
    match block:
        case {"type": "text", "text": text}:
            return _text(text)
        case {"type": "thinking", "thinking": thinking}:
            return {"type": "reasoning", "content": thinking}
        case {"type": "tool_use", "id": call_id, "name": name, "input": arguments}:
            return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
    return None


def _text(text: str) -> Block:
    return {"type": "text", "content": text[:MAX_TEXT_CHARACTERS]}


def _message(role: str, parts: list[Block]) -> Block:
    return {"role": role, "parts": parts}


def _reply(parts: list[Block], reason: str) -> str:
    return _json([_message("assistant", parts) | {"finish_reason": reason}])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def key_values(attributes: Mapping[str, object]) -> list[KeyValue]:
    """The attributes in OTLP's form. One that is None is left out."""
    return [KeyValue(key=key, value=_value(value)) for key, value in attributes.items() if value is not None]


def _value(value: Any) -> AnyValue:
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(_value, value)))
    field = {bool: "bool_value", int: "int_value", float: "double_value"}.get(type(value))
    return AnyValue(**{field: value}) if field else AnyValue(string_value=well_formed(value))
