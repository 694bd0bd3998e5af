"""What the model is told after any edit or write."""

from galley.changes import File
from galley.tools.context import Context


async def edit_report(context: Context, path: str, before: File | None, after: File | None) -> str:
    """Lines to add to the tool's result, each after a newline; empty if there is nothing to say.

    `before` and `after` are the file as the view had it and has it.
    """
    conflicts = [hunk for hunk in context.files.view.entry_at(path).rebased.hunks if hunk.conflict]
    if not conflicts:
        return ""
    lines = ", ".join(str(hunk.start + 1) for hunk in conflicts if hunk.kind == "lines")
    where = f"near line {lines} of their text" if lines else "over the whole file"
    return (
        f"\nConflict {where}: the user changed the same place, and their version stands there. "
        "Read the file again, and redo that part if it is still needed."
    )
