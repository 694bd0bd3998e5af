"""From a name, a file and perhaps a line to the one place that a language server is asked about. Pure."""

import re
from typing import NamedTuple

from galley.errors import GalleyError
from galley.intel.grammars import language_of
from galley.intel.symbols import Place, has_parser, named, uses, word_regex
from galley.text.lines import split_once


class Target(NamedTuple):
    path: str
    place: Place
    name: str


def target_in(path: str, shown: str, text: str, parts: list[str], line: int) -> Target:
    """The name's definition in this file, or else its first use. `line` counts from 1, and 0 means any."""
    name, defined = parts[-1], named(path, text, parts)
    if not line and len({each.parents for each in defined}) > 1:
        choices = ", ".join(
            f"{'.'.join([*each.parents, name])} (line {each.place.line + 1})" for each in defined[:20]
        )
        raise GalleyError(f"{shown} defines {name} more than once: {choices}. Give the line.")
    places = [each.place for each in defined]
    if line or not places:
        places += _uses(path, text, parts)
    if not places:
        raise GalleyError(
            f"The code of {shown} has no {'.'.join(parts)}. Name a file that defines or uses it."
        )
    if line and not any(each.line == line - 1 for each in places):
        lines = sorted({each.line + 1 for each in places}, key=lambda each: abs(each - line))[:5]
        raise GalleyError(f"Line {line} of {shown} has no {name}. The nearest: {', '.join(map(str, lines))}.")
    return Target(path, next(each for each in places if not line or each.line == line - 1), name)


def _uses(path: str, text: str, parts: list[str]) -> list[Place]:
    lines, name = split_once(text), parts[-1]
    if (language := language_of(path)) and has_parser():
        places = uses(text, language, name)
    else:
        matches = (
            (at, each) for at, line in enumerate(lines) for each in re.finditer(word_regex(name), line)
        )
        places = [Place(at, each.start()) for at, each in matches]
    if len(parts) == 1:
        return places
    # `a.run` is not `b.run`. But `Class.method` is mostly used through a variable, so those come after.
    return sorted(
        places, key=lambda each: not lines[each.line][: each.column].rstrip(".:").endswith(parts[-2])
    )
