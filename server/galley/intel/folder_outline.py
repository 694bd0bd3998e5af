"""The outline of a folder, as text for the model."""

import asyncio
import heapq

from galley.intel.grammars import language_of
from galley.intel.outline import top_names
from galley.intel.snapshot import Snapshot
from galley.intel.source import one_line
from galley.workspace.search import Scope

MAX_CHARACTERS = 3_000_000


async def folder_outline(snapshot: Snapshot, folder: str, room: int) -> str:
    """A line for each file with its top-level names, the folder's own files before those of its subfolders."""
    policy = snapshot.view.workspace.policy
    listing = await Scope(policy, snapshot.overlay, folder).files()

    def choose() -> tuple[list[str], int]:
        paths = [path for path, _ in listing.files if language_of(path)]
        return heapq.nsmallest(room, paths, key=lambda each: policy.display(each).count("/")), len(paths)

    paths, total = await asyncio.to_thread(choose)
    lines: list[str] = []
    spent = 0
    for path in paths:
        text = snapshot.source(path) or ""
        names = await snapshot.parser.skim(top_names, path, text) or ""
        line = one_line(f"{policy.display(path)}: {names}", 1000).rstrip(":")
        room, spent = room - len(line) - 1, spent + len(text)
        if lines and (room < 0 or spent > MAX_CHARACTERS):
            break
        lines.append(line)
    if len(lines) < total:
        lines.append(f"[{total - len(lines):,} more files. Outline a subfolder for those.]")
    return "\n".join(lines)
