"""The `edit_file` and `write_file` tools."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from galley.changes import File
from galley.errors import GalleyError
from galley.text.diff import diff, growth
from galley.text.display import well_formed
from galley.text.format import count
from galley.text.lines import split_lines, with_newlines
from galley.text.matching import edited
from galley.text.quoting import numbered, rewritten
from galley.tools import notebooks
from galley.tools.contents import require_text, revised
from galley.tools.context import Context
from galley.tools.edit_report import edit_report
from galley.tools.paths import locate, missing
from galley.tools.registry import Output, tool
from galley.workspace.git import wants_crlf

MAX_EDITS = 200
SHOWN_FAILURES = 3
SHOWN_PLACES = 5
SHOWN_LINES = 6


class Edit(Struct, forbid_unknown_fields=True):
    old: str
    new: str
    all: bool | None = None


@tool("Edit {path}", edits=True)
async def edit_file(
    context: Context, path: str, edits: Annotated[list[Edit], Meta(min_length=1, max_length=MAX_EDITS)]
) -> Output:
    """Replace each unique `old`, or `all` of it, in order."""
    real = locate(context, path)
    name, since = context.policy.display(real), context.files.basis(real)
    if (before := since.viewed) is None:
        if context.files.view.is_folder(real):
            raise GalleyError(f"{name} is a folder. Name a file in it.")
        raise GalleyError(f"{await missing(context, real)} To create a file, use write_file.")
    require_text(name, before)
    after, changed = await asyncio.to_thread(_outcome, name, before, edits)
    await context.files.rewrite(real, after, since)
    faults = await edit_report(context, real, before, after)
    return Output(f"Edited {name}:\n{changed}{faults}", needs_a_look=bool(faults))


def _outcome(name: str, before: File, edits: list[Edit]) -> tuple[File, str]:
    text = notebooks.edited(name, before.text, lambda text: _with_edits(name, text, edits))
    if text == before.text:
        raise GalleyError(f"These edits leave {name} as it is. Read it again to see what it has.")
    return revised(name, before, text), _changed_lines(
        *(notebooks.comparable(name, each) for each in (before.text, text))
    )


def _with_edits(name: str, original: str, edits: list[Edit]) -> str:
    """The text after all the edits. Several failures are reported at once, so that one retry can fix them all."""
    text, failures = original, []
    for number, edit in enumerate(edits, 1):
        try:
            text = _edited(text, edit)
        except GalleyError as error:
            which = f"In edit {number} of {len(edits)}, " if len(edits) > 1 else ""
            failures.append(which + (str(error) if text == original else _cause(original, edit, error)))
            if len(failures) == SHOWN_FAILURES:
                break
    if failures:
        again = "\nSend all of the edits again." if len(edits) > 1 else ""
        raise GalleyError(f"Nothing changed in {name}. " + "\n".join(failures) + again)
    return text


def _edited(text: str, edit: Edit) -> str:
    return edited(text, edit.old, edit.new, everywhere=bool(edit.all))


def _cause(original: str, edit: Edit, error: GalleyError) -> str:
    """Why a later edit failed. `error` refers to the text after the earlier edits, which the model never saw."""
    try:
        _edited(original, edit)
    except GalleyError:
        return f"after the edits before it (line numbers too), {error}"
    return "old fits the file, but not once the edits before it are made. Join those that overlap, or quote more."


def _changed_lines(before: str, after: str) -> str:
    """The changed lines as they are now, with a line on each side."""
    lines = split_lines(after)
    spans: list[tuple[int, int]] = []
    shift = 0
    for change in diff(split_lines(before), lines):
        start, end = max(0, change.start + shift - 1), change.start + shift + len(change.lines) + 1
        shift += growth(change)
        spans.append((spans.pop()[0] if spans and start <= spans[-1][1] else start, min(end, len(lines))))
    parts, half = [], SHOWN_LINES // 2
    for start, end in spans[:SHOWN_PLACES]:
        pieces = [(start, end)] if end - start <= SHOWN_LINES else [(start, start + half), (end - half, end)]
        parts += [numbered(lines[first:last], first + 1) for first, last in pieces]
    if len(spans) > SHOWN_PLACES:
        parts.append(f"[{len(spans) - SHOWN_PLACES} more, down to line {spans[-1][1]}]")
    return "\n…\n".join(parts) or "[The file is empty now.]"


@tool("Write {path}", edits=True)
async def write_file(context: Context, path: str, content: str) -> Output:
    """Create or replace a file."""
    files, real = context.files, locate(context, path)
    name, since, before = context.policy.display(real), files.last_seen(real), files.read(real)
    if before:
        require_text(name, before)
        if since is None or since.viewed is None:
            raise GalleyError(f"{name} exists, and you have not read it. Read it first, or use edit_file.")
    elif files.view.is_folder(real) or path.endswith("/"):
        raise GalleyError(f"{name} is a folder. Name a file in it.")
    since = since or files.basis(real)
    file = File(
        content := notebooks.written(name, since.viewed.text if since.viewed else None, well_formed(content))
    )
    if seen := since.viewed:
        file = await asyncio.to_thread(lambda: revised(name, seen, rewritten(seen.text, content)))
    elif await asyncio.to_thread(wants_crlf, real):
        file = File(with_newlines(content).replace("\n", "\r\n"))
    await files.rewrite(real, file, since)
    after = files.view.read(real)
    result = f"{'Wrote' if before else 'Created'} {name}, {count(len(split_lines(file.text)), 'line')}."
    if after and after.text != file.text:
        result += " The user has changed it since you read it, and their changes are kept."
    faults = await edit_report(context, real, before, after)
    return Output(result + faults, needs_a_look=bool(faults))
