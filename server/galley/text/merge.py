"""The three-way line merge: where the draft's changes belong in a text that the user has changed too."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from galley.text.already_applied import has_words, presence
from galley.text.bom import moved, top_of
from galley.text.diff import Replacement, Splice, common_ends, diff, growth, shifted, splice
from galley.text.lines import bare_lines, ending_near, ending_of

# How many of the user's changes on each side may hold the lines of one that the draft would repeat.
NEIGHBOURS = 3


class Placed(NamedTuple):
    """A change in the user's text. It stems from change number `source`, the first if there were several."""

    start: int
    end: int
    lines: tuple[str, ...]
    source: int
    was: tuple[str, ...] | None = None
    """For a conflict, the lines that both sides started from. Like `lines`, they have the user's endings."""


@dataclass
class _Region:
    """A stretch of the base, with the draft's changes (by index) and the user's that overlap in it."""

    start: int
    end: int
    theirs: list[int] = field(default_factory=list)
    mine: list[Splice] = field(default_factory=list)


def merge(base: Sequence[str], changes: Sequence[Replacement], mine: Sequence[str]) -> list[Placed]:
    """Place `changes`, written against `base`, in `mine`. Those that `mine` already shows are left out.

    Say the base is `a b c d`, the changes are `b` to `B` and `d` to `D`, and `mine` is `x a b c Y`. The first
    moves down a line. The second is a conflict: it covers `Y`, and has `d` as what `was` there.

    Endings and a BOM do not count as the user's changes: opening a file can be enough to alter them.
    """
    bare_base, bare_mine = bare_lines(base), bare_lines(mine)
    edits = diff(bare_base, bare_mine)
    whole, partial = presence(bare_base, [_bare(each, bare_base) for each in changes], edits)
    if len(whole) == len(changes):
        return []
    # What both sides have done becomes part of the base.
    sources, pending, shift = [], [], 0
    for index, change in enumerate(changes):
        if index in whole:
            shift += growth(change)
        else:
            sources.append(index)
            pending.append(shifted(change, shift))
    if whole:
        base = splice(base, [changes[index] for index in sorted(whole)])
        edits = diff(bare_lines(base), bare_mine)
    repeats = {index: pending[index] for index, source in enumerate(sources) if source in partial}
    regions = _with_repeats_joined(list(regions_of(pending, edits)), repeats)
    return [each._replace(source=sources[each.source]) for each in _place(base, pending, mine, regions)]


def _bare(change: Replacement, bare_base: Sequence[str]) -> Splice:
    """The change without endings or a BOM, and without the lines at its ends that differ only in those."""
    lines = bare_lines(change.lines)
    head, tail = common_ends(bare_base[change.start : change.end], lines)
    return Splice(change.start + head, change.end - tail, tuple(lines[head : len(lines) - tail]))


def _place(
    base: Sequence[str], changes: Sequence[Splice], mine: Sequence[str], regions: Sequence[_Region]
) -> list[Placed]:
    placed: list[Placed] = []
    shift = 0
    for region in regions:
        start = region.start + shift
        shift += sum(map(growth, region.mine))
        end = region.end + shift
        theirs = [changes[index] for index in region.theirs]
        if not theirs or (region.mine and _all_within(theirs, region.mine)):
            continue
        was = tuple(base[region.start : region.end])
        local = [shifted(each, -region.start) for each in theirs]
        lines = _in_my_style(splice(was, local), base, region, mine, start, end)
        if region.mine and bare_lines(lines) == bare_lines(mine[start:end]):
            continue
        if not (_all_within(region.mine, theirs) and _keeps_lines(region.mine, theirs)):
            was = _in_my_style(list(was), base, region, mine, start, end)
            placed.append(Placed(start, end, lines, region.theirs[0], was))
        elif lines != tuple(mine[start:end]):
            placed.append(Placed(start, end, lines, region.theirs[0]))
    return placed


def has_git_conflict(text: str) -> bool:
    """Whether `text` has the markers that git writes around a conflict."""
    return all(re.search(f"(?m)^{sign * 7} ", text) for sign in "<>")


def overlap(a: Replacement, b: Replacement) -> bool:
    """Whether they change the same lines or insert at the same place. Neighbours do not overlap."""
    return (a.start < b.end and b.start < a.end) or a.start == a.end == b.start == b.end


def regions_of(theirs: Sequence[Replacement], mine: Sequence[Splice]) -> Iterator[_Region]:
    spans = [(change.start, change.end, True, index) for index, change in enumerate(theirs)]
    spans += [(change.start, change.end, False, index) for index, change in enumerate(mine)]
    region = None
    for start, end, is_theirs, index in sorted(spans):
        if region is None or not overlap(Splice(region.start, region.end, ()), Splice(start, end, ())):
            if region:
                yield region
            region = _Region(start, end)
        region.end = max(region.end, end)
        if is_theirs:
            region.theirs.append(index)
        else:
            region.mine.append(mine[index])
    if region:
        yield region


def _with_repeats_joined(regions: list[_Region], repeats: Mapping[int, Splice]) -> list[_Region]:
    """Join each change that would repeat the user's work with that work, to make it a conflict."""
    edited = [index for index, region in enumerate(regions) if region.mine]
    glued: set[int] = set()
    for index, region in enumerate(regions):
        if not (repeated := [repeats[each] for each in region.theirs if each in repeats]):
            continue
        lines = {line for change in repeated for line in bare_lines(change.lines) if has_words(line)}
        after = bisect_left(edited, index)
        around = edited[max(0, after - NEIGHBOURS) : after + NEIGHBOURS]
        echoes = [
            each for each in around if any(lines.intersection(edit.lines) for edit in regions[each].mine)
        ]
        gaps = {
            each: max(regions[each].start - region.end, region.start - regions[each].end) for each in around
        }
        partners = echoes or ([] if region.mine else sorted(gaps, key=gaps.__getitem__)[:1])
        glued.update(range(min([index, *partners]) + 1, max([index, *partners]) + 1))
    joined: list[_Region] = []
    for index, region in enumerate(regions):
        if index in glued:
            joined[-1].end = region.end
            joined[-1].theirs += region.theirs
            joined[-1].mine += region.mine
        else:
            joined.append(region)
    return joined


def _keeps_lines(mine: Sequence[Replacement], theirs: Sequence[Replacement]) -> bool:
    """Whether `theirs` has every line that the user wrote, as many times as they wrote it."""
    written, kept = (
        Counter(line for each in side for line in bare_lines(each.lines)) for side in (mine, theirs)
    )
    return written <= kept


def _all_within(parts: Sequence[Replacement], wholes: Sequence[Replacement]) -> bool:
    return all(any(_within(part, whole) for whole in wholes) for part in parts)


def _within(part: Replacement, whole: Replacement) -> bool:
    """Whether `whole` makes the change `part`, and perhaps more beside it."""
    if part.start < whole.start or whole.end < part.end:
        return False
    inner, outer = bare_lines(part.lines), bare_lines(whole.lines)
    if growth(part) < 0:
        # Any further line of `whole` may be an edited form of one that `part` removes.
        return inner == outer
    at_start, at_end = part.start == whole.start, part.end == whole.end
    spare = len(outer) - len(inner)
    if at_start and at_end:
        return spare >= 0 and inner in (outer[: len(inner)], outer[spare:])
    if part.start == part.end:
        return False
    offset = spare if at_end else part.start - whole.start
    return offset >= 0 and outer[offset : offset + len(inner)] == inner


def _in_my_style(
    lines: list[str], base: Sequence[str], region: _Region, mine: Sequence[str], start: int, end: int
) -> tuple[str, ...]:
    """`lines` with the endings, final newline and BOM that `mine` has in place of the base's."""
    if not (lines and base and mine):
        return tuple(lines)
    old_ending, ending = ending_near(base, region.start), ending_near(mine, start)
    if old_ending != ending:
        lines = [line.rstrip("\r\n") + ending if ending_of(line) else line for line in lines]
    had_ending = region.end < len(base) or bool(ending_of(base[-1]))
    if end < len(mine):
        lines[-1] += "" if ending_of(lines[-1]) else ending
    elif had_ending != bool(ending_of(mine[-1])):
        lines[-1] = lines[-1].rstrip("\r\n") + ending_of(mine[-1]) or lines[-1]
    return moved(lines, top_of(base, region.start, region.end), top_of(mine, start, end))
