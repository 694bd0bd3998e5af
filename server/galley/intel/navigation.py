"""Exact definitions, references and renames, from a language's main server."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import NamedTuple

from galley.errors import GalleyError
from galley.intel import wire
from galley.intel.client import Client
from galley.intel.grammars import extension_of
from galley.intel.server import Server
from galley.intel.servers import Servers
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import word_regex
from galley.intel.target import Target
from galley.text.lines import split_lines
from galley.text.positions import index_of, width

QUERY_SECONDS = 10.0
MAX_OPENED = 300


class Spot(NamedTuple):
    """It is as the server gave it, and may be secret or outside the workspace."""

    path: str
    start: wire.Position


class Renaming(NamedTuple):
    edits: dict[str, list[wire.TextEdit]]
    texts: dict[str, str]
    """What the server was shown."""


class Navigator:
    """Each method raises a GalleyError that says why, if no server answers within the wait."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def server_for(self, path: str) -> Server:
        server = next((each for each in self._servers.of(path) if not each.profile.is_linter), None)
        if server is None:
            raise GalleyError(f"No language server is installed for {extension_of(path) or 'such'} files.")
        return server

    async def definitions(self, snapshot: Snapshot, target: Target) -> list[Spot]:
        async with self._showing(snapshot, target, everywhere=False) as (client, texts):
            return await _definitions(client, target.path, _position(target, texts))

    async def references(self, snapshot: Snapshot, target: Target) -> list[Spot]:
        async with self._showing(snapshot, target) as (client, texts):
            at, shape = _position(target, texts), list[wire.Location] | None
            found = await client.ask(
                "references", target.path, at, shape, context={"includeDeclaration": True}
            )
        return await asyncio.to_thread(_spots, found or [])

    async def rename(self, snapshot: Snapshot, target: Target, to: str) -> Renaming:
        async with self._showing(snapshot, target) as (client, texts):
            spot = Spot(target.path, _position(target, texts))
            # Asked at a use, a server may only give the import an alias.
            origins = await _definitions(client, *spot)
            if origins and all(snapshot.view.workspace.policy.refusal(each.path) for each in origins):
                raise GalleyError(f"{target.name} is not defined in the workspace's open code.")
            if spot not in origins:
                spot = next((each for each in origins if _has(texts, each, target.name)), spot)
            edit = await client.ask("rename", *spot, wire.WorkspaceEdit | None, newName=to)
        return Renaming(_edits_by_path(edit or wire.WorkspaceEdit()), texts)

    @contextlib.asynccontextmanager
    async def _showing(
        self, snapshot: Snapshot, target: Target, *, everywhere: bool = True
    ) -> AsyncIterator[tuple[Client, dict[str, str]]]:
        """With no project file, a server knows only open files, so those that have the word are opened."""
        server, paths = self.server_for(target.path), [target.path]
        async with within_wait(server), server.use() as client:
            if everywhere:
                found = await snapshot.search(word_regex(target.name), server.profile.extensions)
                paths += [path for path, _ in found.files[:MAX_OPENED]]
            texts = await server.show(client, snapshot, paths)
            await client.catch_up(paths)
            yield client, texts


@contextlib.asynccontextmanager
async def within_wait(server: Server) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(QUERY_SECONDS):
            yield
    except TimeoutError as error:
        name = server.profile.name
        raise GalleyError(
            f"{name} did not answer in {QUERY_SECONDS:g} seconds. It may be still loading."
        ) from error


async def _definitions(client: Client, path: str, at: wire.Position) -> list[Spot]:
    found = await client.ask("definition", path, at, list[wire.Location] | wire.Location | None)
    return _spots([found] if isinstance(found, wire.Location) else found or [])


def _spots(locations: list[wire.Location]) -> list[Spot]:
    paths = {uri: wire.path_of(uri) for uri in {each.uri for each in locations}}
    return sorted({Spot(paths[each.uri], each.range.start) for each in locations if paths[each.uri]})


def _position(target: Target, texts: dict[str, str]) -> wire.Position:
    line = "".join(split_lines(texts.get(target.path, ""))[target.place.line :][:1])
    return wire.Position(target.place.line, width(line[: target.place.column], "utf-16"))


def _has(texts: dict[str, str], spot: Spot, name: str) -> bool:
    line = "".join(split_lines(texts.get(spot.path, ""))[spot.start.line :][:1])
    return line[index_of(line, spot.start.character, "utf-16") :].startswith(name)


def _edits_by_path(edit: wire.WorkspaceEdit) -> dict[str, list[wire.TextEdit]]:
    pairs = list((edit.changes or {}).items()) if edit.document_changes is None else []
    for change in edit.document_changes or ():
        if change.text_document is None:
            raise GalleyError("That would rename a file too. Use move_file and edit_file.")
        pairs.append((change.text_document.uri, change.edits))
    edits: dict[str, list[wire.TextEdit]] = {}
    for uri, each in pairs:
        edits.setdefault(wire.path_of(uri), []).extend(each)
    return {path: each for path, each in edits.items() if each}
