"""The errors that a draft introduces, as one server sees them: those with it, less those without it."""

import os
import re
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import NamedTuple

from galley.events import Problem
from galley.intel.client import Client
from galley.intel.dependents import MAX_DEPENDENTS, Dependents
from galley.intel.server import Server
from galley.intel.snapshot import Snapshot
from galley.intel.source import one_line
from galley.intel.unseen import Unseen
from galley.intel.wire import WARNING, Diagnostic
from galley.text.diff import diff
from galley.text.lines import split_once
from galley.workspace.policy import PathPolicy

MAX_MESSAGE_CHARACTERS = 400
FIRST_BATCH_CHARACTERS = 100_000


class _Mark(NamedTuple):
    """What an error is known by when its line number has changed."""

    message: str
    line: str


class Verdict(NamedTuple):
    problems: list[Problem]
    is_final: bool
    is_limited: bool
    """More files may depend on the draft than are checked."""


class Checker:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._dependents = Dependents(server.profile.extensions)
        self._baseline: dict[str, list[_Mark]] = {}
        self._bases: dict[str, str] = {}
        self._workspace_changes = 0

    async def check(self, snapshot: Snapshot, workspace_changes: int) -> AsyncIterator[Verdict]:
        """Ever fuller verdicts, so that a slow server's word on the likeliest files is not held up by the rest."""
        server, plain = self._server, snapshot.without_draft()
        edits = {
            path: (plain.source(path) or "", snapshot.source(path) or "")
            for path in snapshot.overlay
            if server.serves(path) and plain.source(path) != snapshot.source(path)
        }
        # The watcher may be late or absent, so the texts themselves have a say in what is outdated.
        bases = {path: before for path, (before, _) in edits.items()}
        is_same = all(self._bases.get(path, text) == text for path, text in bases.items())
        if not is_same or workspace_changes != self._workspace_changes:
            self._baseline = {}
        self._bases, self._workspace_changes = bases, workspace_changes

        others = [] if server.profile.is_linter else await self._dependents.of(snapshot, edits)
        batches = _batches(snapshot, [*filter(snapshot.source, edits)], others[:MAX_DEPENDENTS])
        problems: list[Problem] = []
        unseen = Unseen(snapshot)
        for paths in batches:
            if paths:
                problems = problems + await server.in_background(
                    partial(self._new_errors, snapshot, plain, unseen, paths)
                )
            yield Verdict(problems, paths is batches[-1], len(others) > MAX_DEPENDENTS)

    async def _new_errors(
        self, snapshot: Snapshot, plain: Snapshot, unseen: Unseen, paths: list[str], client: Client
    ) -> list[Problem]:
        server = self._server
        texts = server.show(client, snapshot, paths)
        found = await client.diagnose([*filter(texts.__contains__, paths)])
        errors = {path: each for path in found if (each := [one for one in found[path] if one.is_error])}
        origins = {path: snapshot.view.entry_at(path).path for path in errors}
        unknown = [path for path in origins.values() if path not in self._baseline and server.serves(path)]
        if unknown := [*filter(plain.source, unknown)]:
            old_texts = server.show(client, plain, [*unknown, *paths])
            for path, old in (await client.diagnose([*filter(old_texts.__contains__, unknown)])).items():
                self._baseline[path] = _marks([each for each in old if each.is_error], old_texts[path])
        new = {
            path: _new(
                errors[path],
                plain.source(origins[path]) or "",
                texts[path],
                self._baseline.get(origins[path], []),
            )
            for path in errors
        }
        policy = snapshot.view.workspace.policy
        return [
            _problem(one, path, policy, server.profile.name)
            for path, each in unseen.sift(new).items()
            for one in each
        ]

    async def diagnostics_of(self, snapshot: Snapshot, path: str) -> list[Problem]:
        """The errors and warnings of one file, old or new."""
        server, policy, unseen = self._server, snapshot.view.workspace.policy, Unseen(snapshot)
        async with server.use() as client:
            texts = server.show(client, snapshot, [path])
            found = (await client.diagnose([path]))[path] if path in texts else []
        return [
            _problem(each, path, policy, server.profile.name)
            for each in unseen.sift({path: found})[path]
            if (each.severity or 1) <= WARNING
        ]


def _batches(snapshot: Snapshot, changed: list[str], dependents: Sequence[str]) -> list[list[str]]:
    """They grow quickly, since each makes the server go from the draft to the workspace and back."""
    batches, size = [changed], 0
    for path in dependents:
        if size > FIRST_BATCH_CHARACTERS * 4 ** (len(batches) - 1):
            batches.append([])
            size = 0
        batches[-1].append(path)
        size += len(snapshot.source(path) or "")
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


def _marks(errors: Sequence[Diagnostic], text: str) -> list[_Mark]:
    lines = split_once(text)
    return [
        _Mark(
            re.sub(r"(?<=line )\d+|:\d+:\d+", "", each.message),
            "".join(lines[each.range.start.line : each.range.start.line + 1]).strip(),
        )
        for each in errors
    ]


def _new(errors: Sequence[Diagnostic], before: str, text: str, old: Sequence[_Mark]) -> list[Diagnostic]:
    """Each old error accounts for one with its message: on a line with the same text, or else on any.

    Errors on untouched lines are accounted for first, so that the blame falls on a line that was changed.
    """
    changed = {
        at for each in diff(split_once(text), split_once(before)) for at in range(each.start, each.end)
    }
    errors = sorted(errors, key=lambda each: each.range.start.line in changed)
    unused, left = Counter(old), []
    for error, mark in zip(errors, _marks(errors, text), strict=True):
        if unused[mark]:
            unused[mark] -= 1
        else:
            left.append((error, mark.message))
    messages, new = Counter(mark.message for mark in unused.elements()), []
    for error, message in left:
        if messages[message]:
            messages[message] -= 1
        else:
            new.append(error)
    return new
