"""The `rename_symbol` tool."""

import asyncio
from typing import Annotated

from msgspec import Meta

from galley.changes import File
from galley.errors import GalleyError
from galley.intel.navigation import Renaming, plan_rename, renamed
from galley.intel.source import source_of
from galley.sandbox.types import listed
from galley.text.format import count
from galley.tools.contents import revised
from galley.tools.context import Context
from galley.tools.edit_report import syntax_report
from galley.tools.paths import locate
from galley.tools.registry import tool
from galley.tools.symbol_arguments import find_target, is_name, name_parts, source_file

SHOWN_LEFTOVERS = 10


@tool("Rename {name} to {to}", edits=True)
async def rename_symbol(
    context: Context, path: str, name: str, to: str, line: Annotated[int, Meta(ge=0)] = 0
) -> str:
    """Rename a symbol that path defines or uses, in all files. Needs a language server."""
    real, parts = await source_file(context, locate(context, path)), name_parts(name)
    old, snapshot = parts[-1], context.intel.snapshot(context.files.view)
    if not is_name(to) or to == old:
        raise GalleyError("Give `to` as one identifier, with no qualifier, that differs from the old name.")
    target = await find_target(snapshot, real, parts, line)
    try:
        renaming = await plan_rename(context.intel.servers.main_for(real), snapshot, target, to)
        if not renaming.edits:
            raise GalleyError("The language server cannot rename that.")
        revisions = await _revisions(context, renaming, old)
        first, (before, after) = next(iter(revisions.items()))
        if await syntax_report(context, first, before, after):
            raise GalleyError(f"{to} is no valid name there.")
        _write(context, revisions)
    except GalleyError as error:
        raise GalleyError(
            f"Nothing was renamed. {error} To do it by hand, find the uses with search and change them with edit_file."
        ) from error
    counts = [
        f"{context.policy.display(each)} ({len(edits)})" for each, edits in sorted(renaming.edits.items())
    ]
    done = f"Renamed {old} to {to} in {count(len(counts), 'file')}: {listed(counts)}."
    return done + await _leftovers(context, old)


async def _revisions(context: Context, renaming: Renaming, old: str) -> dict[str, tuple[File, File]]:
    if any(map(context.policy.refusal, renaming.edits)):
        raise GalleyError("It would change a file that is withheld, or outside the workspace.")
    revisions = {}
    for path, edits in renaming.edits.items():
        name, before = context.policy.display(path), context.files.read(path)
        source = source_of(before)
        if before is None or source is None or renaming.texts.get(path, source) != source:
            raise _outdated(name)
        try:
            text = await asyncio.to_thread(renamed, before.text, edits, old)
        except GalleyError as error:
            raise GalleyError(f"In {name}, {error}.") from error
        revisions[path] = before, await asyncio.to_thread(revised, name, before, text)
    return revisions


def _write(context: Context, revisions: dict[str, tuple[File, File]]) -> None:
    for path, (before, _) in revisions.items():
        # The user may have typed since they were worked out.
        if context.files.read(path) != before:
            raise _outdated(context.policy.display(path))
    with context.files.all_or_nothing():
        for path, (_, after) in revisions.items():
            context.files.write(path, after)


def _outdated(name: str) -> GalleyError:
    return GalleyError(f"{name} has changed meanwhile, so try again.")


async def _leftovers(context: Context, old: str) -> str:
    """Where the old name still occurs. A server skips strings, documents and code whose types it cannot follow."""
    lines, total = await context.intel.snapshot(context.files.view).mentions(old, SHOWN_LEFTOVERS)
    if not lines:
        return ""
    heading = f"\nThe word {old} is still on {count(total, 'line')}. See whether any means the same thing:"
    return "\n".join([heading, *lines])
