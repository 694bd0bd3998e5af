"""What a script is made of: replies, their parts, and faults."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

Json = dict[str, Any]

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Thinking:
    text: str


@dataclass(frozen=True)
class ToolCall:
    name: str
    input: Json
    text: str | None = None
    """What is streamed in place of the input's JSON."""

    def truncated(self, keep: int = -2) -> "ToolCall":
        """The same call, with its input's JSON sliced to `[:keep]`."""
        return replace(self, text=json.dumps(self.input)[:keep])


@dataclass(frozen=True)
class Pause:
    """Send what came before, then wait: for an event, some seconds, or one call in the server's thread."""

    until: threading.Event | float | Callable[[], object]


Part = str | Thinking | ToolCall | Pause
thinking, pause = Thinking, Pause


@dataclass(frozen=True)
class Reply:
    parts: tuple[Part, ...]
    stop: str
    breaks_by: str
    breaks_after: int
    error: str
    overlap: bool
    first_token: float
    rate: float | None
    stop_details: Json | None


@dataclass(frozen=True)
class Fault:
    status: int
    error: Json
    retry_after: float | str | None = None


Turn = Reply | Fault | ToolCall | str
Author = Callable[[Json], Turn]
"""Makes a turn from the request's body."""


def reply(
    *parts: Part,
    stop: str | None = None,
    cut_after: int | None = None,
    drop_after: int | None = None,
    error_after: int | None = None,
    stall_after: int | None = None,
    error: str = "overloaded_error",
    overlap: bool = False,
    first_token: float = 0.0,
    rate: float | None = None,
    stop_details: Json | None = None,
) -> Reply:
    """One reply of the model. `stop` is `tool_use` if there is a call, else `end_turn`.

    A stream can end badly after a number of events, counted from its end if negative: `cut_after` ends the
    body as if it were whole, `drop_after` closes the connection, `error_after` sends an error event, and
    `stall_after` goes silent. `overlap` streams as llama.cpp does. `first_token` is in seconds, and `rate`
    in tokens a second.
    """
    counts = {"cut": cut_after, "drop": drop_after, "error": error_after, "stall": stall_after}
    breaks = [(how, after) for how, after in counts.items() if after is not None]
    if len(breaks) > 1:
        raise ValueError("A reply can break in only one way.")
    stop = stop or ("tool_use" if any(isinstance(part, ToolCall) for part in parts) else "end_turn")
    return Reply(
        parts, stop, *(breaks[0] if breaks else ("", 0)), error, overlap, first_token, rate, stop_details
    )


def call(name: str, /, **arguments: Any) -> ToolCall:
    return ToolCall(name, arguments)


def fault(
    status: int,
    type: str | None = None,
    message: str = "A scripted fault.",
    retry_after: float | str | None = None,
    **details: Any,
) -> Fault:
    """An HTTP error. `details` join the error object, as llama.cpp's `n_ctx` does."""
    error = {"type": type or ERROR_TYPES.get(status, "api_error"), "message": message, **details}
    return Fault(status, error, retry_after)
