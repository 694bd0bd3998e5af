"""Writing the updates of a confirmed apply or revert that the editor does not carry."""

import contextlib
import os
import stat
from collections.abc import Iterable

from galley.changes import File, FileUpdate, deletions_first
from galley.draft.rebase import merge3
from galley.errors import GalleyError
from galley.workspace.case import folded, is_misspelt
from galley.workspace.disk import read_file, with_umask, write_file
from galley.workspace.workspace import Workspace, alike


def check_paths(workspace: Workspace, update: FileUpdate) -> None:
    """Refuse an update whose paths are no longer safe: a folder may have become a link, or a file a secret."""
    for path in {update.path, update.destination}:
        if workspace.policy.resolve(path, follow=False) != path:
            name = workspace.policy.display(path)
            raise GalleyError(f"A folder above {name} has become a link. Discard its hunks and ask again.")
    if update.before and (update.to or not update.after) and not os.path.lexists(update.path):
        name = workspace.policy.display(update.path)
        raise GalleyError(f"{name} is only in the editor, so it cannot be moved or deleted. Save it first.")


def write_updates(workspace: Workspace, updates: Iterable[FileUpdate]) -> tuple[list[FileUpdate], list[str]]:
    """Return the updates that were written, and why each of the others was not."""
    written, faults = [], []
    for update in deletions_first(updates):
        try:
            if update.changes_content:
                write_update(workspace, update)
            else:
                set_mode(update)
            written.append(update)
        except GalleyError as error:
            faults.append(str(error))
    return written, faults


def write_update(workspace: Workspace, update: FileUpdate) -> None:
    """Write all of it or none, and only if the file is still as the update expects."""
    name = workspace.policy.display(update.path)
    check_paths(workspace, update)
    on_disk, after = read_file(update.path), update.after
    is_open = update.path in workspace.buffers
    seen = (workspace.read(update.path), on_disk)
    unchanged = all(alike(each, update.before) for each in seen) if is_open else on_disk == update.before
    if not unchanged or _is_taken(update):
        raise GalleyError(f"{name} changed during the apply. Review it again.")
    if is_open:
        # The file may have a BOM or endings that its buffer does not show.
        after = merge3(update.before, after, on_disk).merged
    try:
        with contextlib.ExitStack() as undo:
            undo.callback(remove_empty_folders, update.new_folders)
            if not os.path.islink(update.destination):
                # The file may take the place of a folder that earlier updates have emptied.
                remove_empty_folders(folder for folder, _, _ in os.walk(update.destination, topdown=False))
            if after is None:
                os.unlink(update.path)
            elif after != on_disk:
                # The slow step comes first, so that a crash hardly ever falls between the two.
                write_file(update.path, after)
            if update.to and on_disk:
                if after != on_disk:
                    undo.callback(write_file, update.path, on_disk)
                os.makedirs(os.path.dirname(update.to), exist_ok=True)
                os.rename(update.path, update.to)
            undo.pop_all()
    except OSError as error:
        raise GalleyError(f"Cannot write {name}: {error.strerror}.") from error


def _is_taken(update: FileUpdate) -> bool:
    """Whether something else is where the file is to go. Its own name in other case is no obstacle."""
    path = update.destination
    if is_misspelt(path):
        return folded(path) != folded(update.path) or not update.to
    return bool(update.to) and os.path.lexists(path) and (os.path.islink(path) or not os.path.isdir(path))


def set_mode(update: FileUpdate) -> None:
    """Give the file the update's mode, which no editor can do."""
    after = update.after
    if after and not after.is_link and after.mode != (update.before or with_umask(File(""))).mode:
        try:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(update.destination, stat.S_IMODE(after.mode))
        except OSError as error:
            raise GalleyError(f"Cannot set the mode of {update.destination}: {error.strerror}.") from error


def remove_empty_folders(folders: Iterable[str]) -> None:
    """Remove `folders`, which go from the innermost outwards, until one is not empty."""
    with contextlib.suppress(OSError):
        for folder in folders:
            os.rmdir(folder)
