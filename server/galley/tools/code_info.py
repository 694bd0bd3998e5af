"""The `code_info` tool."""

import asyncio
import os
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Literal

from msgspec import Meta

from galley.errors import GalleyError
from galley.events import Problem
from galley.intel.diagnosis import Diagnoser, file_problems
from galley.intel.grammars import language_of
from galley.intel.lookup import MAX_DEFINITIONS, Definition, definitions, folder_outline
from galley.intel.navigation import FilePosition, find_definitions, find_references, within_wait
from galley.intel.outline import line_span, outline
from galley.intel.problem_reporter import format_problems, merged
from galley.intel.server_process import ServerProcess
from galley.intel.snapshot import Snapshot
from galley.intel.source import one_line
from galley.intel.symbols import word_regex
from galley.intel.syntax import can_check, faults
from galley.intel.target import Target
from galley.text.lines import split_lines
from galley.text.quoting import numbered
from galley.tools.context import Context
from galley.tools.paths import locate
from galley.tools.registry import tool
from galley.tools.symbol_arguments import find_target, name_parts, source_file
from galley.workspace.search import matches

MAX_REFERENCES = 100
MAX_OUTLINE_CHARACTERS = 12_000
MAX_DIAGNOSTICS = 100
SHOWN_UNREAD = 8
SHOWN_BODY_LINES = 40


@tool("Look up {query} {name} {path}", concurrent=True)
async def code_info(
    context: Context,
    query: Literal["outline", "definition", "references", "diagnostics"],
    path: str = "",
    name: str = "",
    line: Annotated[int, Meta(ge=0)] = 0,
) -> str:
    """Outline a file or folder, find a name (or Class.name), or list the errors of a file or your edits.
    path and line say which use of the name you mean.
    """
    snapshot = context.intel.snapshot(context.files.view)
    real = locate(context, path) if path else None
    folder = real if real and snapshot.view.is_folder(real) else None
    file = await source_file(context, real) if real and not folder else None
    if query == "outline":
        return await _outline(context, snapshot, file, folder)
    if query == "diagnostics":
        return await (_file_diagnostics(context, snapshot, file) if file else _new_errors(context, snapshot))
    parts = name_parts(name)
    if query == "definition":
        return await _definition(context, snapshot, parts, file, folder, line)
    return await _references(context, snapshot, parts, file, folder, line)


async def _outline(context: Context, snapshot: Snapshot, file: str | None, folder: str | None) -> str:
    room = min(MAX_OUTLINE_CHARACTERS, context.output_limit)
    if file is None:
        text = await folder_outline(snapshot, folder or context.policy.roots[0], room)
        return text or "It has no files in a language that Galley can outline."
    if not language_of(file):
        raise GalleyError(f"Galley cannot outline {os.path.basename(file)}. Use read_file or search.")
    return (
        await snapshot.parser.run(outline, file, snapshot.source(file) or "", room) or "It defines nothing."
    )


async def _definition(
    context: Context, snapshot: Snapshot, parts: list[str], file: str | None, folder: str | None, line: int
) -> str:
    heading = []
    if file:
        try:
            server = context.intel.servers.main_for(file)
            target = await find_target(snapshot, file, parts, line)
            spots = await find_definitions(server, snapshot, target)
            if lines := await _spot_lines(context, snapshot, spots, dependencies=True):
                return "\n".join(lines)
        except GalleyError as error:
            heading = [f"[By name only. {error}]"]
    found, unread = await definitions(snapshot, parts, file or folder)
    if file and not found:
        found, unread = await definitions(snapshot, parts)
    lines = [_definition_line(context, each) for each in found[:MAX_DEFINITIONS]]
    if not lines:
        lines = [
            f"No definition of {'.'.join(parts)} was found. For one in a dependency, give a file that uses it."
        ]
    if len(found) == 1:
        lines += _body(snapshot, found[0])
    if more := list(dict.fromkeys([*(each.path for each in found[MAX_DEFINITIONS:]), *unread])):
        names = ", ".join(map(context.policy.display, more[:SHOWN_UNREAD]))
        lines.append(f"[{len(more):,} more files may define it, such as {names}. Give Class.name or a path.]")
    return "\n".join(heading + lines)


async def _references(
    context: Context, snapshot: Snapshot, parts: list[str], file: str | None, folder: str | None, line: int
) -> str:
    try:
        if file:
            server = context.intel.servers.main_for(file)
            target = await find_target(snapshot, file, parts, line)
        else:
            server, target = await _only_definition(context, snapshot, parts, folder)
        spots = await find_references(server, snapshot, target)
        if lines := await _spot_lines(context, snapshot, spots):
            return "\n".join(lines) + await _unresolved(server, snapshot, target, spots)
        reason = "The language server knows of none."
    except GalleyError as error:
        reason = str(error)
    lines, total = await snapshot.mentions(parts[-1], MAX_REFERENCES, folder)
    heading = f"[Textual matches, which may be other things of the same name. {reason}]"
    return "\n".join([heading, *(_limited(lines, total) or ["None."])])


async def _unresolved(
    server: ServerProcess, snapshot: Snapshot, target: Target, spots: Sequence[FilePosition]
) -> str:
    """A note on textual matches that the server did not list. It skips uses whose type it cannot follow."""
    found = await snapshot.search(word_regex(target.name), server.profile.extensions)

    def unknown() -> list[str]:
        known = {(each.path, each.start.line + 1) for each in spots}
        return [
            path for path, block in found.files for number, _ in matches(block) if (path, number) not in known
        ]

    paths = await asyncio.to_thread(unknown)
    if not paths:
        return ""
    return (
        f"\n[The word is on {len(paths):,} more lines in {len(set(paths)):,} files. "
        "Untyped code there may use it too: see them with search.]"
    )


async def _only_definition(
    context: Context, snapshot: Snapshot, parts: list[str], folder: str | None
) -> tuple[ServerProcess, Target]:
    found = (await definitions(snapshot, parts, folder)).found
    if not found:
        raise GalleyError("For exact ones, give the path of a file that uses it.")
    server = context.intel.servers.main_for(found[0].path)
    if len({(each.path, each.symbol.parents) for each in found}) > 1:
        raise GalleyError("It has several definitions. For exact ones, give path and line.")
    return server, Target(found[0].path, found[0].symbol.place, parts[-1])


async def _file_diagnostics(context: Context, snapshot: Snapshot, file: str) -> str:
    lists, notes = [], []
    for server in context.intel.servers.of(file):
        try:
            async with within_wait(server):
                lists.append(await file_problems(server, snapshot, file))
        except GalleyError as error:
            notes.append(f"[{error}]")
    name = context.policy.display(file)
    if lists:
        return "\n".join(
            [format_problems(merged(lists), f"In {name}:", MAX_DIAGNOSTICS) or f"{name} has none.", *notes]
        )
    if not can_check(file):
        raise GalleyError(f"Nothing here can check {name}. Run the project's own checker with run_shell.")
    found = await snapshot.parser.run(faults, file, snapshot.source(file) or "")
    lines = [f"{name}:{each.line + 1}: {each.message}" for each in found[:MAX_DIAGNOSTICS]]
    return "\n".join(
        [*notes, "[Only syntax was checked, with no language server.]", *(lines or ["No errors."])]
    )


async def _new_errors(context: Context, snapshot: Snapshot) -> str:
    draft, servers = snapshot.view.draft, context.intel.servers
    if not draft.changes:
        return "You have changed nothing. Give a path for one file's diagnostics."
    lists: dict[str, list[Problem]] = {}
    notes = []
    for server in servers.of_all([*draft.changes, *draft.sources]):
        try:
            async with within_wait(server):
                async for findings in Diagnoser(server).diagnose(snapshot, servers.changes):
                    lists[server.profile.name] = findings.problems
        except GalleyError as error:
            notes.append(f"[{error}]")
    if not lists:
        raise GalleyError(" ".join([*notes, "No language server has checked your edits. Use run_shell."]))
    text = (
        format_problems(merged(lists.values()), "Your edits introduce:", MAX_DIAGNOSTICS)
        or "No new errors were found."
    )
    return "\n".join([text, *notes])


def _definition_line(context: Context, definition: Definition) -> str:
    symbol = definition.symbol
    where = f" (in {'.'.join(symbol.parents)})" if symbol.parents else ""
    return f"{context.policy.display(definition.path)}:{line_span(symbol)}: {symbol.heading}{where}"


def _body(snapshot: Snapshot, definition: Definition) -> list[str]:
    """The source of a short definition, which saves the model a read."""
    first, last = definition.symbol.place.line, definition.symbol.last_line
    lines = split_lines(snapshot.source(definition.path) or "")[first : last + 1]
    is_short = 1 < len(lines) <= SHOWN_BODY_LINES and sum(map(len, lines)) <= 100 * SHOWN_BODY_LINES
    return [numbered(lines, first + 1)] if is_short else []


async def _spot_lines(
    context: Context, snapshot: Snapshot, spots: Sequence[FilePosition], *, dependencies: bool = False
) -> list[str]:
    policy = context.policy
    lines: list[str] = []
    total = 0
    for path, group in groupby(spots, attrgetter("path")):
        await asyncio.sleep(0)
        numbers = [*dict.fromkeys(each.start.line for each in group)]
        shown = numbers[: MAX_REFERENCES - len(lines)]
        if not policy.refusal(path):
            source, name = split_lines(snapshot.source(path) or "") if shown else (), policy.display(path)
            lines += [f"{name}:{at + 1}: {one_line(''.join(source[at : at + 1]))}" for at in shown]
        elif dependencies and not policy.root_of(path) and not policy.secrets.covers(path):
            lines += [
                f"{one_line(path, 400)}:{at + 1} (in a dependency, outside the workspace)" for at in shown
            ]
        else:
            continue
        total += len(numbers)
    return _limited(lines, total)


def _limited(lines: list[str], total: int) -> list[str]:
    more = [f"[{total - MAX_REFERENCES:,} more. Use search to go through them.]"] * (total > MAX_REFERENCES)
    return lines + more
