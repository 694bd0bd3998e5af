"""The `search` tool."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from msgspec import Meta

from galley.errors import GalleyError
from galley.text.display import well_formed
from galley.tools.context import Context
from galley.tools.paths import locate, missing
from galley.tools.registry import tool
from galley.workspace.search import Found, Scope, matches

MAX_RESULTS = 200


@tool("Search {pattern} {glob} {path}", concurrent=True)
async def search(
    context: Context,
    pattern: Annotated[str, Meta(description="ripgrep regex, within one line; (?i) ignores case")] = "",
    glob: Annotated[str, Meta(description="e.g. *.py, src/**/*.{c,h}, !tests")] = "",
    path: Annotated[str, Meta(description="File or folder; default: the whole workspace")] = "",
    offset: Annotated[int, Meta(ge=0, description="First result, from 1")] = 1,
) -> str:
    """Search file contents, with your edits in place. Without pattern, list files.
    Skips git-ignored files unless path names them.
    """
    view = context.files.view
    real = locate(context, path) if path else None
    if real and not view.is_folder(real) and not _exists(context, real):
        raise await missing(context, real)
    scope = Scope(context.policy, view.overlay(), real, glob)
    found = await (scope.search(pattern) if pattern else scope.files())
    if not found.files:
        return ("No matches" if pattern else "No files") + ("." if found.complete else " within the limits.")
    first = max(1, offset)
    total = sum(block.count(b"\n") + 1 for _, block in found.files)
    if first > total:
        raise GalleyError(f"There are only {total:,} results. Use a smaller offset.")
    shown: list[str] = []
    room = context.output_limit
    for line in islice(_results(context, found, first - 1), MAX_RESULTS):
        room -= len(line) + 1
        if room < 0 and shown:
            break
        shown.append(line)
    last = first + len(shown) - 1
    if last < total or not found.complete:
        extent = f"{'' if found.complete else 'over '}{total:,}"
        extent += f" in {len(found.files):,} files" if pattern else ""
        onward = f", or go on with offset={last + 1}" if last < total else ""
        shown.append(f"[Results {first}-{last} of {extent}. Narrow the search{onward}.]")
    return well_formed("\n".join(shown))


def _exists(context: Context, path: str) -> bool:
    """Without reading a file that the draft does not hold: it may be too large for that."""
    view = context.files.view
    if path in view.draft.changes or path in view.draft.sources or path in view.workspace.buffers:
        return view.read(path) is not None
    return os.path.isfile(path)


def _results(context: Context, found: Found, skip: int) -> Iterator[str]:
    for path, block in found.files:
        count = block.count(b"\n") + 1
        if skip < count:
            name = context.policy.display(path)
            lines = (f"{name}:{number}:{text}" for number, text in matches(block)) if block else [name]
            yield from islice(lines, skip, None)
        skip = max(0, skip - count)
