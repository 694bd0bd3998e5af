"""What the user's own decisions do to a draft. Each function returns entries for `Draft.updated`."""

from collections.abc import Collection, Mapping

from galley.changes import Change, File
from galley.draft.discards import Discard
from galley.draft.hunks import with_hunks
from galley.draft.rebase import merge3, rebase
from galley.draft.view import View
from galley.errors import GalleyError
from galley.text.merge import overlap
from galley.text.quoting import quoted, retyped


def holders(view: View, ids: Collection[str]) -> list[str]:
    """The draft's paths that have one of these hunks."""
    return [key for key, change in view.draft.changes.items() if any(hunk.id in ids for hunk in change.hunks)]


def without(view: View, ids: Collection[str]) -> dict[str, Change | None]:
    entries = [view.entry(key) for key in holders(view, ids)]
    return {k: v for each in entries for k, v in each.replaced_by(each.rebased.without(ids)).items()}


def restored(view: View, discarded: Mapping[str, Discard]) -> dict[str, Change | None]:
    """With discarded hunks back. A file is left out if the draft has changed the same lines of it since."""
    changes: dict[str, Change | None] = {}
    for key, (change, before, after) in discarded.items():
        entry = view.entry(key) if key in view.draft.changes else None
        if change.hunks[0].to in view.draft.sources:
            continue
        if after and view.draft.changes.get(key) == after:
            # No merge could tell the order of two hunks between which the user has deleted every line.
            changes[key] = before
            continue
        if not (entry and entry.rebased.hunks):
            changes[key] = change
            continue
        pending, back = entry.rebased.hunks, rebase(change, entry.rebased.current).hunks
        if not any(
            "file" in (a.kind, b.kind) or (a.kind == b.kind and overlap(a, b)) for a in pending for b in back
        ):
            changes |= entry.replaced_by(entry.rebased.to_change([*pending, *back]))
    return changes


def edited(view: View, path: str, base: str, text: str) -> dict[str, Change | None]:
    """With the user's edit of a proposed text, from `base` to `text`.

    Whatever else has changed since `base` stays. Where that is on the same lines, the user's edit wins.
    """
    entry = view.entry_at(path)
    label, proposed = view.workspace.policy.display(entry.path), entry.rebased.merged
    if any(hunk.conflict and hunk.kind == "file" for hunk in entry.rebased.hunks):
        raise GalleyError(f"Resolve the conflict in {label} before you edit its proposed text.")
    if proposed is None or not proposed.is_text:
        raise GalleyError(f"{label} has no proposed text to edit.")
    edit = merge3(File(quoted(base)), File(quoted(text)), now := File(quoted(proposed.text)))
    target = File(retyped(proposed.text, (with_hunks(now, edit.offered) or now).text), proposed.mode)
    return entry.replaced_by(entry.rebased.with_content(label, target, "")) if target != proposed else {}
