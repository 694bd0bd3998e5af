"""One existing test near the task's code. It shows the model where to add its own, and in what style."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from galley.intel.grammars import language_of
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import module_name
from galley.retrieval.excerpts import Excerpts
from galley.retrieval.ranking import bm25
from galley.retrieval.uses import Hits
from galley.workspace.listing import list_files

MAX_CHARACTERS = 1500
FILE_CHARACTERS = 2500
MAX_LINES = 10_000

_TEST_FILE = re.compile(r"(^|[/_.])(tests?|specs?)([/_.]|$)|Tests?\.")
_TEST_START = re.compile(r"\s*((async )?def test|(it|test)\(|func Test|#\[test\]|@Test)")
_GROUP_START = re.compile(r"class |describe\(")


async def add_example_test(
    snapshot: Snapshot, excerpts: Excerpts, source: str, hits: Hits, terms: list[str]
) -> None:
    """From the test file that is named after `source`, or else has the most `hits`: the test that fits best."""
    module = module_name(source).strip("_")
    name = f"*{module}*" if re.fullmatch(r"[\w-]+", module) else "test*"
    only = [f"--type-add=named:{name}", "--type=named"]
    namesakes = (await list_files(snapshot.view.workspace.policy.roots, options=only)).paths
    counts = Counter(path for path, _ in hits)
    scores = {
        path: min(counts[path], 5) + 3 * (f"_{module}_" in re.sub(r"\W|^", "_", os.path.basename(path)))
        for path in sorted({*namesakes, *counts})
        if language_of(path) and _TEST_FILE.search(excerpts.display(path))
    }
    if not scores:
        return
    path = max(scores, key=scores.__getitem__)
    lines = excerpts.lines_of(path)
    if excerpts.add(path, range(len(lines)), FILE_CHARACTERS):
        return
    starts = [
        _paragraph_start(lines, at) for at, line in enumerate(lines[:MAX_LINES]) if _TEST_START.match(line)
    ]
    spans = [range(first, end) for first, end in pairwise([*starts, len(lines)])]
    texts = {span: "".join(lines[span.start : span.stop]) for span in spans}
    short = {span: text for span, text in texts.items() if len(text) <= MAX_CHARACTERS}
    used = {at for each, at in hits if each == path}
    if short := {span: short[span] for span in short if not used.isdisjoint(span)} or short:
        _, span = max(zip(bm25(terms, [*short.values()]), short, strict=True), key=lambda pair: pair[0])
        groups = [at for at in range(span.start) if _GROUP_START.match(lines[at])]
        excerpts.add(path, [*span, *(groups[-1:] if lines[span.start][0].isspace() else [])])
        excerpts.add_imports(path)


def _paragraph_start(lines: Sequence[str], at: int) -> int:
    """That is where a test's decorators and comments begin."""
    while at and lines[at - 1].strip() and not _TEST_START.match(lines[at - 1]):
        at -= 1
    return at
