"""The argument of `galley.run`, and turning it into a task."""

from typing import Any

from lsprotocol import types as lsp
from msgspec import Struct

from galley.app.app import App
from galley.changes import File
from galley.errors import UsageError
from galley.events import Block, Problem
from galley.images import image_block
from galley.lsp.documents import Documents
from galley.lsp.instructions import instruction_at
from galley.settings import Mode
from galley.task import MAX_ATTACHMENTS, Selection, Task
from galley.text.lines import split_lines
from galley.text.positions import Encoding, index_of

_SEVERITIES: dict[int | None, Any] = {2: "warning", 3: "information", 4: "hint"}


class Diagnostic(Struct):
    """The part of an LSP diagnostic that is used. Unlike lsprotocol's, it takes a severity that is unknown."""

    range: lsp.Range
    message: str
    severity: int | None = None
    source: str | None = None


class Image(Struct):
    """`mediaType` is ignored, since the content shows the format."""

    data: bytes


class Attached(Struct, kw_only=True, forbid_unknown_fields=True):
    """What can go along with the user's words."""

    uri: str | None = None
    range: lsp.Range | None = None
    files: list[str] | None = None
    images: list[Image] | None = None


class Answer(Attached, kw_only=True):
    question: str
    answer: str
    session: str | None = None


class Run(Attached, kw_only=True):
    task: str
    session: str | None = None
    new: bool | None = None
    mode: Mode | None = None
    diagnostics: list[Diagnostic] | None = None
    instruction: bool | None = None
    """The task is the comment at the start of `range`, which the draft then removes."""


def task_from(run: Run, documents: Documents, app: App) -> Task:
    workspace = app.workspace
    path = documents.path_of(run.uri) if run.uri else None
    # The task is still sent from a secret or a file outside the workspace, but nothing of that file is.
    if path and workspace.policy.refusal(path):
        path = None
    if max(len(run.files or ()), len(run.images or ())) > MAX_ATTACHMENTS:
        raise UsageError(f"A task takes at most {MAX_ATTACHMENTS} files and {MAX_ATTACHMENTS} images.")
    file = workspace.read(path) if path and run.range else None
    name = workspace.policy.display(path) if path else ""
    return Task(
        run.task,
        mode=run.mode,
        path=path,
        selection=_selection(file, run.range, documents.encoding) if file and run.range else None,
        problems=[_problem(name, each) for each in run.diagnostics or () if path],
        attachments=[_attachment(documents, uri) for uri in run.files or ()],
        images=[_image(number, image) for number, image in enumerate(run.images or (), 1)],
        without_instruction=_without_instruction(run, file) if run.instruction else None,
    )


def _selection(file: File, selected: lsp.Range, encoding: Encoding) -> Selection:
    lines = (*split_lines(file.text), "")
    (first, head), (last, tail) = sorted(
        (min(at.line, len(lines) - 1), at.character) for at in (selected.start, selected.end)
    )
    text = "".join(lines[first:last]) + lines[last][: index_of(lines[last], tail, encoding)]
    text = text[index_of(lines[first], head, encoding) :]
    # A selection of whole lines ends at the start of the next one.
    return Selection(first + 1, max(first + 1, last + bool(tail)), text)


def _problem(path: str, diagnostic: Diagnostic) -> Problem:
    return Problem(
        path=path,
        line=diagnostic.range.start.line + 1,
        message=diagnostic.message,
        severity=_SEVERITIES.get(diagnostic.severity, "error"),
        source=diagnostic.source or "",
    )


def _attachment(documents: Documents, uri: str) -> str:
    if path := documents.path_of(uri):
        return path
    raise UsageError(f"{uri} is not a file, so it cannot be attached. Save it first.")


def _image(number: int, image: Image) -> Block:
    if block := image_block(f"Image {number}", File.from_bytes(image.data)):
        return block
    raise UsageError(f"Image {number} is not a PNG, JPEG, GIF or WebP image.")


def _without_instruction(run: Run, file: File | None) -> tuple[File, File]:
    if file and run.range:
        lines, start = split_lines(file.text), run.range.start.line
        found = instruction_at(lines[start:])
        if found and found.text == run.task:
            text = "".join((*lines[:start], found.remainder, *lines[start + found.line_count :]))
            return file, File(text, file.mode)
    raise UsageError(
        "That comment has changed, or is in a file that Galley may not read. Choose the action again."
    )
