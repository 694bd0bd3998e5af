"""What the model is told after any edit or write."""

from galley.changes import File
from galley.errors import GalleyError
from galley.intel.source import one_line, source_of
from galley.intel.syntax import can_check, introduced
from galley.text.lines import split_lines
from galley.tools.context import Context

SHOWN_FAULTS = 3


async def edit_report(context: Context, path: str, before: File | None, after: File | None) -> str:
    """Lines to add to the tool's result, each after a newline; empty if there is nothing to say.

    `before` and `after` are the file as the view had it and has it.
    """
    return _conflict_report(context, path) + await syntax_report(context, path, before, after)


async def syntax_report(context: Context, path: str, before: File | None, after: File | None) -> str:
    if not can_check(path) or not (new := source_of(after)):
        return ""
    old = source_of(before) or ""
    try:
        found = await context.intel.parser.run(introduced, path, old, new)
    except GalleyError:
        return "\n[The file was too slow to parse, so its syntax is not checked.]"
    return "".join(
        f"\nThis edit introduced a syntax error at line {each.line + 1}: {each.message}"
        + "".join(f"\n{each.line + 1}|{_indented(line)}" for line in split_lines(new)[each.line :][:1])
        for each in found[:SHOWN_FAULTS]
    )


def _indented(line: str) -> str:
    return line[: min(80, len(line) - len(line.lstrip(" \t")))] + one_line(line)


def _conflict_report(context: Context, path: str) -> str:
    conflicts = [hunk for hunk in context.files.view.entry_at(path).rebased.hunks if hunk.conflict]
    if not conflicts:
        return ""
    lines = ", ".join(str(hunk.start + 1) for hunk in conflicts if hunk.kind == "lines")
    where = f"near line {lines} of their text" if lines else "over the whole file"
    return (
        f"\nConflict {where}: the user changed the same place, and their version stands there. "
        "Read the file again, and redo that part if it is still needed."
    )
