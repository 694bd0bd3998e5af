"""What an apply or a revert must do to files, and what becomes of the draft once they show it."""

import os
from collections.abc import Collection
from itertools import takewhile
from pathlib import PurePath

from msgspec.structs import replace

from galley.changes import Change, FileUpdate
from galley.draft.hunks import rename_hunk, with_hunks
from galley.draft.rebase import Rebased, merge3, rebase
from galley.draft.view import View
from galley.workspace.disk import with_umask
from galley.workspace.workspace import Workspace


def plan_apply(view: View, ids: Collection[str]) -> list[FileUpdate]:
    updates = []
    for entry in view.entries():
        if chosen := [hunk for hunk in entry.rebased.hunks if hunk.id in ids]:
            after, to = entry.rebased.after(ids).current, chosen[0].to
            # A buffer can lack its file's BOM or endings, and reverting a deletion must bring those back.
            on_disk = after is None and not view.workspace.is_unsaved(entry.path)
            updates.append(
                FileUpdate(
                    path=entry.path,
                    before=view.workspace.read_disk(entry.path) if on_disk else entry.rebased.current,
                    after=with_umask(after) if after and not entry.rebased.current else after,
                    to=to,
                    hunks=tuple(hunk.id for hunk in chosen),
                    new_folders=_missing_folders(to or entry.path) if after else (),
                )
            )
    return updates


def plan_revert(workspace: Workspace, applied: FileUpdate) -> tuple[FileUpdate, bool]:
    """The update that takes `applied` back, and whether some of it must stay because the user built on it."""
    current = workspace.read(applied.destination)
    undone = merge3(applied.after, applied.before, current)
    blocked = bool(applied.to) and (current is None or workspace.read(applied.path) is not None)
    update = FileUpdate(
        path=applied.destination,
        before=current,
        after=undone.merged,
        to=applied.path if applied.to and not blocked else "",
        hunks=applied.hunks,
        new_folders=_missing_folders(applied.path) if undone.merged else (),
    )
    return update, blocked or any(hunk.conflict for hunk in undone.hunks)


def halves_of(update: FileUpdate) -> list[FileUpdate]:
    """An editor makes a move with an edit in two steps, and may stop after either."""
    if not (update.to and update.before and update.after and update.before.text != update.after.text):
        return []
    return [
        replace(update, after=update.before, hunks=update.hunks[:1]),
        replace(update, to="", hunks=update.hunks[1:], new_folders=()),
    ]


def has_arrived(workspace: Workspace, update: FileUpdate) -> bool:
    """Whether the workspace shows the update now, whatever else was typed. A mode is the server's to set."""
    if (update.to or update.after is None) and workspace.read_disk(update.path):
        return False
    if update.after is None:
        return True
    current = workspace.read(update.destination)
    missing = merge3(update.before, update.after, current).hunks
    return current is not None and all(hunk.kind == "mode" for hunk in missing)


def draft_after_apply(view: View, update: FileUpdate) -> dict[str, Change | None]:
    key = update.path if update.path in view.draft.changes else view.draft.sources.get(update.path, "")
    stored = view.draft.changes.get(key)
    if stored is None:
        return {}
    stored = Change(stored.base, tuple(hunk for hunk in stored.hunks if hunk.to != update.destination))
    rest = rebase(stored, update.before).after(update.hunks)
    revised_since = rest.current != update.after
    change = _on_top(view, stored, update, update) if revised_since else rest.to_change(rest.hunks)
    return {key: None} | ({update.destination: change} if change.hunks else {})


def draft_after_revert(view: View, update: FileUpdate, applied: FileUpdate) -> dict[str, Change | None]:
    """Put the reverted hunks back, under whatever the agent has built on them."""
    if view.draft.sources.get(update.path) == update.to:
        # A crash or a rewind has left the move in the draft already.
        return {}
    display = view.workspace.policy.display
    stored = view.draft.changes.get(update.path) or Change(update.before, ())
    change = _on_top(view, stored, update, applied)
    wanted, moved_to = with_hunks(change.base, change.hunks), stored.hunks[0].to if stored.hunks else ""
    crowded = update.to and (view.draft.uses(update.to) or update.path in view.draft.sources)
    if crowded or (moved_to and change.base is None and moved_to not in view.draft.changes):
        # No file is left to rename, or the draft has another use for its name.
        path = moved_to or update.path
        return {update.path: None, path: Rebased(None).with_content(display(path), wanted, "")}
    if update.to and wanted and not any(hunk.to for hunk in change.hunks):
        rename = rename_hunk(display(update.to), display(update.path), update.path, "")
        change = Change(change.base, (rename, *change.hunks))
    return {update.path: None, update.destination: change}


def _on_top(view: View, stored: Change, update: FileUpdate, applied: FileUpdate) -> Change:
    """The change to the updated file that gives `applied` and `stored` both. Where they differ, `stored` is newer."""
    before = rebase(stored, update.before)
    # The base and the target each change by themselves, since what tools see of them lacks the conflicts.
    held = before.to_change(before.hunks)
    base = merge3(update.before, update.after, held.base).merged
    # What the base has of `applied`, the target was written on top of, and may have taken out again.
    completed = merge3(applied.before, applied.after, held.base).merged
    wanted = merge3(held.base, completed, with_hunks(held.base, held.hunks)).merged
    return rebase(held, base).with_content(view.workspace.policy.display(update.destination), wanted, "")


def _missing_folders(path: str) -> tuple[str, ...]:
    return tuple(takewhile(lambda folder: not os.path.isdir(folder), map(str, PurePath(path).parents)))
