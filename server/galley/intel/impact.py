"""What a change to one file touches: which definitions, and which errors are its doing. Pure functions."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from galley.intel.symbols import Symbol, Tree, module_name, symbols_in, tree_of
from galley.text.diff import diff, growth
from galley.text.lines import split_once

LineError = tuple[int, str]
"""An error's line, counted from 0, and its message."""
ErrorKey = tuple[str, str]
"""An error's identity across edits: its message, and the text of its line."""


def changed_names(path: str, before: str, after: str, limit: int) -> list[str]:
    """The names whose definitions contain a changed line. A body counts, since it decides the return type."""
    old_lines = split_once(before)
    splices = diff(old_lines, split_once(after))
    old = [(each.start, each.end) for each in splices]
    shifts = accumulate(map(growth, splices), initial=0)
    new = [
        (each.start + shift, each.start + shift + len(each.lines))
        for each, shift in zip(splices, shifts, strict=False)
    ]
    tree, module = tree_of(path, before), module_name(path)
    defined = _defined_at(tree, old)
    names = {each.name for each in (*defined, *_defined_at(tree_of(path, after), new))}
    # An import that is gone, for one, may have passed anything on to whoever uses this module.
    inside = {at for each in defined if not each.depth for at in range(each.place.line, each.last_line + 1)}
    removed = (at for start, end in old for at in range(start, end) if old_lines[at].strip())
    if not (after and (defined or any(symbols_in(tree)))) or any(at not in inside for at in removed):
        names.add(module)
    wanted = (name for name in names if name and not name.startswith("__"))
    return sorted(wanted, key=lambda name: (name != module, name))[:limit]


def error_keys(errors: Sequence[LineError], text: str) -> list[ErrorKey]:
    return _error_keys(errors, split_once(text))


def new_errors(errors: Sequence[LineError], before: str, text: str, old: Sequence[ErrorKey]) -> list[int]:
    """The indexes of those `errors` that are not among the `old` ones.

    Each old error cancels one with the same message: on a line with the same text if possible, else anywhere.
    Untouched lines go first. So if an edit copies a line that had an error, the copy is the new error.
    """
    lines = split_once(text)
    changed = {at for each in diff(lines, split_once(before)) for at in range(each.start, each.end)}
    found, unused, left = _error_keys(errors, lines), Counter(old), []
    for index in sorted(range(len(errors)), key=lambda each: errors[each][0] in changed):
        if unused[found[index]]:
            unused[found[index]] -= 1
        else:
            left.append(index)
    messages, new = Counter(message for message, _ in unused.elements()), []
    for index in left:
        message, _ = found[index]
        if messages[message]:
            messages[message] -= 1
        else:
            new.append(index)
    return new


def _defined_at(tree: Tree | None, spans: Sequence[tuple[int, int]]) -> list[Symbol]:
    """The definitions that overlap these sorted line ranges."""
    ends = [end for _, end in spans]

    def touched(first: int, last: int) -> bool:
        index = bisect_left(ends, first)
        return index < len(spans) and spans[index][0] <= last

    return [each for each in symbols_in(tree, at=touched) if touched(each.place.line, each.last_line)]


def _error_keys(errors: Sequence[LineError], lines: Sequence[str]) -> list[ErrorKey]:
    return [
        (re.sub(r"(?<=line )\d+|:\d+:\d+", "", message), "".join(lines[line : line + 1]).strip())
        for line, message in errors
    ]
