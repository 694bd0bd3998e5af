"""The interface between the agent and a model. Importing this does not import the SDK."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from msgspec import Struct

from galley.errors import GalleyError
from galley.events import Block, Usage


class Message(TypedDict):
    role: Literal["user", "assistant"]
    content: list[Block]


@dataclass(frozen=True)
class Request:
    model: str
    system: str
    tools: Sequence[Block]
    messages: Sequence[Message]
    long_cache: bool = False
    """Whether to cache the prompt for an hour, and not five minutes. Writing to that cache costs more."""
    on_cancel: Callable[[Usage], None] = lambda _: None
    """Is told what a reply is known to have cost, if it is cancelled once it has begun."""


@dataclass(frozen=True)
class Delta:
    text: str
    thinking: bool = False


@dataclass(frozen=True)
class Progress:
    """The model is writing something that has no text to show yet: its thinking, or a call to `tool`."""

    tool: str = ""
    characters: int = 0


INVALID_JSON = "INVALID_JSON"
"""The only key in the input of a call that could not be parsed. Its value is the text that came."""

EAGER = "eager_input_streaming"
"""The key with which a tool's definition asks for its input to be streamed as it is written, unchecked."""


@dataclass(frozen=True)
class Call:
    """A tool call whose input has ended. The reply that holds it may still end badly."""

    id: str
    name: str
    input: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """A reply that reached `message_stop`, for whatever reason. `content` can be sent back as it is."""

    content: list[Block]
    stop_reason: str
    usage: Usage
    explanation: str = ""
    """Why the model refused, if the API said."""
    request_id: str = ""


Part = Delta | Progress | Call
"""What a reply yields while it streams."""


class Traits(Struct, frozen=True):
    """A model's limits, and the options that it takes."""

    context_window: int = 200_000
    max_output: int = 32_000
    adaptive: bool = False
    efforts: tuple[str, ...] = ()
    eager: bool = True
    """Whether tools may ask for `eager_input_streaming`."""
    long_cache: bool = True
    """Whether a cache breakpoint may have a `ttl`."""


@dataclass
class ModelError(GalleyError):
    """A failed request. `transient` is worth another try, and `fatal` needs the user.

    `overflow` needs a shorter history, and `invalid_history` one without its thinking and its images.
    """

    message: str
    kind: Literal["transient", "overflow", "invalid_history", "fatal"]
    retry_after: float | None = None
    usage: Usage = field(default_factory=Usage)
    """What the broken reply is known to have cost."""

    def __str__(self) -> str:
        return self.message
