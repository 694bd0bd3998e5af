"""Turns a scripted reply into a message and into the events that stream it."""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from galley.scripted.prompts import CHARACTERS_PER_TOKEN, Position, Prompt
from galley.scripted.replies import Json, Pause, Reply, Thinking, ToolCall

PIECE = 64
"""Characters in one delta."""


Cue = Json | Pause | float
"""An event, a pause, or the seconds after the request's arrival at which the next event is due."""


@dataclass(frozen=True)
class Playback:
    message: Json
    cues: list[Cue]
    end: Position


def compose(reply: Reply, prompt: Prompt, usage: Json) -> Playback:
    content: list[Json] = []
    cues: list[Cue] = []
    stops: list[Cue] = []
    end, tokens = prompt.end, 0.0
    for part in reply.parts:
        if isinstance(part, Pause):
            cues.append(part)
            continue
        block, start, deltas = _block(part, end, reply.overlap)
        index = len(content)
        content.append(block)
        if not isinstance(part, str) or part.strip():
            end = end.then("assistant", block)
        cues.append({"type": "content_block_start", "index": index, "content_block": start})
        for kind, key, piece in deltas:
            tokens += 0 if key == "signature" else len(piece) / CHARACTERS_PER_TOKEN
            if reply.rate:
                cues.append(reply.first_token + tokens / reply.rate)
            cues.append({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}})
        (stops if reply.overlap else cues).append({"type": "content_block_stop", "index": index})

    opening = {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": prompt.body["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {**usage, "output_tokens": 1},
    }
    output = {"output_tokens": max(1, round(tokens))}
    ending = {"stop_reason": reply.stop, "stop_sequence": None, "stop_details": reply.stop_details}
    cues = [
        *([float(reply.first_token)] if reply.first_token else []),
        {"type": "message_start", "message": opening},
        *cues,
        *stops,
        {"type": "message_delta", "delta": ending, "usage": output},
        {"type": "message_stop"},
    ]
    message = {**opening, **ending, "content": content, "usage": {**usage, **output}}
    return Playback(message, _broken(cues, reply), end)


def _block(
    part: str | Thinking | ToolCall, before: Position, like_llama: bool
) -> tuple[Json, Json, list[tuple[str, str, str]]]:
    """The whole block, how it starts in a stream, and its deltas."""
    if isinstance(part, str):
        start: Json = {"type": "text", "text": ""}
        return {**start, "text": part}, start, list(_pieces("text_delta", "text", part))
    if isinstance(part, Thinking):
        start, signature = {"type": "thinking", "thinking": ""}, before.sign(part.text)
        deltas = [
            *_pieces("thinking_delta", "thinking", part.text),
            ("signature_delta", "signature", signature),
        ]
        return {**start, "thinking": part.text, "signature": signature}, start, deltas
    start = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(12)}", "name": part.name}
    text = part.text if part.text is not None else json.dumps(part.input) if part.input else ""
    deltas = list(_pieces("input_json_delta", "partial_json", text))
    return {**start, "input": part.input}, start if like_llama else {**start, "input": {}}, deltas


def _pieces(kind: str, key: str, text: str) -> Iterator[tuple[str, str, str]]:
    return ((kind, key, text[start : start + PIECE]) for start in range(0, len(text), PIECE))


def _broken(cues: list[Cue], reply: Reply) -> list[Cue]:
    if not reply.breaks_by:
        return cues
    unsent = [index for index, cue in enumerate(cues) if isinstance(cue, dict)][reply.breaks_after :]
    sent = cues[: unsent[0]] if unsent else cues
    if reply.breaks_by == "error":
        return [*sent, {"type": "error", "error": {"type": reply.error, "message": "A scripted fault."}}]
    return sent
