"""Comments such as "rest unchanged", which a model writes in place of code that it meant to keep."""

import re
from collections.abc import Iterable

from galley.text.diff import diff
from galley.text.lines import split_lines

LONGEST = 160

_COMMENT = r"\s*(#|//|/\*|\{/\*|<!--|--|;|%|\(\*|\"\"\"|[\[(<]?(\.\.\.|…)|pass\s+#)"
_THING = r"(code|file|content|implementation|function|method|class|import|line|logic|test|body|module)(e?s)?"
_ELISION = (
    r"\b(rest|remainder|remaining|everything else|other|others|existing)\b.{0,60}"
    r"\b(unchanged|the same|omitted|as before|as is|untouched)\W*$"
    rf"|^\W*(the )?(rest|remainder) of (the |your )?(\w+ )?{_THING}( goes| continues)?( here)?\W*$"
    rf"|^\W*(keep |your )?(the )?(existing|previous|original|remaining|unchanged) {_THING}( goes| remains)?( here)?\W*$"
    rf"|(\.\.\.|…)\W*(the )?(rest|remaining|existing|previous|original|other|unchanged|same)\b"
    rf"|\b(rest of|existing|remaining|other)\b.{{0,30}}\b{_THING}\W*(\.\.\.|…)"
    rf"|^\W*({_THING} )?(remains? |stays? )?"
    r"(unchanged|(the )?same as (before|above)|no changes?)( here| below| above)?\W*$"
    r"|\b(omitted|truncated|elided) for brevity"
)


def placeholder(before: str, after: str) -> str | None:
    """A new comment in `after` that stands for lines of `before` which are gone; None if there is none."""
    old = split_lines(before)
    splices = diff(old, split_lines(after))
    suspects = [[line for line in each.lines if _is_elision(line) and line not in old] for each in splices]
    if not any(suspects):
        return None
    losses = [_code_lines(old[each.start : each.end]) - _code_lines(each.lines) for each in splices]
    for lines, loss in zip(suspects, losses, strict=True):
        if lines and (loss > 0 or sum(losses) > 0):
            return lines[0].strip()
    return None


def _is_elision(line: str) -> bool:
    return len(line) <= LONGEST and bool(re.match(_COMMENT, line) and re.search(_ELISION, line.strip(), re.I))


def _code_lines(lines: Iterable[str]) -> int:
    return sum(bool(line.strip()) and not re.match(_COMMENT, line) for line in lines)
