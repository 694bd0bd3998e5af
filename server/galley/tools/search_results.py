"""Formatting the results of `search` compactly, one page at a time."""

from collections.abc import Iterator
from itertools import islice

from galley.errors import GalleyError
from galley.text.display import well_formed
from galley.text.lines import BOM, uniform
from galley.tools.context import Context
from galley.workspace.search import MAX_COLUMNS, Found, matches

MAX_RESULTS = 200
PLENTY = 100
"""Past this many matches, it matters more which files have them, so each file shows only its first."""
FEWEST_OF_A_FILE = 3


def page(context: Context, found: Found, first: int, around: int) -> str:
    """The results from number `first` on, with `around` lines on each side of a match."""
    counts = [block.count(b"\n") + 1 for _, block in found.files]
    share = _share(counts)
    total = sum(min(count, share) for count in counts)
    if first > total:
        raise GalleyError(f"There are only {total:,} results. Use a smaller offset.")
    shown: list[str] = []
    room = context.output_limit
    for result in islice(_results(context, found, first - 1, share, around), MAX_RESULTS // (1 + around)):
        room -= len(result) + 1
        if room < 0 and shown:
            break
        shown.append(result)
    last = first + len(shown) - 1
    if share < max(counts):
        shown.append(f"[Each file shows its first {share} matches. Give one file as path to see all.]")
    if last < total or not found.complete:
        extent = f"{'' if found.complete else 'over '}{total:,}"
        extent += f" in {len(counts):,} file{'s' * (len(counts) > 1)}" if found.files[0][1] else ""
        onward = f", or go on with offset={last + 1}" if last < total else ""
        shown.append(f"[Results {first}-{last} of {extent}. Narrow the search{onward}.]")
    return well_formed("\n".join(filter(None, shown)))


def _share(counts: list[int]) -> int:
    """How many matches one file may show."""
    if len(counts) == 1 or sum(counts) <= PLENTY:
        return max(counts)
    share = FEWEST_OF_A_FILE
    while sum(min(count, share + 1) for count in counts) <= PLENTY:
        share += 1
    return share


def _results(context: Context, found: Found, skip: int, share: int, around: int) -> Iterator[str]:
    """One text for each match or listed file. A file is named once, on its first match."""
    for path, block in found.files:
        count = block.count(b"\n") + 1
        if skip < min(count, share):
            name = context.policy.display(path)
            if block:
                wanted = dict(islice(matches(block), skip, min(share, skip + MAX_RESULTS + 1)))
                texts = list(_matches(name, wanted, _lines(context, found, path) if around else [], around))
                yield from texts[:-1]
                yield from (text + f"\n [{count - share:,} more]" * (count > share) for text in texts[-1:])
            else:
                yield name
        skip = max(0, skip - min(count, share))


def _matches(name: str, wanted: dict[int, str], lines: list[str], around: int) -> Iterator[str]:
    """As grep marks them: `NUMBER:` is a match, and `NUMBER-` a line near one. No line comes twice."""
    numbers, done = list(wanted), 0
    for number, following in zip(numbers, [*numbers[1:], len(lines) + 1], strict=False):
        end = min(number + around + 1, following, len(lines) + 1)
        rows = [
            *_near(lines, max(done + 1, number - around), number),
            f"{number}:{wanted[number]}",
            *_near(lines, number + 1, end),
        ]
        yield ("" if number != numbers[0] else f"{name}\n" if around else f"{name}:") + "\n".join(rows)
        done = max(number, end - 1)


def _near(lines: list[str], first: int, end: int) -> list[str]:
    return [
        f"{number}-{line[:MAX_COLUMNS]}{'…' * (len(line) > MAX_COLUMNS)}"
        for number, line in enumerate(lines[first - 1 : end - 1], first)
    ]


def _lines(context: Context, found: Found, path: str) -> list[str]:
    """Split as ripgrep numbers them. A file that cannot be read whole shows its matches alone."""
    try:
        file = context.files.view.read(path)
    except GalleyError:
        return []
    if not (file and file.is_text):
        return []
    text = uniform(file.text) if path in found.laid_over else file.text.removeprefix(BOM)
    return [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")]
