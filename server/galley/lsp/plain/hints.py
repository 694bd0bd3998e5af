"""Pending hunks in the source file: a hint on their lines that has the proposed code, and code actions there."""

import asyncio
from collections.abc import Iterator
from functools import partial

from lsprotocol import types as lsp
from msgspec.structs import replace

from galley.lsp.documents import Document
from galley.lsp.plain.code_actions import SOURCE, whole_lines
from galley.lsp.plain.diagnostics import Diagnostics
from galley.lsp.plain.document import PAUSE_SECONDS
from galley.lsp.plain.review import CONFLICT, hunk_actions, hunk_lines
from galley.lsp.project import Project
from galley.proposal import Proposal, ProposedFile, ProposedHunk
from galley.text.format import count

MAX_LINES = 13
"""Helix shows 15 lines of a diagnostic."""
MAX_PADDED = 100


class Hints:
    def __init__(self, project: Project, diagnostics: Diagnostics) -> None:
        self._project = project
        self._documents = project.peer.documents
        self._diagnostics = diagnostics
        self._proposal: Proposal | None = None
        self._files: dict[str, ProposedFile] = {}
        """By URI: the open files that have hints."""
        self._due: asyncio.TimerHandle | None = None
        self._lock = asyncio.Lock()
        self._documents.listeners.append(lambda _: self.refresh())

    def refresh(self) -> None:
        """Update the hints at the next pause, since a proposal costs a merge of each changed file."""
        if self._due:
            self._due.cancel()
        spawn = self._project.peer.connection.spawn
        self._due = asyncio.get_running_loop().call_later(PAUSE_SECONDS, lambda: spawn(self.refresh_now()))

    async def refresh_now(self) -> None:
        self.close()
        async with self._lock:
            session, self._proposal = self._project.current, None
            if session and any(map(self._documents.at, session.files.committed.changes)):
                self._proposal = await self._project.client.review(session).proposal(shown=False)
            files = self._proposal.files if self._proposal else []
            by_uri = {self._project.uri_of(file.old_path): file for file in files}
            self._files = {uri: file for uri, file in by_uri.items() if self._documents.named(uri)}
            hint = partial(_hint, padded=self._project.peer.quirks.right_aligns_diagnostics)
            hints = {uri: [hint(file, hunk) for hunk in file.hunks] for uri, file in self._files.items()}
            self._diagnostics.replace("hints", hints)

    def actions(self, document: Document, line: int) -> list[lsp.CodeAction]:
        """The actions for the hunks on this line. They are those of the hints that the user has been shown."""
        proposal, file, session = self._proposal, self._files.get(document.uri), self._project.current
        if not (proposal and file and session and session.id == proposal.session):
            return []
        if proposal.revision == session.files.revision:
            self._project.client.review(session).mark_shown(replace(proposal, files=[file]))
        return list(self._actions(proposal, file, line))

    def close(self) -> None:
        if self._due:
            self._due.cancel()

    def _actions(self, proposal: Proposal, file: ProposedFile, line: int) -> Iterator[lsp.CodeAction]:
        for hunk in file.hunks:
            span = _range(hunk)
            if span.start.line <= line <= span.end.line:
                # What the hint cuts off has not been seen, so it can be applied only in the review.
                title = f"Galley: {{}} (line {hunk.line})"
                is_whole = len(_proposed(file, hunk)) <= MAX_LINES
                yield from hunk_actions(proposal, hunk, can_apply=is_whole, title=title)


def _range(hunk: ProposedHunk) -> lsp.Range:
    """The lines that a hunk replaces. An insertion stands on the line above it, and a file operation on the first."""
    first = max(0, hunk.line - (1 if hunk.removed else 2))
    last = first + max(0, hunk.removed - 1) if hunk.kind == "lines" else first
    return whole_lines(first, last)


def _proposed(file: ProposedFile, hunk: ProposedHunk) -> list[str]:
    return [line for line in hunk_lines(file, hunk)[1:] if line.startswith(("+", "#")) and line != CONFLICT]


def _hint(file: ProposedFile, hunk: ProposedHunk, *, padded: bool) -> lsp.Diagnostic:
    lines = _proposed(file, hunk)
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = [f"… and {count(len(lines) - MAX_LINES, 'more line')}, in the review"]
    if file.change == "delete":
        what = "deletes this file"
    elif hunk.removed:
        what = f"{'replaces' if hunk.added else 'removes'} {count(hunk.removed, 'line')}"
    else:
        what = f"adds {count(hunk.added, 'line')}" if hunk.added else "changes this file"
    level = lsp.DiagnosticSeverity.Warning if hunk.conflict else lsp.DiagnosticSeverity.Hint
    if padded and lines:
        # Lines of one width keep their indentation at the right edge too. Ordinary spaces would be trimmed.
        lines = [line.expandtabs(4) for line in lines]
        width = min(MAX_PADDED, max(map(len, lines)))
        lines = [line.ljust(width, "\N{NO-BREAK SPACE}") for line in lines]
    heading = f"{'Conflict: you changed this too. ' * hunk.conflict}The draft {what}"
    # Editors strike out what is deprecated. The lines of a conflict are the user's, and stay until they decide.
    goes = hunk.kind == "lines" and hunk.removed and not hunk.conflict
    tags = [lsp.DiagnosticTag.Deprecated] if goes else None
    return lsp.Diagnostic(_range(hunk), "\n".join([heading, *lines]), level, source=SOURCE, tags=tags)
