"""Finding out that an edit landed on the wrong lines.

LSP has no version for a closed file. If one changes while the editor holds the edit, as when it asks its user
first, the edit's positions are applied to the new text.
"""

from collections.abc import Sequence

from galley.changes import REGULAR
from galley.text.diff import diff, growth, splice
from galley.text.lines import split_lines, uniform
from galley.text.positions import Encoding
from galley.workspace.buffer import Buffer, Position

Edit = tuple[Position, Position, str]
"""Where an edit starts and ends, and its new text."""


def text_under(now: str, edits: Sequence[Edit], expected: str, disk: str, encoding: Encoding) -> str | None:
    """The text that gave `now` when `edits` were made on it, or None. They were meant for `expected`.

    Most editors leave that text on the `disk`. For one that has saved over it, it is worked out and then tried.
    """
    text = disk if uniform(disk) != uniform(now) else _without(edits, expected, now)
    return text if uniform(_edited(text, edits, encoding)) == uniform(now) else None


def _edited(text: str, edits: Sequence[Edit], encoding: Encoding) -> str:
    buffer = Buffer(text, 0)
    for start, end, new in reversed(edits):
        buffer.replace(start, end, new, encoding)
    return buffer.file(REGULAR).text


def _without(edits: Sequence[Edit], expected: str, now: str) -> str:
    """`now`, with the lines of `expected` again wherever one of `edits` has landed."""
    landed: set[int] = set()
    shift = 0
    for (first, _), (last, _), new in edits:
        landed.update(range(first + shift, first + shift + new.count("\n") + 1))
        shift += new.count("\n") - (last - first)
    old, others, shift = split_lines(expected), [], 0
    for change in diff(old, split_lines(now)):
        first = change.start + shift
        shift += growth(change)
        if landed.isdisjoint(range(first, first + max(1, len(change.lines)))):
            others.append(change)
    return "".join(splice(old, others))
