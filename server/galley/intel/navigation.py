"""Exact definitions, references and renames, from a language's main server.

Each raises a GalleyError that says why, if the server does not answer in time.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from itertools import groupby
from typing import NamedTuple

from galley.errors import GalleyError
from galley.intel import lsp_types
from galley.intel.lsp_client import LspClient
from galley.intel.server_process import ServerProcess
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import word_regex
from galley.intel.target import Target
from galley.text.lines import BOM, split_lines, split_once
from galley.text.positions import index_of, width

QUERY_SECONDS = 10.0
MAX_OPENED = 300


class FilePosition(NamedTuple):
    """A position in a file, as the server gave it. The file may be secret or outside the workspace."""

    path: str
    start: lsp_types.Position


class Renaming(NamedTuple):
    edits: dict[str, list[lsp_types.TextEdit]]
    texts: dict[str, str]
    """The texts that the edits were computed for."""


async def find_definitions(server: ServerProcess, snapshot: Snapshot, target: Target) -> list[FilePosition]:
    async with _showing(server, snapshot, target, everywhere=False) as (client, texts):
        return await _definitions(client, target.path, _position(target, texts))


async def find_references(server: ServerProcess, snapshot: Snapshot, target: Target) -> list[FilePosition]:
    async with _showing(server, snapshot, target) as (client, texts):
        at, shape = _position(target, texts), list[lsp_types.Location] | None
        found = await client.ask("references", target.path, at, shape, context={"includeDeclaration": True})
    return await asyncio.to_thread(_spots, found or [])


async def plan_rename(server: ServerProcess, snapshot: Snapshot, target: Target, to: str) -> Renaming:
    async with _showing(server, snapshot, target) as (client, texts):
        spot = FilePosition(target.path, _position(target, texts))
        # Asked at a use, a server may only give the import an alias.
        origins = await _definitions(client, *spot)
        if origins and all(snapshot.view.workspace.policy.refusal(each.path) for each in origins):
            raise GalleyError(f"{target.name} is not defined in the workspace's open code.")
        if spot not in origins:
            spot = next((each for each in origins if _has(texts, each, target.name)), spot)
        edit = await client.ask("rename", *spot, lsp_types.WorkspaceEdit | None, newName=to)
    return Renaming(_edits_by_path(edit or lsp_types.WorkspaceEdit()), texts)


@contextlib.asynccontextmanager
async def _showing(
    server: ServerProcess, snapshot: Snapshot, target: Target, *, everywhere: bool = True
) -> AsyncIterator[tuple[LspClient, dict[str, str]]]:
    """Open the files that contain the name, since a server with no project file knows only open ones."""
    paths = [target.path]
    async with within_wait(server), server.use() as client:
        if everywhere:
            found = await snapshot.search(word_regex(target.name), server.profile.extensions)
            paths += [path for path, _ in found.files[:MAX_OPENED]]
        texts = await server.show(client, snapshot, paths)
        await client.wait_for_index(paths)
        yield client, texts


@contextlib.asynccontextmanager
async def within_wait(server: ServerProcess) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(QUERY_SECONDS):
            yield
    except TimeoutError as error:
        name = server.profile.name
        raise GalleyError(
            f"{name} did not answer in {QUERY_SECONDS:g} seconds. It may be still loading."
        ) from error


async def _definitions(client: LspClient, path: str, at: lsp_types.Position) -> list[FilePosition]:
    found = await client.ask("definition", path, at, list[lsp_types.Location] | lsp_types.Location | None)
    return _spots([found] if isinstance(found, lsp_types.Location) else found or [])


def _spots(locations: list[lsp_types.Location]) -> list[FilePosition]:
    paths = {uri: lsp_types.path_of(uri) for uri in {each.uri for each in locations}}
    return sorted({FilePosition(paths[each.uri], each.range.start) for each in locations if paths[each.uri]})


def _position(target: Target, texts: dict[str, str]) -> lsp_types.Position:
    line = "".join(split_lines(texts.get(target.path, ""))[target.place.line :][:1])
    return lsp_types.Position(target.place.line, width(line[: target.place.column], "utf-16"))


def _has(texts: dict[str, str], spot: FilePosition, name: str) -> bool:
    line = "".join(split_lines(texts.get(spot.path, ""))[spot.start.line :][:1])
    return line[index_of(line, spot.start.character, "utf-16") :].startswith(name)


def _edits_by_path(edit: lsp_types.WorkspaceEdit) -> dict[str, list[lsp_types.TextEdit]]:
    pairs = list((edit.changes or {}).items()) if edit.document_changes is None else []
    for change in edit.document_changes or ():
        if change.text_document is None:
            raise GalleyError("That would rename a file too. Use move_file and edit_file.")
        pairs.append((change.text_document.uri, change.edits))
    edits: dict[str, list[lsp_types.TextEdit]] = {}
    for uri, each in pairs:
        edits.setdefault(lsp_types.path_of(uri), []).extend(each)
    return {path: each for path, each in edits.items() if each}


def renamed(text: str, edits: Iterable[lsp_types.TextEdit], name: str) -> str:
    """Apply a rename's edits. One that is not on the old `name` was meant for another text, and is refused."""
    mark = BOM if text.startswith(BOM) else ""
    lines = list(split_once(text.removeprefix(BOM)))
    # A file with two names, through a link, gets each edit twice. Insertions at one place keep their order.
    ordered = sorted(dict.fromkeys(edits), key=lambda each: (each.range.start, each.range.end))
    for number, group in groupby(ordered, lambda each: each.range.start.line):
        line = lines[number] if 0 <= number < len(lines) else ""
        pieces: list[str] = []
        done = 0
        for edit in group:
            first, last = (
                index_of(line, each.character, "utf-16") for each in (edit.range.start, edit.range.end)
            )
            # ServerPool replace the name, perhaps with more around it, or add an alias right before or after it.
            on_name = name in line[first:last] or (
                first == last and (line.endswith(name, 0, first) or line.startswith(name, last))
            )
            fits = edit.range.end.line == number and done <= first
            if not (fits and on_name) or "\n" in edit.new_text or "\r" in edit.new_text:
                raise GalleyError(f"the server's edit of line {number + 1} does not fit the text")
            pieces += line[done:first], edit.new_text
            done = last
        lines[number] = "".join(pieces) + line[done:]
    return mark + "".join(lines)
