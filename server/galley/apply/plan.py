"""What an apply or a revert must do to files, and what becomes of the draft once they show it."""

import os
from collections.abc import Collection, Iterable
from itertools import takewhile
from pathlib import PurePath

from msgspec.structs import replace

from galley.apply.formatting import to_revert, without_formatting
from galley.changes import Change, File, FileUpdate
from galley.draft.draft import Draft
from galley.draft.hunks import hunks_between, rename_hunk, with_hunks
from galley.draft.rebase import Rebased, merge3, rebase, repeats
from galley.draft.view import View
from galley.errors import GalleyError
from galley.text.merge import has_git_conflict
from galley.text.notebook import parse_notebook
from galley.workspace.disk import with_umask
from galley.workspace.git import repository_above
from galley.workspace.workspace import Workspace, alike


def plan_apply(view: View, ids: Collection[str]) -> list[FileUpdate]:
    """The update of each file that has some of these hunks."""
    updates = []
    for entry in view.entries():
        if chosen := [hunk for hunk in entry.rebased.hunks if hunk.id in ids]:
            after, to = entry.rebased.after(ids).current, chosen[0].to
            _require_valid_notebook(view, entry.path, entry.rebased.current, after)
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


def _require_valid_notebook(view: View, path: str, before: File | None, after: File | None) -> None:
    """Hunks are lines of JSON, and some of them alone may leave a comma too many."""
    if before and after and parse_notebook(path, before.text) and not parse_notebook(path, after.text):
        name = view.workspace.policy.display(path)
        raise GalleyError(
            f"Those hunks would leave {name} no valid notebook. Take its other hunks too, or discard them."
        )


def plan_revert(workspace: Workspace, applied: FileUpdate) -> FileUpdate:
    """The update that takes `applied` back, but for the lines that the user has changed since."""
    path, current = applied.destination, workspace.read(applied.destination)
    at_old_name = workspace.read(applied.path) if applied.to else None
    if (
        current is None
        and at_old_name
        and any(alike(at_old_name, each) for each in (applied.before, applied.after))
    ):
        # The editor's undo has moved it back already, or a revert that was stopped halfway.
        path, current = applied.path, at_old_name
    taken_back = to_revert(applied, current)
    undone = merge3(applied.after, taken_back.before, current)
    if _writes_markers_back(path, current, undone.merged):
        name = workspace.policy.display(path)
        raise GalleyError(
            f"Reverting would write conflict markers into {name}, which git counts as merged by now."
        )
    must_move = path != applied.path
    can_move = current is not None and at_old_name is None
    return FileUpdate(
        path=path,
        before=current,
        after=undone.merged,
        to=applied.path if must_move and can_move else "",
        hunks=applied.hunks,
        new_folders=_missing_folders(applied.path) if undone.merged else (),
        is_partial=(must_move and not can_move) or any(hunk.conflict for hunk in undone.hunks),
        stays_formatted=taken_back is not applied,
    )


def halves_of(update: FileUpdate) -> list[FileUpdate]:
    """A move with an edit, as the move alone and the edit alone. An editor may stop after either."""
    if not (update.to and update.before and update.after and update.before.text != update.after.text):
        return []
    return [
        replace(update, after=update.before, hunks=update.hunks[:1]),
        replace(update, to="", hunks=update.hunks[1:], new_folders=()),
    ]


def is_as_planned(workspace: Workspace, update: FileUpdate) -> bool:
    """Whether the file still is what the update starts from. A deletion has the disk's form of an open file."""
    current = workspace.read(update.path)
    return current == update.before if update.after else alike(current, update.before)


def has_arrived(workspace: Workspace, update: FileUpdate) -> bool:
    """Whether the workspace shows the update now, whatever else was typed. Its mode does not count."""
    if (update.to or update.after is None) and workspace.read_disk(update.path):
        return False
    if update.after is None:
        return True
    current = workspace.read(update.destination)
    # A file is empty for a moment while it is saved, and then it seems to show any removal of lines.
    if current is None or (update.after.text and not current.text):
        return False
    return all(hunk.kind == "mode" for hunk in merge3(update.before, update.after, current).hunks)


def draft_after_apply(view: View, update: FileUpdate) -> dict[str, Change | None]:
    """The draft's entries without the applied hunks."""
    key = update.path if update.path in view.draft.changes else view.draft.sources.get(update.path, "")
    stored = view.draft.changes.get(key)
    if stored is None:
        return {}
    stored = Change(stored.base, tuple(hunk for hunk in stored.hunks if hunk.to != update.destination))
    rest = rebase(stored, update.before).after(update.hunks)
    if (other := view.draft.changes.get(update.to)) and rebase(other, None).hunks:
        # Since these hunks were shown, the agent has changed a file that had the new name. That stays as a conflict.
        return {} if rest.hunks else {key: None}
    if rest.current == update.after:
        return {key: None, update.destination: rest.to_change(rest.hunks)}
    # The agent has revised the file since these hunks were shown.
    return {key: None, update.destination: _same_result(view, stored, update, update) or stored}


def draft_after_revert(view: View, update: FileUpdate, applied: FileUpdate) -> dict[str, Change | None]:
    """The draft's entries with the reverted hunks back in them.

    The rule is that a revert changes the user's files, and not the text that the draft shows. The draft is left
    alone where that cannot hold: it uses one of the file's names for another, or a conflict would be dropped.
    """
    draft, display, applied = view.draft, view.workspace.policy.display, to_revert(applied, update.before)
    name, old_name = (
        applied.destination,
        update.destination if update.destination != applied.destination else "",
    )
    stored = draft.changes.get(name) or Change(update.before, ())
    change = _same_result(view, stored, update, applied)
    if change is None or name in draft.sources or draft.uses(old_name):
        return {}
    wanted, moved_to = with_hunks(change.base, change.hunks), stored.hunks[0].to if stored.hunks else ""
    if moved_to and update.after is None:
        # No file is left to rename, so it is created under its new name.
        created = Rebased(None).with_content(display(moved_to), wanted, "")
        return {} if moved_to in draft.changes else {name: None, moved_to: created}
    if old_name and wanted and not moved_to:
        rename = rename_hunk(display(old_name), display(name), name, "")
        change = Change(change.base, (rename, *change.hunks))
    return {name: None, update.destination: change}


def draft_after_rewind(draft: Draft, applied: Iterable[FileUpdate]) -> Draft:
    """An earlier draft, without the hunks that the applies since then have made or overtaken."""
    for update in applied:
        if stored := draft.changes.get(update.path):
            conflicts = {hunk.id for hunk in rebase(stored, update.before).hunks if hunk.conflict}
            now = rebase(stored, update.after)
            kept = (
                hunk
                for hunk in now.hunks
                if (hunk.id in conflicts or not hunk.conflict) and not (hunk.to and update.to)
            )
            draft = draft.updated({update.path: None, update.destination: now.to_change(kept)})
    return draft


def _same_result(view: View, stored: Change, update: FileUpdate, applied: FileUpdate) -> Change | None:
    """A change to the updated file that gives what `stored` gave before. None if it would drop or repeat a conflict.

    Say the file was `a b`, and `a B` was applied. The agent then added a line, so the draft shows `a B c`. A
    revert updates the file to `a b`, and the change that this returns leads from there to `a B c`. So it does
    if the user had undone `B` in the editor first, since `applied` always belongs to the result. What a
    formatter added to it does not.
    """
    pending = rebase(stored, update.before)
    with_applied = merge3(applied.before, applied.after, update.before).merged
    wanted = merge3(update.before, with_applied, pending.merged).merged
    if applied.unformatted:
        wanted = without_formatting(wanted, with_applied, applied)
    conflicts, kept = pending.contested, pending.to_change(pending.hunks)
    if conflicts:
        # The base takes the update first, or a conflict would swallow the lines that the update changes beside it.
        base = merge3(update.before, update.after, kept.base).merged
        # Inside a conflict the base can still have applied lines: the update spans it, or the file lacked them.
        based = rebase(kept, merge3(applied.unformatted or applied.after, applied.before, base).merged)
        kept = based.to_change(based.hunks)
    moved = rebase(kept, update.after)
    # A conflict that only the update causes is none of the user's.
    earlier = tuple(hunk for hunk in moved.hunks if not hunk.conflict or hunk.id in conflicts)
    back = hunks_between(update.after, wanted) if conflicts else []
    if any(repeats(hunk, each) for hunk in earlier if hunk.conflict for each in back):
        return None
    label = view.workspace.policy.display(update.destination)
    change = Rebased(update.after, earlier).with_content(label, wanted, "")
    return change if conflicts <= {hunk.id for hunk in change.hunks} else None


def _writes_markers_back(path: str, current: File | None, reverted: File | None) -> bool:
    if not (reverted and has_git_conflict(reverted.text)) or (current and has_git_conflict(current.text)):
        return False
    repository = repository_above(path)
    if repository is None or repository.is_unmerged(path):
        return False
    # A file can have such lines for good, as a test's sample does.
    return not ((staged := repository.staged(path)) and has_git_conflict(staged[1].text))


def _missing_folders(path: str) -> tuple[str, ...]:
    return tuple(takewhile(lambda folder: not os.path.isdir(folder), map(str, PurePath(path).parents)))
