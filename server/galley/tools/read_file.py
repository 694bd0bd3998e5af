"""The `read_file` tool."""

import asyncio
import os
import re
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta

from galley.changes import File
from galley.errors import GalleyError
from galley.images import image_block
from galley.intel.outline import outline
from galley.intel.source import source_of
from galley.process.pdf import pdf_text
from galley.text.lines import BOM, split_lines
from galley.text.notebook import is_notebook
from galley.text.redaction import MARKER
from galley.tools import notebooks
from galley.tools.contents import require_text
from galley.tools.context import Context
from galley.tools.folders import entries
from galley.tools.paging import Window, page
from galley.tools.paths import locate, missing
from galley.tools.registry import Output, tool
from galley.workspace import disk
from galley.workspace.policy import is_internal, is_within

DEFAULT_LINES = 2000
OUTLINE_CHARACTERS = 1700
"""The size of the outline after a cut page. It must fit the registry's slack above a result's limit."""
_NOT_UTF8 = (
    "\n[This file is not UTF-8. Each \ufffd is one byte; quote it as it is. "
    "To read those letters, run iconv -f ENCODING -t UTF-8 on it.]"
)
_Count = Annotated[int, Meta(ge=0, le=1 << 40)]


class _Sent(NamedTuple):
    path: str
    digest: str
    first: int
    last: int
    column: int


class _Outlined(NamedTuple):
    path: str
    digest: str


@tool("Read {path}", concurrent=True)
async def read_file(
    context: Context,
    path: str,
    offset: Annotated[int, Meta(ge=-(1 << 40), le=1 << 40)] = 1,
    limit: _Count = DEFAULT_LINES,
    column: _Count = 1,
) -> str | Output:
    """Read a file, image, PDF or folder."""
    window = Window(offset, limit or DEFAULT_LINES, column or 1, context.output_limit)
    redactor = context.files.workspace.redactor
    if re.fullmatch(r"job:\d+", path):
        printed = await asyncio.to_thread(context.commands.jobs.output, path.removeprefix("job:"))
        return page(split_lines(printed), window, redactor).text
    if document := _document(context, path):
        file = await asyncio.to_thread(disk.read_file, os.path.realpath(document))
        if file is None:
            raise GalleyError(f"{path} is gone.")
        require_text(path, file := await _readable(path, file))
        return page(split_lines(file.text.removeprefix(BOM)), window, redactor).text
    real = locate(context, path)
    while file := context.files.read(real):
        output, last = _show(context, real, await _readable(context.policy.display(real), file), window)
        # Only what was really shown counts as read, since `write_file` may replace that without a conflict.
        if context.files.read(real, shown=True) == file:
            return (
                output + await _rest(context, real, file, window, last) if isinstance(output, str) else output
            )
    if not context.files.view.is_folder(real):
        context.files.read(real, shown=True)
        raise await missing(context, real)
    return page(await entries(context, real), window, redactor, numbers=False).text


async def _readable(name: str, file: File) -> File:
    """A PDF as its text, and a notebook as its cells."""
    if file.is_pdf:
        return File(await pdf_text(name, file.to_bytes()))
    return await asyncio.to_thread(notebooks.readable, name, file) if is_notebook(name) else file


def shown_lines(context: Context, path: str, digest: str) -> set[int]:
    """The lines, counted from 0, that the history holds of the file with this content."""
    pages = (each for each in context.sent if isinstance(each, _Sent) and each[:2] == (path, digest))
    return {line for each in pages for line in range(each.first - 1, each.last)}


def _show(context: Context, path: str, file: File, window: Window) -> tuple[str | Output, int]:
    """One page of a file, or its image, and the number of the last line shown."""
    name = context.policy.display(path)
    if image := image_block(name, file):
        return Output(f"{name} is this image.", [image]), 0
    require_text(name, file)
    lines = split_lines(file.text.removeprefix(BOM))
    text, first, last = page(lines, window, context.files.workspace.redactor)
    key = _Sent(path, file.digest, first, last, window.column)
    earlier = [each for each in context.sent if isinstance(each, _Sent) and each.path == path]
    if key in earlier:
        reminder = f"[Lines {key.first}-{last} of {name} are unchanged since you last read them.]"
        return min(text, reminder, key=len), last
    # If the file returns to an older content, the model's latest picture of it is still the wrong one.
    context.sent.difference_update(each for each in earlier if each.digest != key.digest)
    context.sent.add(key)
    note = "" if file.is_utf8 else _NOT_UTF8
    if MARKER.search(context.files.workspace.redactor.redact(text)):
        note += "\n[Each [secret:…] hides a secret. In an edit of this file, copy it as it is, and the secret stays.]"
    return text + note, last


async def _rest(context: Context, path: str, file: File, window: Window, last: int) -> str:
    """An outline of the lines after the page. It is sent once, and not if the model chose a part of the middle."""
    key = _Outlined(path, file.digest)
    is_chosen_part = (
        window.offset > 1 and window.limit != DEFAULT_LINES and last >= window.offset + window.limit - 1
    )
    if is_chosen_part or window.column > 1 or key in context.sent or last >= len(split_lines(file.text)):
        return ""
    rest = await context.intel.parser.skim(outline, path, source_of(file), OUTLINE_CHARACTERS, last)
    if not rest:
        return ""
    context.sent.add(key)
    return f"\n[Outline of the rest:]\n{rest}"


def _document(context: Context, name: str) -> Path | None:
    """What a name such as `output:3`, `skill:NAME` or `skill:NAME/file` stands for."""
    if name.startswith("output:"):
        return context.outputs.find(name)
    if name in context.documents:
        return context.documents[name]
    skill, _, relative = name.partition("/")
    if not (skill.startswith("skill:") and skill in context.documents):
        if name.startswith("skill:"):
            known = ", ".join([*context.documents][-20:])
            raise GalleyError(f"There is no {name}. {f'There are: {known}.' if known else ''}".strip())
        return None
    folder = os.path.realpath(context.documents[skill].parent)
    path = os.path.realpath(os.path.join(folder, relative.replace("\0", "")))
    allowed = is_within(path, folder) and not any(map(is_internal, path[len(folder) :].split(os.sep)))
    if not allowed or context.policy.secrets.covers(path) or not os.path.isfile(path):
        raise GalleyError(f"{skill} has no file {relative}. Only the files in its own folder can be read.")
    return Path(path)
