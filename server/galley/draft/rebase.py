"""One file's change, seen against the file as it is now. The stored change is not altered by looking."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from galley.changes import Change, File, Hunk
from galley.draft.hunks import hunks_between, identified, in_order, with_hunks
from galley.text.already_applied import has_words
from galley.text.bom import moved, top_of
from galley.text.diff import Splice, common_ends, diff, growth, meet
from galley.text.draft_side import draft_side
from galley.text.lines import bare_lines, split_lines
from galley.text.merge import merge, overlap
from galley.workspace.workspace import alike


@dataclass(frozen=True)
class Rebased:
    """Hunks on `current`. Each method that returns a Change gives what the draft should hold instead."""

    current: File | None
    hunks: tuple[Hunk, ...] = ()
    stored: Change | None = None

    @cached_property
    def merged(self) -> File | None:
        """The file as tools see it: with every hunk but the conflicts, where the user's text stands."""
        return with_hunks(self.current, [hunk for hunk in self.hunks if not hunk.conflict])

    @cached_property
    def offered(self) -> tuple[Hunk, ...]:
        """The hunks as the user sees them: a conflict is what taking the draft's side of it would do."""
        lines = split_lines(self.current.text) if self.current else ()
        return tuple(
            _narrowed(hunk, lines) if hunk.conflict and hunk.kind == "lines" else hunk for hunk in self.hunks
        )

    @property
    def moved_to(self) -> str:
        first = self.hunks[0] if self.hunks else None
        return first.to if first and not first.conflict else ""

    @property
    def contested(self) -> set[str]:
        """The ids under which `to_change` stores the conflicts. One conflict may be stored as several hunks."""
        return {hunk.id for hunk in self.to_change(each for each in self.hunks if each.conflict).hunks}

    def with_content(self, label: str, target: File | None, origin: str) -> Change:
        """The change that gives `target`. A conflict stays unless the new text has an edit in its place."""
        fresh = identified(label, self.current, hunks_between(self.current, target), self.hunks, origin)
        if target is None:
            return Change(self.current, tuple(fresh))
        kept = [hunk for hunk in self.hunks if hunk.kind == "rename" and self.current]
        if all(hunk.kind != "file" for hunk in fresh):
            edits = [hunk for hunk in fresh if hunk.kind == "lines"]
            conflicts = [hunk for hunk in self.hunks if hunk.conflict and hunk.kind == "lines"]
            kept += [hunk for hunk in conflicts if not any(_supersedes(edit, hunk) for edit in edits)]
        return self.to_change([*kept, *fresh])

    def without(self, ids: Collection[str]) -> Change:
        return self.to_change(hunk for hunk in self.hunks if hunk.id not in ids)

    def take_draft_side(self, conflict_id: str) -> Change:
        """The change in which the draft's side of a conflict is an ordinary hunk."""
        (taken,) = (replace(hunk, conflict=False, was=()) for hunk in self.offered if hunk.id == conflict_id)
        is_empty = taken.kind == "lines" and taken.start == taken.end and not taken.lines
        return self.to_change(
            [hunk for hunk in self.hunks if hunk.id != conflict_id] + [taken] * (not is_empty)
        )

    def after(self, ids: Collection[str]) -> "Rebased":
        """The other hunks, on the content that the hunks `ids` give."""
        applied = with_hunks(self.current, [hunk for hunk in self.hunks if hunk.id in ids])
        remaining, shift = [], 0
        for hunk in self.hunks:
            if hunk.id not in ids:
                remaining.append(_shifted(hunk, shift, self.current, applied))
            elif hunk.kind == "lines":
                shift += growth(hunk)
        return Rebased(applied, tuple(remaining), self.stored)

    def to_change(self, hunks: Iterable[Hunk]) -> Change:
        """Hunks on `current`, as a change to store.

        The base is `current`, but with the original lines at each conflict, so that undoing the typing still ends
        it. If the agent changed `b` in `a b c`, and the file is now `a X c d`, the base is `a b c d`.
        """
        ordered = in_order(hunks)
        if self.stored and any(hunk.conflict and hunk.kind == "file" for hunk in ordered):
            return self.stored
        conflicts = [hunk for hunk in ordered if hunk.conflict and hunk.kind == "lines"]
        base = with_hunks(self.current, [replace(hunk, lines=hunk.was) for hunk in conflicts])
        stored: list[Hunk] = []
        shift = 0
        for hunk in ordered:
            if hunk.conflict and hunk.kind == "lines":
                start = hunk.start + shift
                stored += _agents_hunks(_placed(hunk, start, start + len(hunk.was), self.current, base))
                shift += len(hunk.was) - (hunk.end - hunk.start)
            else:
                settled = replace(hunk, conflict=False) if hunk.conflict else hunk
                stored.append(_shifted(settled, shift, self.current, base))
        return Change(base, tuple(stored))


def rebase(change: Change, current: File | None, destination_taken: bool = False) -> Rebased:
    """Merge `change` with `current`. With `destination_taken`, its rename is a conflict."""
    renames = [replace(hunk, conflict=destination_taken) for hunk in change.hunks if hunk.kind == "rename"]
    content = change.hunks[len(renames) :]
    if current == change.base or not change.hunks:
        return Rebased(current, (*renames, *content), change)
    if current is None:
        # Where the user removed the file, the draft's side of the conflict is to bring it back.
        return Rebased(None, tuple(_rebase_whole(change, change.hunks[-1], None)), change)
    hunks = [hunk for hunk in content if hunk.kind == "mode" and hunk.mode != current.git_mode]
    edits = [hunk for hunk in content if hunk.kind == "lines"]
    if edits and change.base and current.is_text:
        hunks += _rebase_lines(change.base, edits, current)
    elif content and content[-1].kind != "mode":
        hunks = _rebase_whole(change, content[-1], current)
    return Rebased(current, (*renames, *hunks), change)


def in_conflict(change: Change) -> Rebased:
    """The whole change as one conflict, for a file that cannot be read."""
    hunk = Hunk(
        id=change.hunks[-1].id, kind="file", file=with_hunks(change.base, change.hunks), conflict=True
    )
    return Rebased(None, (hunk,), change)


def merge3(old: File | None, new: File | None, onto: File | None) -> Rebased:
    """A three-way merge: the change from `old` to `new`, made to `onto` instead."""
    return rebase(Change(old, tuple(hunks_between(old, new))), onto) if old != new else Rebased(onto)


def repeats(hunk: Hunk, other: Hunk) -> bool:
    """Whether `hunk` stands right beside `other`, and has every line that `other` brings."""
    if not meet(hunk, other):
        return False
    new = set(bare_lines(other.lines)).difference(bare_lines(other.was))
    return any(map(has_words, new)) and new.issubset(bare_lines(hunk.lines))


def _supersedes(edit: Hunk, conflict: Hunk) -> bool:
    """Whether `edit` is the draft's new word on `conflict`: it changes its lines, or makes it again beside them.

    Where both sides inserted, an insertion above or below the user's is at the very same place of the base.
    """
    is_same_place = not conflict.was and edit.start == edit.end in (conflict.start, conflict.end)
    return overlap(edit, conflict) or repeats(edit, conflict) or is_same_place


def _rebase_lines(base: File, edits: Sequence[Hunk], current: File) -> list[Hunk]:
    return [
        replace(edits[source], start=start, end=end, lines=lines, conflict=was is not None, was=was or ())
        for start, end, lines, source, was in merge(split_lines(base.text), edits, split_lines(current.text))
    ]


def _rebase_whole(change: Change, hunk: Hunk, current: File | None) -> list[Hunk]:
    target = with_hunks(change.base, change.hunks)
    if alike(current, target):
        if current and target and current.git_mode != target.git_mode:
            return [Hunk(id=hunk.id, origin=hunk.origin, kind="mode", mode=target.git_mode)]
        return []
    # An editor creates a file empty and fills it afterwards, and an empty file holds nothing to lose.
    untouched = alike(current, change.base) or (
        change.base is None and current is not None and not current.text
    )
    return [Hunk(id=hunk.id, origin=hunk.origin, kind="file", file=target, conflict=not untouched)]


def _agents_hunks(conflict: Hunk) -> list[Hunk]:
    """What the agent changed in the lines that `was` there. The first hunk has the conflict's id.

    A conflict can span several hunks and the lines around them. Stored as one, it would go on to conflict with
    typing that touches none of them.
    """
    splices = diff(conflict.was, conflict.lines) or [Splice(0, 0, ())]
    hunks = [Hunk(kind="lines", start=start, end=end, lines=lines) for start, end, lines in splices]
    first, *others = identified(conflict.id, File("".join(conflict.was)), hunks, (), conflict.origin)
    pieces = (replace(first, id=conflict.id), *others)
    return [
        replace(each, start=conflict.start + each.start, end=conflict.start + each.end) for each in pieces
    ]


def _narrowed(conflict: Hunk, lines: Sequence[str]) -> Hunk:
    mine = lines[conflict.start : conflict.end]
    wanted = draft_side(conflict.was, conflict.lines, mine)
    head, tail = common_ends(mine, wanted)
    new = tuple(wanted[head : len(wanted) - tail])
    return replace(conflict, start=conflict.start + head, end=conflict.end - tail, lines=new)


def _shifted(hunk: Hunk, shift: int, old: File | None, new: File | None) -> Hunk:
    if shift and hunk.kind == "lines":
        return _placed(hunk, hunk.start + shift, hunk.end + shift, old, new)
    return hunk


def _placed(hunk: Hunk, start: int, end: int, old: File | None, new: File | None) -> Hunk:
    """A hunk on the file `old`, for these lines of the file `new`."""
    tops = top_of(old.text if old else "", hunk.start, hunk.end), top_of(new.text if new else "", start, end)
    return replace(hunk, start=start, end=end, lines=moved(hunk.lines, *tops), was=moved(hunk.was, *tops))
