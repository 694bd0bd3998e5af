"""What an apply or a revert must do to files, and what becomes of the draft once they show it."""

import os
from collections.abc import Collection

from galley.changes import Change, FileUpdate
from galley.draft.hunks import rename_hunk
from galley.draft.rebase import carried_over, rebase
from galley.draft.view import View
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
                    after=after,
                    to=to,
                    hunks=tuple(hunk.id for hunk in chosen),
                    new_folders=_missing_folders(to or entry.path) if after else (),
                )
            )
    return updates


def plan_revert(workspace: Workspace, applied: FileUpdate) -> tuple[FileUpdate, bool]:
    """The update that takes `applied` back, and whether some of it must stay because the user built on it."""
    current = workspace.read(applied.destination)
    undone = carried_over(applied.after, applied.before, current)
    blocked = bool(applied.to) and (current is None or workspace.read(applied.path) is not None)
    update = FileUpdate(
        path=applied.destination,
        before=current,
        after=undone.merged,
        to=applied.path if applied.to and not blocked else "",
        hunks=applied.hunks,
    )
    return update, blocked or any(hunk.conflict for hunk in undone.hunks)


def has_arrived(workspace: Workspace, update: FileUpdate) -> bool:
    """Whether the workspace shows the update now, whatever else was typed. A mode is the server's to set."""
    if (update.to or update.after is None) and os.path.lexists(update.path):
        return False
    if update.after is None:
        return True
    current = workspace.read(update.destination)
    missing = carried_over(update.before, update.after, current).hunks
    return current is not None and all(hunk.kind == "mode" for hunk in missing)


def draft_after_apply(view: View, update: FileUpdate) -> dict[str, Change | None]:
    key = update.path if update.path in view.draft.changes else view.draft.sources.get(update.path, "")
    stored = view.draft.changes.get(key)
    if stored is None:
        return {}
    stored = Change(stored.base, tuple(hunk for hunk in stored.hunks if hunk.to != update.destination))
    before = rebase(stored, update.before)
    rest = before.after(update.hunks)
    if rest.current == update.after:
        return {key: None, update.destination: rest.holding(rest.hunks)}
    # The agent has changed these hunks since, and its newer text stays on offer.
    label = view.workspace.policy.display(update.destination)
    return {key: None, update.destination: rebase(stored, update.after).revised(label, before.merged, "")}


def draft_after_revert(view: View, update: FileUpdate, applied: FileUpdate) -> dict[str, Change | None]:
    """Put the reverted hunks back, under whatever the agent has built on them."""
    display = view.workspace.policy.display
    stored = view.draft.changes.get(update.path) or Change(update.before, ())
    wanted = carried_over(applied.before, applied.after, rebase(stored, update.before).merged).merged
    change = rebase(stored, update.after).revised(display(update.destination), wanted, "")
    if update.to and wanted and not any(hunk.to for hunk in change.hunks):
        rename = rename_hunk(display(update.to), display(update.path), update.path, "")
        change = Change(change.base, (rename, *change.hunks))
    return {update.path: None, update.destination: change}


def _missing_folders(path: str) -> tuple[str, ...]:
    missing = []
    while not os.path.lexists(path := os.path.dirname(path)):
        missing.append(path)
    return tuple(missing)
