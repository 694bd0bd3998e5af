"""The draft's side of a conflict: the agent's change, with every line that the user wrote outside it kept.

A line diff joins neighbouring changes, so a conflict can span more lines than the agent changed.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rapidfuzz.distance import Indel, Postfix, Prefix

from galley.text.already_applied import COMPARED_CHARACTERS, has_words
from galley.text.diff import Splice, diff, growth, splice
from galley.text.lines import BOM, bare_lines

RESEMBLANCE = 0.5
"""From this similarity on, a line counts as an edited form of another."""
COPY = 0.8
"""From this one on, it may be the user's own copy of one of the agent's new lines."""
MAX_PAIRS = 10_000
"""Lines are compared pair by pair. In a larger conflict only equal lines and equal counts are matched."""
_FIRST_WORD = re.compile(r"\s*[\w.$]+")


def draft_side(was: Sequence[str], theirs: Sequence[str], mine: Sequence[str]) -> list[str]:
    """`mine`, with the change from `was` to `theirs` in place of the user's version of just those lines.

    Say `a b` became `a B` in the draft, and the user made it `note a2 b2`. Then `b2` is their version of `b`, and
    the result is `note a2 B`. A line that cannot be traced to one of the agent's is kept.
    """
    old, own = bare_lines(was), bare_lines(mine)
    changes = diff(old, bare_lines(theirs))
    changed = {line for each in changes for line in range(each.start, each.end)}
    origins = dict(_origins(old, own, changed))
    if len(changed) * len(own) <= MAX_PAIRS:
        free = [line for line in range(len(own)) if line not in origins or origins[line] in changed]
        origins |= {line: origin for origin in changed for line in _pieces(old[origin], own, free)}
    replaced: set[int] = set()
    inserted: dict[int, list[str]] = {}
    shift = 0
    for change in changes:
        lines = theirs[change.start + shift :][: len(change.lines)]
        shift += growth(change)
        versions = [line for line, origin in origins.items() if change.start <= origin < change.end]
        copies = _copies(change, own, [line for line in range(len(own)) if line not in origins])
        below = (line for line, origin in origins.items() if origin >= change.end)
        inserted.setdefault(min(versions or copies or below, default=len(own)), []).extend(lines)
        replaced.update(copies, range(min(versions), max(versions) + 1) if versions else ())
    result = [
        line
        for at, kept in enumerate([*mine, ""])
        for line in (*inserted.get(at, ()), kept * (at not in replaced))
    ]
    # Each line is spliced in by itself, so that only the last can lack an ending.
    result = splice((), (Splice(0, 0, (line.removeprefix(BOM),)) for line in result if line))
    if result and any(line.startswith(BOM) for line in (*mine[:1], *theirs[:1])):
        result[0] = BOM + result[0]
    return result


def _origins(old: Sequence[str], own: Sequence[str], changed: set[int]) -> Iterator[tuple[int, int]]:
    """Each of the user's lines that stems from an old one, with that one. The agent has `changed` some of those."""
    position = shift = 0
    for edit in [*diff(old, own), Splice(len(old), len(old), ())]:
        yield from ((line + shift, line) for line in range(position, edit.start))
        olds = range(edit.start, edit.end)
        owns = range(edit.start + shift, edit.start + shift + len(edit.lines))
        position, shift = edit.end, shift + growth(edit)
        scores = {}
        if len(olds) * len(owns) <= MAX_PAIRS:
            scores = {
                (a, b): score
                for a in owns
                for b in olds
                if (score := _kinship(own[a], old[b])) >= RESEMBLANCE
            }
        # A line that is most like one that the agent left alone is never the agent's to replace.
        likest = dict(sorted(scores, key=scores.__getitem__))
        safe = {a for a, b in likest.items() if b not in changed}
        pairs = _best_pairs(
            owns, olds, {(a, b): s for (a, b), s in scores.items() if a not in safe or b not in changed}
        )
        if len(owns) <= len(olds) and not pairs and changed.issuperset(olds):
            yield from ((line, olds[0]) for line in owns)
            continue
        yield from pairs
        bounds = [(owns.start - 1, olds.start - 1), *pairs, (owns.stop, olds.stop)]
        for (a, b), (next_a, next_b) in pairwise(bounds):
            between = [line for line in range(a + 1, next_a) if line not in safe]
            if len(between) == next_b - b - 1:
                yield from zip(between, range(b + 1, next_b), strict=True)


def _best_pairs(owns: range, olds: range, scores: dict[tuple[int, int], float]) -> list[tuple[int, int]]:
    """The pairs, in order on both sides, whose scores add up to the most."""
    row: list[tuple[float, list[tuple[int, int]]]] = [(0, [])] * (len(olds) + 1)
    for a in owns if scores else ():
        above, row = row, row[:1]
        for index, b in enumerate(olds):
            total, pairs = above[index]
            paired = [(total + scores[a, b], [*pairs, (a, b)])] if (a, b) in scores else []
            row.append(max(row[-1], above[index + 1], *paired))
    return row[-1][1]


def _pieces(whole: str, own: Sequence[str], free: list[int]) -> list[int]:
    """Those of the user's `free` lines into which they, or a formatter, have wrapped the line `whole`."""
    found = {at: piece for at in free if (piece := own[at].strip().removesuffix(",")) and piece in whole}
    return list(found) if 2 * sum(map(len, found.values())) > len(whole.strip()) else []


def _copies(change: Splice, own: Sequence[str], fresh: list[int]) -> list[int]:
    """Those of the user's `fresh` lines that repeat the change's, if the first and most others do so closely.

    One shared line can be chance. And lines that only look alike are usual, as in a list of imports or of tests.
    """
    new = set(change.lines)
    near = new if len(new) * len(fresh) <= MAX_PAIRS else ()
    found = [at for at in fresh if own[at] in new or any(_likeness(own[at], line) >= COPY for line in near)]
    close = [
        own[at] in new or any(_repeats(own[at], line) for line in near) for at in found if has_words(own[at])
    ]
    fewer = min(sum(has_words(own[at]) for at in fresh), sum(map(has_words, change.lines)))
    return found if 2 * sum(close) > fewer and close[0] else []


def _repeats(line: str, new: str) -> bool:
    """Whether `line` is `new` but for its spaces and punctuation, or is not typed to its end yet."""
    return _likeness(line, new) >= COPY and (
        re.findall(r"\w+", line) == re.findall(r"\w+", new) or new.strip().startswith(line.strip())
    )


def _kinship(line: str, old: str) -> float:
    """How likely `line` is an edited form of `old`. An edit tends to keep a line's two ends, and its first word.

    So `return round(total * (1 + tax), 2)` stems from `return sum(prices)`, though they share few characters.
    """
    likeness, a, b = _likeness(line, old), line.strip(), old.strip()
    ends = min(1, (Prefix.similarity(a, b) + Postfix.similarity(a, b)) / max(1, len(b)))
    first, old_first = (_FIRST_WORD.match(each) for each in (line, old))
    same_start = bool(first and old_first and first[0] == old_first[0])
    return max(likeness, (likeness + ends) / 2) + same_start * RESEMBLANCE / 2


def _likeness(a: str, b: str) -> float:
    return Indel.normalized_similarity(a.strip()[:COMPARED_CHARACTERS], b.strip()[:COMPARED_CHARACTERS])
