"""Re-indenting an edit whose lines were quoted with other indentation than their file has."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

TAB = 4
SAMPLE_LINES = 200


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def correspondence(quote: Sequence[str], found: Sequence[str]) -> dict[str, str] | None:
    """The real indentation for each quoted one. None if the lines nest differently, and so mean another thing."""
    pairs = {(indent_of(a), indent_of(b)) for a, b in zip(quote, found, strict=True) if a.strip()}
    depths = sorted({(_columns(a), _columns(b)) for a, b in pairs})
    if all(a < c and b < d for (a, b), (c, d) in pairwise(depths)):
        return dict(sorted(pairs, key=lambda pair: (_columns(pair[0]), pair)))
    return None


def reindenter(known: dict[str, str], new: Sequence[str], file: Sequence[str]) -> Callable[[str], str]:
    """A function that indents a line of `new` as `file` would. `known` is a `correspondence`."""
    if all(quote == real for quote, real in known.items()):
        return str
    first = max(0, len(file) - SAMPLE_LINES) // 2
    sample = file[first : first + SAMPLE_LINES]
    tabs = _uses_tabs(known.values() if any(known.values()) else sample)
    depths = sorted({_columns(quote): _columns(real) for quote, real in known.items()}.items())
    if len(depths) > 1:
        scale = (depths[1][1] - depths[0][1]) / (depths[1][0] - depths[0][0])
    else:
        scale = 1 if tabs == _uses_tabs(new) else (TAB if tabs else _step(sample)) / _step(new)

    def reindent(line: str) -> str:
        if not line.strip():
            return line.lstrip(" \t")
        indent = indent_of(line)
        if indent in known:
            return known[indent] + line[len(indent) :]
        quote, real = max((pair for pair in depths if pair[0] <= _columns(indent)), default=depths[0])
        columns = max(0, real + round((_columns(indent) - quote) * scale))
        return ("\t" * (columns // TAB) + " " * (columns % TAB) if tabs else " " * columns) + line[
            len(indent) :
        ]

    return reindent


def _columns(indent: str) -> int:
    return len(indent.expandtabs(TAB))


def _uses_tabs(lines: Iterable[str]) -> bool:
    starts = Counter(line[:1] for line in lines)
    return starts["\t"] > 0 and starts["\t"] >= starts[" "]


def _step(lines: Sequence[str]) -> int:
    """The columns that one level usually takes."""
    depths = [_columns(indent_of(line)) for line in lines if line.strip()]
    steps = Counter(abs(b - a) for a, b in pairwise(depths) if abs(b - a) > 1)
    return steps.most_common(1)[0][0] if steps else TAB
