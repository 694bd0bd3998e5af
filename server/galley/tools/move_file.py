"""The `move_file` tool."""

from galley.errors import GalleyError
from galley.tools.context import Context
from galley.tools.folders import members
from galley.tools.paths import missing
from galley.tools.registry import tool
from galley.workspace.policy import is_within


@tool("Move {path} to {to}", edits=True)
async def move_file(context: Context, path: str, to: str) -> str:
    """Move or rename a file, link or folder. `to` is the full new path; it never overwrites.
    Imports are not updated.
    """
    policy, files = context.policy, context.files
    source, target = policy.resolve(path, follow=False), policy.resolve(to, follow=False)
    done = f"Moved {policy.display(source)} to {policy.display(target)}"
    if files.read(source):
        _move(context, source, target)
        return f"{done}."
    if not files.view.is_folder(source):
        raise await missing(context, source)
    if is_within(target, source):
        raise GalleyError("A folder cannot move into itself. Give a path outside it.")
    paths, note = await members(context, source)
    undo = files.checkpoint()
    try:
        for each in paths:
            _move(context, each, policy.resolve(target + each[len(source) :], follow=False))
    except GalleyError:
        undo()
        raise
    return f"{done}, with {len(paths)} file{'s' * (len(paths) > 1)}.{note}"


def _move(context: Context, source: str, target: str) -> None:
    name = context.policy.display(target)
    if context.files.read(target):
        raise GalleyError(
            f"{name} exists already, so nothing was moved. Delete it first, or use another path."
        )
    if context.files.view.is_folder(target):
        raise GalleyError(f"{name} is a folder, so nothing was moved. Give the file's full new path.")
    context.files.move(source, target)
