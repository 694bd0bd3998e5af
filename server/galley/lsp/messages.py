"""The arguments and the results of the commands. docs/protocol.md describes them."""

from typing import Literal

from lsprotocol import types as lsp
from msgspec import Struct

from galley.events import AnyEvent, Data
from galley.proposal import Proposal, ProposedFile
from galley.settings import Mode

DocumentKind = Literal["review", "transcript", "sessions"]


class Diagnostic(Struct):
    """The part of an LSP diagnostic that is used. Unlike lsprotocol's, it takes a severity that is unknown."""

    range: lsp.Range
    message: str
    severity: int | None = None
    source: str | None = None


class Image(Struct):
    """`mediaType` is ignored, since the content shows the format."""

    data: bytes


class Arguments(Struct, kw_only=True, forbid_unknown_fields=True):
    """An unknown key is an error: ignoring a misspelt `hunks` would apply them all."""


class OfSession(Arguments, kw_only=True):
    session: str | None = None


class Run(OfSession, kw_only=True):
    task: str
    new: bool | None = None
    uri: str | None = None
    range: lsp.Range | None = None
    mode: Mode | None = None
    diagnostics: list[Diagnostic] | None = None
    files: list[str] | None = None
    images: list[Image] | None = None
    instruction: bool | None = None
    """The task is the comment at the start of `range`, which the draft then removes."""


class Answer(OfSession, kw_only=True):
    question: str
    answer: str


class GetProposal(OfSession, kw_only=True):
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


class DeleteSession(Arguments, kw_only=True):
    session: str


class Send(Arguments, kw_only=True):
    document: Literal["review", "transcript"] = "review"


class Open(OfSession, kw_only=True):
    document: DocumentKind = "review"


class Started(Data, kw_only=True):
    session: str


class FileVersions(Data, kw_only=True):
    """A file now and with all its hunks: None where there is no file, and empty if it is binary."""

    before: str | None
    after: str | None
    binary: bool


class PastEvents(Data, kw_only=True):
    session: str | None = None
    running: bool = False
    events: list[AnyEvent] = []


class LocatedFile(ProposedFile, kw_only=True):
    """A proposed file, with its paths as the client's URIs."""

    uri: str
    old_uri: str


class LocatedProposal(Proposal, kw_only=True):
    files: list[LocatedFile] = []  # type: ignore[assignment]
