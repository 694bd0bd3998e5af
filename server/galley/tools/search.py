"""The `search` tool. It corrects unambiguous mistakes in a pattern or glob, since an error costs a step."""

import asyncio
import dataclasses
import os
import re
from typing import Annotated

from msgspec import Meta

from galley.errors import GalleyError
from galley.tools.context import Context
from galley.tools.paths import locate, missing
from galley.tools.registry import tool
from galley.tools.search_results import page
from galley.workspace.search import Found, Scope

MAX_AROUND = 50

_IGNORED = "Git-ignored files count only if path names them."
_NO_FILE = f"No file fits that glob. {_IGNORED}"
_REGEX_ADVICE = "A pattern matches within one line, and has no look-around. Escape ( [ { to find them."


@tool("Search {pattern} {glob} {path}", concurrent=True)
async def search(
    context: Context,
    pattern: str = "",
    glob: str = "",
    path: str = "",
    around: Annotated[int, Meta(ge=0)] = 0,
    offset: Annotated[int, Meta(ge=0)] = 1,
) -> str:
    """Ripgrep; `around` adds context lines. Without a pattern, list files."""
    scope, notes = await _scope(context, path, glob), list[str]()
    found = await _found(scope, pattern, notes)
    if not found.files and found.complete and scope.glob and not (pattern and (await scope.files()).files):
        wider = dataclasses.replace(scope, glob=_at_any_depth(scope.glob))
        if wider == scope or not (await wider.files()).files:
            return _NO_FILE
        notes = ["[No file fits that glob exactly, so it was taken as names or folders at any depth.]"]
        found = await _found(wider, pattern, notes)
    nothing = ("No matches" if pattern else "No files") + ("." if found.complete else " within the limits.")
    around = min(around, MAX_AROUND) if pattern else 0
    if not found.files:
        return "\n".join([*notes, nothing if path else f"{nothing} {_IGNORED}"])
    return "\n".join([*notes, await asyncio.to_thread(page, context, found, max(1, offset), around)])


async def _scope(context: Context, path: str, glob: str) -> Scope:
    view = context.files.view
    real = locate(context, path) if path else None
    if real and not view.is_folder(real) and not _exists(context, real):
        if "*" not in path:
            raise await missing(context, real)
        if glob:
            raise GalleyError("path takes no wildcards. Give a folder as path, and the rest as glob.")
        real, glob = None, path
    return Scope(context.policy, view.overlay(), real, glob)


def _exists(context: Context, path: str) -> bool:
    """Whether the view has this file. One on disk is not read, since it may be too large."""
    view = context.files.view
    if path in view.draft.changes or path in view.draft.sources or path in view.workspace.buffers:
        return view.read(path) is not None
    return os.path.isfile(path)


async def _found(scope: Scope, pattern: str, notes: list[str]) -> Found:
    """The matches of `pattern`. If it had to be corrected, that is added to `notes`."""
    if not pattern:
        return await scope.files()
    try:
        found = await scope.search(pattern)
    except GalleyError as error:
        if "regex" not in str(error):
            raise
        literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", pattern)
        if "\n" not in pattern and (found := await scope.search(literal)).files:
            notes.append("[That is no valid regex, so it was taken as plain text.]")
            return found
        cause = str(error).splitlines()[-1].removeprefix("error: ")
        raise GalleyError(f"The pattern is not valid: {cause}. {_REGEX_ADVICE}") from error
    # In grep, the escaped bar is the one that means "or". Between spaces, it is an operator in the code.
    either = re.sub(r"(?<=[^\\|( ])\\\|(?![|) ]|\\\||$)", "|", pattern)
    if not found.files and either != pattern and (other := await scope.search(either)).files:
        notes.append(r"[Nothing has a literal bar there, so \| was taken as |.]")
        return other
    return found


def _at_any_depth(glob: str) -> str:
    """A looser glob: `src, *.py` becomes `{**/src,**/src/**,**/*.py,**/*.py/**}`."""
    parts = [part.removeprefix("./").strip("/") for part in re.split(r",\s*(?![^{]*\})", glob) if part]
    if os.path.isabs(glob) or any(part.startswith("!") for part in parts) or not parts:
        return glob
    return "{" + ",".join(f"**/{part},**/{part}/**" for part in parts) + "}"
