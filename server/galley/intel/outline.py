"""Outlines of a file and of a folder, as text for the model."""

from collections.abc import Sequence

from galley.intel.grammars import language_of
from galley.intel.parsing import symbols_in
from galley.intel.snapshot import Snapshot
from galley.intel.source import one_line
from galley.intel.symbols import Symbol
from galley.workspace.search import Scope

MAX_FOLDER_CHARACTERS = 3_000_000
MAX_NAMES = 30


def line_span(symbol: Symbol) -> str:
    first, last = symbol.place.line + 1, symbol.last_line + 1
    return f"{first}-{last}" if last > first else str(first)


def outline(symbols: Sequence[Symbol], room: int) -> str:
    """If all of it does not fit, values go first, then the signatures, then the deepest definitions."""
    deepest = max((each.depth for each in symbols), default=0)
    forms = [(True, True, deepest), (False, True, deepest)]
    forms += [(False, False, depth) for depth in range(min(deepest, 3), -1, -1)]
    for values, headings, depth in forms:
        shown = [each for each in symbols if (values or not each.is_value) and each.depth <= depth] or symbols
        lines = [
            f"{'  ' * each.depth}{line_span(each)} {each.heading if headings else each.name}"
            for each in shown
        ]
        if len(text := "\n".join(lines)) <= room:
            break
    if len(text) > room:
        text = text[:room].rpartition("\n")[0]
    left_out = len(symbols) - text.count("\n") - 1
    return f"{text}\n[{left_out:,} more left out.]" if symbols and left_out else text


async def folder_outline(snapshot: Snapshot, folder: str, room: int) -> str:
    """A line for each file with its top-level names, the folder's own files before those of its subfolders."""
    policy = snapshot.view.workspace.policy
    listing = await Scope(policy, snapshot.overlay, folder).files()
    paths = sorted(
        (path for path, _ in listing.files if language_of(path)),
        key=lambda each: policy.display(each).count("/"),
    )
    lines: list[str] = []
    spent = 0
    for path in paths:
        text = snapshot.source(path) or ""
        top = [each for each in await symbols_in(path, text) if not each.depth]
        names = list(dict.fromkeys(each.name for each in sorted(top, key=lambda each: each.is_value)))
        more = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
        line = one_line(f"{policy.display(path)}: {', '.join(names[:MAX_NAMES])}{more}", 1000).rstrip(":")
        room, spent = room - len(line) - 1, spent + len(text)
        if lines and (room < 0 or spent > MAX_FOLDER_CHARACTERS):
            break
        lines.append(line)
    if len(lines) < len(paths):
        lines.append(f"[{len(paths) - len(lines):,} more files. Outline a subfolder for those.]")
    return "\n".join(lines)
