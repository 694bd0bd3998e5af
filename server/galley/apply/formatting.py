"""What a formatter does to a file when Galley saves it. That belongs to the apply, and is not the user's change."""

import re

from msgspec.structs import replace

from galley.changes import Change, File
from galley.draft.rebase import rebase
from galley.draft.view import View
from galley.text.diff import diff, splice
from galley.text.lines import split_lines
from galley.text.quoting import retyped


def formatted(saved: File, now: File) -> File:
    """`saved`, with those of its differences from `now` that a formatter may have made.

    The editor does not say who made a change, and the user may type during a slow save. A formatter moves and
    removes words, but hardly ever invents one. So lines with a word that is new to the file count as typed.
    """
    old, known = split_lines(saved.text), _words(saved.text)
    changes = diff(old, split_lines(retyped(saved.text, now.text)))
    return File(
        "".join(splice(old, [each for each in changes if _words("".join(each.lines)) <= known])), saved.mode
    )


def draft_after_formatting(view: View, path: str, saved: File, after: File) -> dict[str, Change | None]:
    """The file's pending hunks, on the formatted text. Each replaces the formatted form of its own lines."""
    if path not in view.draft.changes:
        return {}
    pending = rebase(view.draft.changes[path], saved)
    conflicts = pending.contested
    moved = rebase(pending.to_change(pending.hunks), after)
    kept = moved.to_change(hunk for hunk in moved.hunks if hunk.id in conflicts)
    if not conflicts <= {hunk.id for hunk in kept.hunks}:
        # The formatter has joined a conflict to another hunk, and that is still for the user to settle.
        return {}
    return {
        path: moved.to_change(
            hunk if hunk.id in conflicts else replace(hunk, conflict=False, was=()) for hunk in moved.hunks
        )
    }


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
