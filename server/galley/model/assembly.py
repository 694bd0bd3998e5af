"""Puts a reply together from stream events. Pieces are joined and parsed once, so the cost is linear."""

import itertools
import json
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from galley.events import Block, Usage
from galley.model.types import INVALID_JSON, Call, Delta, ModelError, Part, Progress
from galley.text.display import well_formed

USAGE_NAMES = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
    "ephemeral_1h_input_tokens": "long_cache_write_tokens",
}
DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
PROGRESS_CHARACTERS = 1000
"""A tool call's input is reported each time that it has grown by this much."""


class _Opening(Struct):
    usage: dict[str, Any] | None = None


class _Event(Struct):
    """A stream event, or the whole message of a server that does not stream."""

    type: str
    index: int = 0
    message: _Opening | None = None
    content_block: Block | None = None
    content: list[Block] | None = None
    stop_reason: str | None = None
    stop_details: dict[str, Any] | None = None
    request_id: str = ""
    delta: dict[str, Any] | None = None
    usage: dict[str, Any] | None = None


@dataclass
class _OpenBlock:
    block: Block
    pieces: dict[str, list[str]] = field(default_factory=dict)
    stopped: bool = False
    characters: int = 0


def _malformed(what: str) -> ModelError:
    return ModelError(f"The model's reply was malformed: {what}.", "transient")


class Assembly:
    """One reply being put together. Blocks may overlap, as llama.cpp's do, and keep their starting order."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.started = False
        self.stopped = False
        self.explanation = ""
        self.request_id = ""
        self._stop_reason = ""
        self._unsettled: dict[int, _OpenBlock] = {}
        self._content: list[Block] = []
        self._calls: set[str] = set()

    def add(self, data: object) -> list[Part]:
        """Take in one event, and return the text and calls that it completes. Unknown kinds are skipped."""
        try:
            event = msgspec.convert(data, _Event)
        except (msgspec.ValidationError, UnicodeEncodeError) as error:
            raise _malformed("an event has the wrong shape") from error
        self.started |= event.type != "request"
        match event.type:
            case "request":
                self.request_id = event.request_id
            case "content_block_delta":
                return self._extend(self._part(event.index), event.delta or {})
            case "content_block_start":
                return self._start(event.index, event.content_block or {})
            case "content_block_stop" if event.index in self._unsettled:
                self._unsettled[event.index].stopped = True
                return self._settle()
            case "message_start" if event.message:
                self._count(event.message.usage)
            case "message_delta":
                self._count(event.usage)
                self._note_stop(
                    **{key: (event.delta or {}).get(f"stop_{key}") for key in ("reason", "details")}
                )
            case "message_stop":
                self.stopped = True
                return self._settle()
            case "message":
                self._count(event.usage)
                self.stopped = True
                self._note_stop(event.stop_reason, event.stop_details)
                started = [self._start(index, block) for index, block in enumerate(event.content or ())]
                return [*itertools.chain(*started), *self._settle()]
        return []

    def finish(self) -> tuple[list[Block], str]:
        """The content, fit to be sent back, and the stop reason."""
        if not (self.stopped and self._stop_reason):
            raise ModelError("The model's reply broke off before its end.", "transient")
        # The API refuses a message that ends in thinking, as one that ran out of tokens may.
        while self._content and self._content[-1]["type"] in ("thinking", "redacted_thinking"):
            self._content.pop()
        return self._content, self._stop_reason

    def _note_stop(self, reason: object, details: object) -> None:
        self._stop_reason = str(reason or self._stop_reason)
        if isinstance(details, dict):
            self.explanation = ": ".join(
                str(details[key]) for key in ("category", "explanation") if details.get(key)
            )

    def _part(self, index: int) -> _OpenBlock:
        if index not in self._unsettled:
            raise _malformed("a block went on that was not open")
        return self._unsettled[index]

    def _start(self, index: int, block: Block) -> list[Part]:
        if index in self._unsettled or not isinstance(block.get("type"), str):
            raise _malformed("a block started twice, or without a type")
        part = _OpenBlock({key: value for key, value in block.items() if value is not None})
        self._unsettled[index] = part
        if block["type"] == "thinking":
            part.pieces["signature"] = [str(block.get("signature") or "")]
        if block["type"] in ("text", "thinking"):
            kind = block["type"]
            said = self._extend(part, {"type": f"{kind}_delta", kind: block.get(kind) or ""})
            return [Progress(), *said] if kind == "thinking" else said
        return []

    def _extend(self, part: _OpenBlock, delta: dict[str, Any]) -> list[Part]:
        name = DELTA_FIELDS.get(str(delta.get("type")))
        if name is None:
            return []
        piece = delta.get(name)
        if not isinstance(piece, str):
            raise _malformed("a piece of a block is not text")
        if name == "signature":
            # It comes whole, and some gateways send it twice.
            part.pieces[name] = []
        part.pieces.setdefault(name, []).append(piece)
        if piece and name in ("text", "thinking"):
            return [Delta(well_formed(piece), thinking=name == "thinking")]
        before, part.characters = part.characters, part.characters + len(piece)
        if name == "partial_json" and part.characters // PROGRESS_CHARACTERS > before // PROGRESS_CHARACTERS:
            return [Progress(str(part.block.get("name")), part.characters)]
        return []

    def _settle(self) -> list[Part]:
        calls: list[Part] = []
        for index, part in list(self._unsettled.items()):
            if not (part.stopped or self.stopped):
                break
            del self._unsettled[index]
            joined = {name: well_formed("".join(pieces)) for name, pieces in part.pieces.items()}
            arguments = joined.pop("partial_json", "")
            block = {**part.block, **joined}
            if block["type"] == "tool_use":
                calls.append(call := self._call(block, arguments))
                self._content.append({**block, "id": call.id, "input": call.input})
            elif block["type"] != "text" or block["text"].strip():
                self._content.append(block)
        return calls

    def _call(self, block: Block, arguments: str) -> Call:
        """Parse a tool call. With eager streaming the API checks no input, so it may be broken."""
        id, name = block.get("id"), block.get("name")
        if not (isinstance(id, str) and isinstance(name, str) and id and name):
            raise _malformed("a tool call lacks a name or an id")
        # Some small servers give every call the same one.
        while id in self._calls:
            id += f"_{len(self._calls)}"
        self._calls.add(id)
        try:
            # A line break inside a string is not JSON, but can mean only one thing.
            value = json.loads(arguments, strict=False) if arguments.strip() else block.get("input", {})
            msgspec.json.encode(value)
        except (ValueError, RecursionError):
            value = None
        return Call(id, name, value if isinstance(value, dict) else {INVALID_JSON: arguments})

    def _count(self, usage: dict[str, Any] | None) -> None:
        """Record token counts, which the API sends as running totals."""
        by_lifetime = (usage or {}).get("cache_creation")
        for name, count in {
            **(usage or {}),
            **(by_lifetime if isinstance(by_lifetime, dict) else {}),
        }.items():
            if name in USAGE_NAMES and isinstance(count, int) and count > 0:
                setattr(self.usage, USAGE_NAMES[name], count)
