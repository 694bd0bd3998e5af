"""The only place where Galley itself changes the user's files, and only for a confirmed apply or revert."""

import contextlib
import os
import stat
from collections.abc import Iterable

from galley.changes import File, FileUpdate
from galley.draft.rebase import merge3
from galley.errors import GalleyError
from galley.workspace.disk import read_file, with_umask, write_file
from galley.workspace.workspace import Workspace, alike


def check_paths(workspace: Workspace, update: FileUpdate) -> None:
    """A folder may have become a link since the draft was written, or the settings may have changed."""
    for path in {update.path, update.destination}:
        if workspace.policy.resolve(path, follow=False) != path:
            name = workspace.policy.display(path)
            raise GalleyError(f"A folder above {name} has become a link. Discard its hunks and ask again.")
    if update.before and (update.to or not update.after) and not os.path.lexists(update.path):
        name = workspace.policy.display(update.path)
        raise GalleyError(f"{name} is only in the editor, so it cannot be moved or deleted. Save it first.")


def write_update(workspace: Workspace, update: FileUpdate) -> None:
    """All of it or none."""
    name = workspace.policy.display(update.path)
    check_paths(workspace, update)
    on_disk, after = read_file(update.path), update.after
    is_open = update.path in workspace.buffers
    seen = (workspace.read(update.path), on_disk)
    unchanged = all(alike(each, update.before) for each in seen) if is_open else on_disk == update.before
    if not unchanged or (update.to and os.path.lexists(update.to)):
        raise GalleyError(f"{name} changed during the apply. Review it again.")
    if is_open:
        # The file may have a BOM or endings that its buffer does not show.
        after = merge3(update.before, after, on_disk).merged
    try:
        with contextlib.ExitStack() as undo:
            undo.callback(remove_empty_folders, update.new_folders)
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
    # The buffer is now behind its file, and counts again only once the editor reports on it.
    workspace.buffers.pop(update.path, None)


def set_mode(update: FileUpdate) -> None:
    """No editor can carry a mode."""
    after = update.after
    if after and not after.is_link and after.mode != (update.before or with_umask(File(""))).mode:
        with contextlib.suppress(FileNotFoundError):
            os.chmod(update.destination, stat.S_IMODE(after.mode))


def remove_empty_folders(folders: Iterable[str]) -> None:
    """`folders` go from the innermost outwards."""
    with contextlib.suppress(OSError):
        for folder in folders:
            os.rmdir(folder)
