"""Work on long texts and large drafts goes to a thread, so that the editor's requests are answered meanwhile."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from galley.changes import File
from galley.draft.draft import Draft
from galley.draft.view import View

LONG_CHARACTERS = 100_000
"""Merging this much takes about two milliseconds. For less, the way to a thread and back costs more than it spares."""
FILE_CHARACTERS = 2000
"""What looking at one more file costs, by the same measure."""
MERGE_ROUNDS = 3
"""A keystroke during one calls for another."""

T = TypeVar("T")


def size_of(*files: File | None) -> int:
    return sum(len(file.text) for file in files if file)


def weight_of(draft: Draft) -> int:
    """Counted only as far as it matters."""
    weight = 0
    for change in draft.changes.values():
        weight += FILE_CHARACTERS + size_of(change.base, change.hunks[-1].file)
        if weight > LONG_CHARACTERS:
            break
    return weight


async def aside(characters: int, work: Callable[[], T]) -> T:
    """`work` may read the workspace and a draft, and must change neither."""
    return await asyncio.to_thread(work) if characters > LONG_CHARACTERS else work()


async def merge_ahead(view: View) -> None:
    """Merge a large draft with what was typed, so that those who look next find it done."""
    for _ in range(MERGE_ROUNDS if weight_of(view.draft) > LONG_CHARACTERS else 0):
        before = view.workspace.changes
        await asyncio.to_thread(lambda: [entry.rebased.merged for entry in view.entries()])
        if view.workspace.changes == before:
            break
