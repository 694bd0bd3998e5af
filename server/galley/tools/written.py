"""What a command changed in files, as a diff that is short enough to send with its result."""

from collections.abc import Iterable, Iterator

from galley.changes import File
from galley.text.diff import diff, growth
from galley.text.display import well_formed
from galley.text.format import count
from galley.text.lines import split_lines
from galley.text.redaction import Redactor

DIFF_CHARACTERS = 3000
FILE_CHARACTERS = 1200
MIN_CHARACTERS = 80
MAX_FILE_CHARACTERS = 400_000
"""Larger files are not compared, since this runs on the event loop."""
LINES_OF_A_SIDE = 6
LINE_CHARACTERS = 160


def short_diff(
    changes: Iterable[tuple[str, File | None, File | None]], command: str, redactor: Redactor
) -> str:
    """Each change is a name, and the file before and after. An edit that was shown once is only named again.

    cart.py:12
    -    total = sum(prices)
    +    total = fsum(prices)
    tax.py:4 the same as cart.py:12
    """
    shown: list[str] = []
    seen: dict[str, str] = {}
    room, left_out = DIFF_CHARACTERS, 0
    for name, before, after in changes:
        # A new file whose text is in the command holds no surprise.
        if not (after and after.is_text) or (before and not before.is_text) or after.text.strip() in command:
            continue
        if (
            room < MIN_CHARACTERS
            or len(after.text) + len(before.text if before else "") > MAX_FILE_CHARACTERS
        ):
            left_out += 1
            continue
        file_room = min(room, FILE_CHARACTERS)
        # Lines are cut, so secrets are hidden first.
        for line, edit in _edits(redactor.redact(before.text) if before else "", redactor.redact(after.text)):
            entry = f"{name}:{line} the same as {seen[edit]}" if edit in seen else f"{name}:{line}\n{edit}"
            if len(entry) > file_room:
                left_out += 1
                continue
            seen.setdefault(edit, f"{name}:{line}")
            shown.append(entry)
            room, file_room = room - len(entry), file_room - len(entry)
    return well_formed(
        "\n".join(shown + [f"[At least {count(left_out, 'more change')} not shown.]"] * bool(left_out))
    )


def _edits(before: str, after: str) -> Iterator[tuple[int, str]]:
    """Each change, with its line in `after`."""
    old, shift = split_lines(before), 0
    for change in diff(old, split_lines(after)):
        rows = []
        for sign, lines in (("-", old[change.start : change.end]), ("+", change.lines)):
            rows += [sign + line.rstrip("\r\n")[:LINE_CHARACTERS] for line in lines[:LINES_OF_A_SIDE]]
            rows += [f"{sign}[{count(len(lines) - LINES_OF_A_SIDE, 'more line')}]"] * (
                len(lines) > LINES_OF_A_SIDE
            )
        yield change.start + shift + 1, "\n".join(rows)
        shift += growth(change)
