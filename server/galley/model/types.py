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
    on_cancel: Callable[[Usage], None] = lambda _: None
    """Is told what a reply is known to have cost, if it is cancelled once it has begun."""


@dataclass(frozen=True)
class Delta:
    text: str
    thinking: bool = False


@dataclass(frozen=True)
class Call:
    """A tool call whose input is complete JSON. The reply that holds it may still end badly."""

    id: str
    name: str
    input: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """A reply that reached `message_stop`, for whatever reason. `content` can be sent back as it is."""

    content: list[Block]
    stop_reason: str
    usage: Usage


class Traits(Struct, frozen=True):
    """A model's limits, and the options that it takes."""

    context_window: int = 200_000
    max_output: int = 32_000
    adaptive: bool = False
    efforts: tuple[str, ...] = ()
    eager: bool = True
    """Whether tools may ask for `eager_input_streaming`."""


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
