"""The source texts that parsers and language servers see: the workspace with the draft, or without it."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Self

from galley.changes import File
from galley.draft.draft import Draft
from galley.draft.view import View
from galley.intel.parsing import Parser
from galley.intel.source import one_line, read_source, source_of
from galley.intel.symbols import word_regex
from galley.workspace.search import Found, Scope, matches


@dataclass(frozen=True)
class Snapshot:
    view: View
    parser: Parser
    overlay: dict[str, File | None]
    """Every path that differs from the disk."""

    @classmethod
    def of(cls, view: View, parser: Parser) -> Self:
        refusal = view.workspace.policy.refusal
        return cls(view, parser, {path: file for path, file in view.overlay().items() if not refusal(path)})

    def without_draft(self) -> Self:
        return self.of(View(self.view.workspace, Draft()), self.parser)

    def source(self, path: str) -> str | None:
        return source_of(self.overlay[path]) if path in self.overlay else read_source(self.view, path)

    async def sources(self, paths: Collection[str]) -> dict[str, str]:
        """The text of each path that has one."""
        texts = await asyncio.to_thread(lambda: {path: self.source(path) for path in paths})
        return {path: text for path, text in texts.items() if text is not None}

    async def search(self, pattern: str, extensions: Iterable[str] = (), path: str | None = None) -> Found:
        return await Scope(self.view.workspace.policy, self.overlay, path, "", (*extensions,)).search(pattern)

    async def mentions(self, name: str, limit: int, folder: str | None = None) -> tuple[list[str], int]:
        """The first lines that have this word, in any kind of file, and how many there are."""
        found, display = await self.search(word_regex(name), path=folder), self.view.workspace.policy.display
        lines = (
            f"{display(path)}:{number}: {one_line(text)}"
            for path, block in found.files
            for number, text in matches(block)
        )
        return [*islice(lines, limit)], sum(block.count(b"\n") + 1 for _, block in found.files)
