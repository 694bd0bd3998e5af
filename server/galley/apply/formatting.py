"""What a formatter does to a file when Galley saves it. That belongs to the apply, and is not the user's change."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from galley.changes import Change, File, FileUpdate, Hunk
from galley.draft.hunks import hunks_between, with_hunks
from galley.draft.rebase import Rebased, merge3, rebase
from galley.draft.view import View
from galley.text.diff import Splice, common_ends, splice
from galley.text.lines import split_lines
from galley.text.quoting import retyped
from galley.text.reformatting import Reformatting
from galley.workspace.workspace import alike


def formatted(saved: File, now: File) -> File:
    """`saved`, with those of its differences from `now` that a formatter may have made.

    The editor does not say who made a change, and the user may type during a slow save. A formatter moves and
    removes words, but hardly ever invents one. So lines with a word that is new to the file count as typed.
    """
    old, new = split_lines(saved.text), split_lines(retyped(saved.text, now.text))
    # `.5` becomes `0.5`.
    reformatting, known = Reformatting(old, new), _words(old) | {"0"}
    pieces = [Splice(start, end, old[start:end]) for start, end, _ in reformatting.pieces]
    typed = [
        each
        for each in reformatting.carry(pieces)
        if not _written(each.lines, new[each.start : each.end]) <= known
    ]
    return File("".join(splice(new, typed)), saved.mode)


def draft_after_formatting(view: View, path: str, saved: File, after: File) -> dict[str, Change | None]:
    """The file's pending hunks, on the formatted text. Each replaces the formatted form of its own lines."""
    if path not in view.draft.changes:
        return {}
    pending = rebase(view.draft.changes[path], saved)
    hunks = _carried(pending.hunks, saved, after)
    return {} if hunks is None else {path: Rebased(after, hunks, pending.stored).to_change(hunks)}


def to_revert(applied: FileUpdate, current: File | None) -> FileUpdate:
    """The update to take back: `applied`, or the agent's part alone if the file must stay formatted.

    Formatting goes back whole or not at all, since half of it can break the file. So it stays if the user has changed
    a formatted line since. After a new step of indentation it stays whatever they wrote, which has that step too.
    """
    saved, after = applied.unformatted, applied.after
    if not (saved and after and current) or alike(current, after):
        return applied
    is_blocked = any(hunk.conflict for hunk in merge3(after, applied.before, current).hunks)
    if not (is_blocked or Reformatting(split_lines(saved.text), split_lines(after.text)).reindents):
        return applied
    undo = _carried(hunks_between(saved, applied.before), saved, after) or ()
    return replace(applied, before=with_hunks(after, undo), unformatted=None)


def without_formatting(proposed: File | None, file: File | None, applied: FileUpdate) -> File | None:
    """A text that is proposed for a formatted file, as it would be without the formatter's part of the apply."""
    plain = merge3(applied.after, applied.unformatted, file).merged
    if not (file and plain):
        return proposed
    return with_hunks(plain, _carried(hunks_between(file, proposed), file, plain) or ())


def _carried(hunks: Sequence[Hunk], saved: File, after: File) -> tuple[Hunk, ...] | None:
    """Hunks on `saved`, as hunks on `after`, its other form. None if that would join a conflict to another hunk."""
    new = split_lines(after.text)
    reformatting = Reformatting(split_lines(saved.text), new)
    edits = [each for each in hunks if each.kind == "lines"]
    result = [each for each in hunks if each.kind != "lines"]
    originals = reformatting.carry([replace(each, lines=each.was) for each in edits])
    for (start, end, lines, sources), original in zip(reformatting.carry(edits), originals, strict=True):
        first = edits[sources[0]]
        if not any(edits[index].conflict for index in sources):
            head, tail = common_ends(new[start:end], lines)
            lines, start, end = lines[head : len(lines) - tail], start + head, end - tail
            result += [replace(first, start=start, end=end, lines=lines)] * bool(lines or start < end)
        elif len(sources) == 1:
            result.append(replace(first, start=start, end=end, lines=lines, was=original.lines))
        else:
            return None
    return tuple(result)


def _written(old: Sequence[str], new: Sequence[str]) -> set[str]:
    """The words of `new`, without any that are only respelt from `old`, as when two strings are joined."""
    letters, new_letters = (sorted(re.findall(r"\w", "".join(each).casefold())) for each in (old, new))
    return _words(new) & _words(old) if letters == new_letters else _words(new)


def _words(lines: Sequence[str]) -> set[str]:
    return set(re.findall(r"\w+", "".join(lines).casefold()))
