"""Why a quote fits nowhere: the text that comes nearest, and what differs."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz, process
from rapidfuzz.distance import Prefix

from galley.text.diff import diff
from galley.text.lines import split_lines, split_once
from galley.text.quoting import numbered

ANCHORS = 4
SLACK = 2
END_BONUS = 10
COMPARED_CHARACTERS = 1500
SHOWN_LINES = 12
SHOWN_COLUMNS = 120


def explain_miss(shown: str, old: str, new: str) -> str:
    """The error for an `old` that is not in the file. The file and the edit are both as the model sees them."""
    lines, quote = split_lines(shown), split_once(old.strip("\n") or old)
    parts = ["old fits nowhere."]
    if all(re.match(r"\s*\d+\|", line) for line in quote):
        parts.append("Leave out the line numbers that read_file puts before each line.")
    if len(new.strip()) > 10 and new not in old and (done := shown.find(new)) >= 0:
        number = shown.count("\n", 0, done) + 1
        parts.append(f"new is already at line {number}, so this edit may have been made.")
    span = _nearest(lines, quote)
    if span is None:
        return " ".join([*parts, "Nothing in the file is like it. Read the file again."])
    first, window = span[0], lines[span[0] : span[1]]
    index, difference = _first_difference(window, quote, first)
    top = max(0, min(index - SHOWN_LINES // 2, len(window) - SHOWN_LINES))
    excerpt = numbered(window[top : top + SHOWN_LINES], first + top + 1)
    return f"{' '.join(parts)} The nearest text is:\n{excerpt}\n{difference}"


def _nearest(lines: Sequence[str], quote: Sequence[str]) -> tuple[int, int] | None:
    bare, wanted = ([line.strip()[:COMPARED_CHARACTERS] for line in each] for each in (lines, quote))
    anchors = sorted(range(len(wanted)), key=lambda index: -len(wanted[index]))[:ANCHORS]
    starts = {
        max(0, index - anchor)
        for anchor in anchors
        for _, _, index in process.extract(wanted[anchor], bare, scorer=fuzz.ratio, limit=5, score_cutoff=40)
    }

    # The quote may have lines too many or too few, on either side of an anchor.
    slack = range(-SLACK, SLACK + 1)
    spans = {(max(0, start + a), start + len(wanted) + b) for start in starts for a in slack for b in slack}
    text = "\n".join(wanted)[:COMPARED_CHARACTERS]

    def likeness(span: tuple[int, int]) -> float:
        window = bare[span[0] : span[1]]
        ends = (window[0] == wanted[0]) + (window[-1] == wanted[-1])
        return fuzz.ratio(text, "\n".join(window)[:COMPARED_CHARACTERS]) + END_BONUS * ends

    return max(
        sorted(span for span in spans if span[0] < min(span[1], len(bare))), key=likeness, default=None
    )


def _first_difference(window: Sequence[str], quote: Sequence[str], first: int) -> tuple[int, str]:
    """The index in `window` of the first difference, and a sentence on it. Words count before spacing."""
    for strip in (str.strip, str.rstrip):
        for start, end, lines in diff([*map(strip, window)], [*map(strip, quote)]):
            number = first + start + 1
            if start == end:
                return (
                    start,
                    f"Before line {number}, old has {lines[0][:SHOWN_COLUMNS]!r}, and the file does not.",
                )
            real = strip(window[start])
            if not lines:
                return start, f"old leaves out line {number}, {real[:SHOWN_COLUMNS]!r}."
            left = max(0, Prefix.similarity(real, lines[0]) - SHOWN_COLUMNS // 2)
            has, wanted = (line[left : left + SHOWN_COLUMNS] for line in (real, lines[0]))
            return start, f"Line {number} has {has!r} where old has {wanted!r}."
    return 0, "The blank lines around it differ."
