"""Finding the text that an edit quotes, and replacing just that."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from galley.errors import GalleyError
from galley.text.display import well_formed
from galley.text.indentation import correspondence, indent_of, reindenter
from galley.text.lines import BOM, ending_near, split_lines, split_once
from galley.text.nearest import explain_miss
from galley.text.quoting import carried, quoted

MAX_PLACES = 10_000
LISTED_PLACES = 10

_MAYBE_ONE_CHARACTER = re.compile("[^\x00-\x7f][^\x00-/:-?]")


class _Match(NamedTuple):
    """A place where an edit fits: its offsets in the quoted text, and the edit as adjusted for that place."""

    start: int
    end: int
    old: str
    new: str
    indents: dict[str, str]


def edited(text: str, old: str, new: str, *, everywhere: bool = False) -> str:
    """`text` with `new` for `old`, which must fit one place unless `everywhere`. No other byte changes."""
    body = text.removeprefix(BOM)
    shown, old, new = quoted(body), quoted(old).removeprefix(BOM), quoted(new)
    if text != body:
        new = new.removeprefix(BOM)
    if old == new:
        raise GalleyError("old and new are the same, line endings apart. Give the changed text as new.")
    if not old:
        if body:
            raise GalleyError("old is empty. To insert, quote a line beside the place and repeat it in new.")
        return text + new
    matches = _taken(_exact(shown, old, new), shown, everywhere)
    for strip in (str.rstrip, str.strip):
        matches = matches or _taken(_by_lines(shown, old, new, strip), shown, everywhere)
    if not matches:
        raise GalleyError(explain_miss(shown, old, new))
    if "\ufffd" in shown and well_formed(body) != body:
        _refuse_split_characters(shown, matches)
    return text[: len(text) - len(body)] + "".join(_pieces(body, shown, matches))


def _refuse_split_characters(shown: str, matches: Sequence[_Match]) -> None:
    """For a file that is not UTF-8. In Shift-JIS, GBK and Big5, the second byte of a character can look like ASCII."""
    for offset in (offset for match in matches for offset in (match.start, match.end)):
        if offset and _MAYBE_ONE_CHARACTER.match(shown, offset - 1):
            number = shown.count("\n", 0, offset) + 1
            raise GalleyError(
                f"This file is not UTF-8, and in line {number} old may begin or end inside a character. "
                "Quote more of the text around each place that you mean."
            )


def _exact(shown: str, old: str, new: str) -> Iterator[_Match]:
    indent = indent_of(old)
    is_indented_line = bool(indent and old.strip()) and "\n" not in old.rstrip("\n")
    start = shown.find(old)
    while start >= 0:
        before = shown[shown.rfind("\n", 0, start) + 1 : start] if is_indented_line else ""
        if before and not before.strip(" \t") and "\n" in new.rstrip("\n"):
            # It was quoted too shallow, so the further lines of `new` are too shallow as well.
            yield _Match(start - len(before), start + len(old), old, new, {indent: before + indent})
        else:
            yield _Match(start, start + len(old), old, new, {})
        start = shown.find(old, start + 1)


def _by_lines(shown: str, old: str, new: str, strip: Callable[[str], str]) -> Iterator[_Match]:
    """Whole lines that equal those of `old` once both are stripped."""
    while old.startswith("\n") and new.startswith("\n"):
        old, new = old[1:], new[1:]
    while old.endswith("\n\n") and new.endswith("\n\n"):
        old, new = old[:-1], new[:-1]
    if not old.strip():
        return
    lines, quote = split_lines(shown), split_once(old)
    offsets = [0, *accumulate(map(len, lines))]
    haystack, needle = ("\n" + "\n".join(map(strip, each)) + "\n" for each in (lines, quote))
    first = counted = 0
    found = haystack.find(needle)
    while found >= 0:
        first += haystack.count("\n", counted, found)
        counted, last = found, first + len(quote)
        indents = correspondence(quote, lines[first:last])
        if indents is not None:
            has_ending, wants_ending = lines[last - 1].endswith("\n"), old.endswith("\n")
            end = offsets[last] - (has_ending and not wants_ending)
            if wants_ending and not has_ending:
                yield _Match(offsets[first], end, old[:-1], new.removesuffix("\n"), indents)
            else:
                yield _Match(offsets[first], end, old, new, indents)
        found = haystack.find(needle, found + 1)


def _taken(candidates: Iterator[_Match], shown: str, everywhere: bool) -> list[_Match]:
    matches: list[_Match] = []
    for match in candidates:
        if not (everywhere and matches and match.start < matches[-1].end):
            matches.append(match)
        if len(matches) > (MAX_PLACES if everywhere else LISTED_PLACES):
            break
    if len(matches) > MAX_PLACES:
        raise GalleyError(f"old fits over {MAX_PLACES:,} places. Use a command such as sed in run_shell.")
    if len(matches) > 1 and not everywhere:
        numbers = [str(shown.count("\n", 0, match.start) + 1) for match in matches[:LISTED_PLACES]]
        count = f"over {LISTED_PLACES}" if len(matches) > LISTED_PLACES else len(matches)
        raise GalleyError(
            f"old fits {count} places, at lines {', '.join(numbers)}. "
            "Quote more of the text around the one that you mean, or set all to change every one."
        )
    return matches


def _pieces(body: str, shown: str, matches: Sequence[_Match]) -> Iterator[str]:
    locate = _locator(body, shown)
    position = 0
    for match in matches:
        (start, ending), (end, _) = locate(match.start), locate(match.end)
        yield body[position:start]
        position = end
        if body[start:end] == match.old and ending == "\n" and not match.indents:
            yield match.new
            continue
        real, old, new = split_once(body[start:end]), split_once(match.old), split_once(match.new)
        restyle = reindenter(match.indents, new, split_lines(shown))
        yield from carried([*real, ""][: len(old)], old, new, ending, restyle)
    yield body[position:]


def _locator(body: str, shown: str) -> Callable[[int], tuple[int, str]]:
    """A function from an offset in `shown` to the same place in `body`, and the line ending there."""
    if "\r" not in body:
        return lambda offset: (offset, "\n")
    lines = split_lines(body)
    real, seen = ([0, *accumulate(map(len, each))] for each in (lines, split_lines(shown)))

    def locate(offset: int) -> tuple[int, str]:
        number = bisect_right(seen, offset) - 1
        return real[number] + offset - seen[number], ending_near(lines, number)

    return locate
