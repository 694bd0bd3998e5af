"""The `delete_file` tool."""

from galley.errors import GalleyError
from galley.tools.context import Context
from galley.tools.folders import members
from galley.tools.paths import missing
from galley.tools.registry import tool


@tool("Delete {path}", edits=True)
async def delete_file(context: Context, path: str) -> str:
    """Delete a file, a link (not its target) or a folder."""
    files, real = context.files, context.policy.resolve(path, follow=False)
    done = f"Deleted {context.policy.display(real)}"
    if files.read(real):
        files.write(real, None)
        return f"{done}."
    if not files.view.is_folder(real):
        raise await missing(context, real)
    paths, note = await members(context, real)
    undo = files.checkpoint()
    try:
        for each in paths:
            files.write(each, None)
    except GalleyError:
        undo()
        raise
    return f"{done}, with {len(paths)} file{'s' * (len(paths) > 1)}.{note}"
