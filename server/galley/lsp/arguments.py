"""The commands and what each takes. docs/protocol.md describes them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from galley.errors import UsageError, what_is_invalid
from galley.settings import Mode

Count = Annotated[int, Meta(ge=0)]
DocumentKind = Literal["review", "transcript", "sessions"]


class Position(Struct):
    line: Count
    character: Count


class Range(Struct):
    start: Position
    end: Position


class Diagnostic(Struct):
    range: Range
    message: str
    severity: int | None = None
    source: str | None = None


class Image(Struct):
    """`mediaType` is not needed: the content tells."""

    data: bytes


class Arguments(Struct, kw_only=True, forbid_unknown_fields=True):
    """An unknown key is an error: ignoring a misspelt `hunks` would apply them all."""


class OfSession(Arguments, kw_only=True):
    session: str | None = None


class Run(OfSession, kw_only=True):
    task: str
    new: bool | None = None
    uri: str | None = None
    range: Range | None = None
    mode: Mode | None = None
    diagnostics: list[Diagnostic] | None = None
    files: list[str] | None = None
    images: list[Image] | None = None
    instruction: bool | None = None
    """The task is the comment at the start of `range`, which the draft then removes."""


class Answer(OfSession, kw_only=True):
    question: str
    answer: str


class Look(OfSession, kw_only=True):
    shown: bool = True


class Hunks(OfSession, kw_only=True):
    hunks: list[str] | None = None


class Apply(Hunks, kw_only=True):
    revision: int | None = None


class Discard(Hunks, kw_only=True):
    reason: str | None = None


class Resolve(OfSession, kw_only=True):
    hunk: str
    take: Literal["mine", "draft", "redo"]


class OfFile(OfSession, kw_only=True):
    path: str


class Rewind(OfSession, kw_only=True):
    run: str


class Delete(Arguments, kw_only=True):
    session: str


class Send(Arguments, kw_only=True):
    document: Literal["review", "transcript"] = "review"


class Open(OfSession, kw_only=True):
    document: DocumentKind = "review"


COMMANDS: dict[str, type[Arguments]] = {
    "galley.run": Run,
    "galley.cancel": OfSession,
    "galley.answer": Answer,
    "galley.proposal": Look,
    "galley.file": OfFile,
    "galley.apply": Apply,
    "galley.resolve": Resolve,
    "galley.discard": Discard,
    "galley.check": Hunks,
    "galley.revert": OfSession,
    "galley.paths": Arguments,
    "galley.sessions": Arguments,
    "galley.history": OfSession,
    "galley.rewind": Rewind,
    "galley.newSession": Arguments,
    "galley.deleteSession": Delete,
    "galley.open": Open,
    "galley.send": Send,
}

_PLAIN_STRING = {Run: "task", Open: "document", Send: "document"}


def parse(command: str, values: Sequence[Any]) -> Arguments:
    if command not in COMMANDS:
        raise UsageError(f"There is no command {command!r}.")
    if len(values) > 1:
        raise UsageError(f"{command} takes one argument, not {len(values)}. Put a task in quotes.")
    kind, value = COMMANDS[command], values[0] if values else None
    if isinstance(value, str) and kind in _PLAIN_STRING:
        value = {_PLAIN_STRING[kind]: value}
    try:
        # Lua and Emacs Lisp write an empty object as an empty list, or as null.
        return msgspec.convert({} if value in (None, []) else value, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"Fix the argument of {command}: {what_is_invalid(error)}.") from error
