"""The few shapes of LSP that Galley reads from a server, and the spelling of paths."""

import asyncio
import os
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field, json

from galley.text.uris import path_named

ERROR, WARNING = 1, 2
INLINE_BYTES = 256 << 10


class Shape(Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    """Whatever else a server sends is passed over."""


class Position(Shape, frozen=True, order=True):
    line: int
    character: int


class Range(Shape, frozen=True):
    start: Position
    end: Position

    def __post_init__(self) -> None:
        """msgspec holds the GIL until it calls Python code, and each item of a long answer has a range."""


class Location(Shape, frozen=True):
    uri: str
    range: Range


class Diagnostic(Shape, frozen=True):
    range: Range
    message: str
    severity: int | None = None

    @property
    def is_error(self) -> bool:
        return self.severity in (ERROR, None)


class Report(Shape, frozen=True):
    items: list[Diagnostic] = []


class Published(Shape, frozen=True):
    uri: str
    diagnostics: list[Diagnostic]
    version: int | None = None


class TextEdit(Shape, frozen=True):
    range: Range
    new_text: str


class Document(Shape, frozen=True):
    uri: str


class DocumentChange(Shape, frozen=True):
    """Without a document, it creates, renames or deletes a file."""

    text_document: Document | None = None
    edits: list[TextEdit] = []


class WorkspaceEdit(Shape, frozen=True):
    changes: dict[str, list[TextEdit]] | None = None
    document_changes: list[DocumentChange] | None = None


class Initialized(Shape, frozen=True):
    capabilities: dict[str, object] = {}


class Registration(Shape, frozen=True):
    method: str


class Registrations(Shape, frozen=True):
    registrations: list[Registration] = []


class ConfigurationRequest(Shape, frozen=True):
    items: list[object] = []


class ServerStatus(Shape, frozen=True):
    """rust-analyzer's word on whether it has loaded the project."""

    quiescent: bool


class ScriptPosition(Shape, frozen=True):
    line: int
    offset: int


class ScriptDiagnostic(Shape, frozen=True):
    """tsserver's own form, in which everything counts from 1."""

    start: ScriptPosition
    text: str
    category: str

    def standard(self) -> Diagnostic:
        at = Position(self.start.line - 1, self.start.offset - 1)
        return Diagnostic(Range(at, at), self.text, ERROR if self.category == "error" else WARNING)


class ScriptReply(Shape, frozen=True):
    diagnostics: list[ScriptDiagnostic] = field(name="body", default=[])


async def decoded(raw: Raw, shape: Any) -> Any:
    if len(raw) <= INLINE_BYTES:
        return json.decode(raw, type=shape)
    return await asyncio.to_thread(lambda: json.decode(raw, type=shape))


def uri_of(path: str) -> str:
    return Path(path).as_uri()


def path_of(uri: str) -> str:
    """The real path; empty for what is no file of this machine."""
    path = path_named(uri)
    return os.path.realpath(path) if path else ""
