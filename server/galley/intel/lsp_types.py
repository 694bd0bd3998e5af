"""The parts of LSP's messages that Galley reads from a language server."""

import os
from pathlib import Path

from msgspec import Struct, field

from galley.text.uris import path_named

ERROR, WARNING = 1, 2


class Shape(Struct, frozen=True, kw_only=True, rename="camel", gc=False):
    """Fields that are not declared are ignored."""


class Position(Shape, frozen=True, order=True):
    line: int
    character: int


class Range(Shape, frozen=True):
    start: Position
    end: Position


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
    """Edits to one document. With no document, it is the creation, renaming or deletion of a file."""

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
    """rust-analyzer's notification of whether it has finished loading the project."""

    quiescent: bool


class ScriptPosition(Shape, frozen=True):
    line: int
    offset: int


class ScriptDiagnostic(Shape, frozen=True):
    """A diagnostic in tsserver's own format, where lines and columns count from 1."""

    start: ScriptPosition
    text: str
    category: str

    def standard(self) -> Diagnostic:
        at = Position(self.start.line - 1, self.start.offset - 1)
        return Diagnostic(Range(at, at), self.text, ERROR if self.category == "error" else WARNING)


class ScriptReply(Shape, frozen=True):
    diagnostics: list[ScriptDiagnostic] = field(name="body", default=[])


def uri_of(path: str) -> str:
    return Path(path).as_uri()


def path_of(uri: str) -> str:
    """The real path of a URI, or an empty string if it does not name a local file."""
    path = path_named(uri)
    return os.path.realpath(path) if path else ""
