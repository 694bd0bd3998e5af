"""The `move_file` and `delete_file` tools. Each takes a file, a link or a whole folder."""

import os
from collections.abc import Callable

from galley.errors import GalleyError
from galley.text.format import count
from galley.tools.context import Context
from galley.tools.folders import members
from galley.tools.paths import missing, resolve
from galley.tools.registry import tool
from galley.workspace.policy import is_within


@tool("Move {path} to {to}", edits=True)
async def move_file(context: Context, path: str, to: str) -> str:
    """Move or rename a file, link or folder. `to` is the full new path; it never overwrites.
    Imports are not updated.
    """
    policy, files = context.policy, context.files
    source, target = resolve(context, path), resolve(context, to)
    if target == source and (name := os.path.basename(policy.resolve(to, follow=False))) != os.path.basename(
        source
    ):
        if not files.read(source):
            raise GalleyError(
                "This file system ignores case, so a draft cannot change just the case of a folder's name. "
                'Move it to a temporary name and on to the new one in run_shell, with access "host". '
                "Use `git mv` if git tracks it, or git will not notice."
            )
        target = os.path.join(os.path.dirname(source), name)
    if is_within(target, source) and not files.read(source) and files.view.is_folder(source):
        raise GalleyError("A folder cannot move into itself. Give a path outside it.")

    def move(file: str) -> None:
        new = policy.resolve(target + file[len(source) :], follow=False)
        name = policy.display(new)
        if files.read(new):
            raise GalleyError(
                f"{name} exists already, so nothing was moved. Delete it first, or use another path."
            )
        if files.view.is_folder(new):
            raise GalleyError(f"{name} is a folder, so nothing was moved. Give the file's full new path.")
        files.move(file, new)

    ending = await _for_each_file(context, source, move)
    return f"Moved {policy.display(source)} to {policy.display(target)}{ending}"


@tool("Delete {path}", edits=True)
async def delete_file(context: Context, path: str) -> str:
    """Delete a file, a link (not its target) or a folder."""
    real = resolve(context, path)
    ending = await _for_each_file(context, real, lambda file: context.files.write(file, None))
    return f"Deleted {context.policy.display(real)}{ending}"


async def _for_each_file(context: Context, path: str, change: Callable[[str], None]) -> str:
    """Change the file at `path`, or every file of the folder there. Returns the end of the result's sentence."""
    if context.files.read(path):
        change(path)
        return "."
    if not context.files.view.is_folder(path):
        raise await missing(context, path)
    paths, some_stay = await members(context, path)
    with context.files.all_or_nothing():
        for each in paths:
            change(each)
    return (
        f", with {count(len(paths), 'file')}."
        + " Its ignored or secret files stay where they are." * some_stay
    )
