"""Asks one language server which errors a draft introduces: those with the draft, less those without it."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from galley.errors import GalleyError
from galley.events import Problem
from galley.intel.dependents import MAX_DEPENDENTS, Dependents
from galley.intel.false_errors import FalseErrorFilter
from galley.intel.impact import ErrorKey, LineError, error_keys, new_errors
from galley.intel.lsp_client import LspClient
from galley.intel.lsp_types import WARNING, Diagnostic
from galley.intel.server_process import ServerProcess
from galley.intel.snapshot import Snapshot
from galley.intel.source import one_line
from galley.workspace.policy import PathPolicy

MAX_MESSAGE_CHARACTERS = 400
FIRST_BATCH_CHARACTERS = 100_000


class Findings(NamedTuple):
    problems: list[Problem]
    is_final: bool
    is_truncated: bool
    """True if more files may depend on the draft than were looked at."""


class Diagnoser:
    def __init__(self, server: ServerProcess) -> None:
        self._server = server
        self._dependents = Dependents(server.profile.extensions)
        self._baseline: dict[str, list[ErrorKey]] = {}
        self._bases: dict[str, str] = {}
        self._workspace_changes = 0

    async def diagnose(self, snapshot: Snapshot, workspace_changes: int) -> AsyncIterator[Findings]:
        """Yield the errors so far after each batch of files, so that the likeliest are reported first."""
        server, plain = self._server, snapshot.without_draft()
        served = [*filter(server.serves, snapshot.overlay)]
        old, new = await plain.sources(served), await snapshot.sources(served)
        edits = {
            path: (old.get(path, ""), new.get(path, "")) for path in served if old.get(path) != new.get(path)
        }
        # The cached baseline is dropped if a base text differs too, since the watcher may be late or absent.
        bases = {path: before for path, (before, _) in edits.items()}
        is_same = all(self._bases.get(path, text) == text for path, text in bases.items())
        if not is_same or workspace_changes != self._workspace_changes:
            self._baseline = {}
        self._bases, self._workspace_changes = bases, workspace_changes

        others = [] if server.profile.is_linter else await self._dependents.of(snapshot, edits)
        batches = _batches([*filter(new.get, edits)], await snapshot.sources(others[:MAX_DEPENDENTS]))
        problems: list[Problem] = []
        false_errors = FalseErrorFilter(snapshot)
        for paths in batches:
            if paths:
                problems = problems + await server.in_background(
                    partial(self._new_errors, snapshot, plain, false_errors, paths)
                )
            yield Findings(problems, paths is batches[-1], len(others) > MAX_DEPENDENTS)

    async def _new_errors(
        self,
        snapshot: Snapshot,
        plain: Snapshot,
        false_errors: FalseErrorFilter,
        paths: list[str],
        client: LspClient,
    ) -> list[Problem]:
        server, parser = self._server, snapshot.parser
        texts = await server.show(client, snapshot, paths)
        errors = _errors(await client.diagnose([*filter(texts.__contains__, paths)]))
        origins = {path: snapshot.view.entry_at(path).path for path in errors}
        befores = await plain.sources(origins.values())
        unknown = [
            path for path in befores if befores[path] and path not in self._baseline and server.serves(path)
        ]
        if unknown:
            old_texts = await server.show(client, plain, [*unknown, *paths])
            old = _errors(await client.diagnose([*filter(old_texts.__contains__, unknown)]))
            for path in unknown:
                self._baseline[path] = (
                    await parser.run(error_keys, _line_errors(old[path]), old_texts[path])
                    if path in old
                    else []
                )
        for path, origin in origins.items():
            if known := self._baseline.get(origin):
                new = await parser.run(
                    new_errors, _line_errors(errors[path]), befores.get(origin, ""), texts[path], known
                )
                errors[path] = [errors[path][index] for index in new]
        return await asyncio.to_thread(_problems, server, snapshot, false_errors, errors)


async def file_problems(server: ServerProcess, snapshot: Snapshot, path: str) -> list[Problem]:
    """The errors and warnings of one file, old or new."""
    async with server.use() as client:
        texts = await server.show(client, snapshot, [path])
        found = (await client.diagnose([path])).get(path) if path in texts else []
    if found is None:
        raise GalleyError(f"{server.profile.name} refused to check this file.")
    wanted = [each for each in found if (each.severity or 1) <= WARNING]
    return await asyncio.to_thread(_problems, server, snapshot, FalseErrorFilter(snapshot), {path: wanted})


def _problems(
    server: ServerProcess,
    snapshot: Snapshot,
    false_errors: FalseErrorFilter,
    found: Mapping[str, Sequence[Diagnostic]],
) -> list[Problem]:
    policy, name = snapshot.view.workspace.policy, server.profile.name
    return [
        _problem(one, path, policy, name)
        for path, each in false_errors.apply(found).items()
        for one in each
        if not server.cannot_see(one.message)
    ]


def _errors(found: Mapping[str, Sequence[Diagnostic]]) -> dict[str, list[Diagnostic]]:
    return {path: each for path in found if (each := [one for one in found[path] if one.is_error])}


def _line_errors(errors: Sequence[Diagnostic]) -> list[LineError]:
    return [(each.range.start.line, each.message) for each in errors]


def _batches(changed: list[str], dependents: Mapping[str, str]) -> list[list[str]]:
    """Split the files into batches that grow fourfold. Each batch makes the server switch texts twice."""
    batches, size = [changed], 0
    for path, text in dependents.items():
        if size > FIRST_BATCH_CHARACTERS * 4 ** (len(batches) - 1):
            batches.append([])
            size = 0
        batches[-1].append(path)
        size += len(text)
    return batches


def _problem(diagnostic: Diagnostic, path: str, policy: PathPolicy, source: str) -> Problem:
    # ty goes on with advice, and with the folders that it searched.
    message = re.split(r"\n\s*(?:info|help):", diagnostic.message)[0].replace(policy.roots[0] + os.sep, "")
    return Problem(
        path=policy.display(path),
        line=diagnostic.range.start.line + 1,
        message=one_line(message, MAX_MESSAGE_CHARACTERS),
        severity="error" if diagnostic.is_error else "warning",
        source=source,
    )
