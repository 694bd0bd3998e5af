"""Finding facts by their words: FTS5's BM25, on a bounded number of rows however common the words are."""

import heapq
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite3 import Connection

MAX_WORDS = 24
SCORED_ROWS = 1000
"""Scoring a row is the costly part, so one query scores only this many of the newest that match."""
COUNTED_ROWS = 60_000
"""BM25 also counts every row that has a word. The commonest words, which weigh least, go beyond this."""
SAMPLED_ROWS = 250

_FILLERS = (
    "a an and are as at be by can do does for from how i in is it its of on or s should that the this to "
    "was we what when where which who why with you"
)
_UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"


def indexed(text: str) -> str:
    """The words of `text`. Scripts that are written without spaces give each character and each pair."""
    spaced = re.sub(_UNSPACED, _pieces, unicodedata.normalize("NFKC", text))
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def search(database: "Connection", query: str, limit: int) -> list[int]:
    """The ids of the best facts. Only quoted words reach FTS5, so nothing in `query` is syntax."""
    words = list(dict.fromkeys(indexed(query).split()))
    fillers = _FILLERS.split()
    telling = [word for word in words if word not in fillers] or words
    counts = {term: _count(database, term) for term in (f'"{word}"' for word in telling[:MAX_WORDS])}
    scores: dict[int, float] = {}
    for expression in dict.fromkeys(_expressions({term: count for term, count in counts.items() if count})):
        for fact, score in database.execute(
            "SELECT * FROM (SELECT rowid AS id, -bm25(words, 2, 1) AS score FROM words WHERE words MATCH ?"
            " ORDER BY rowid DESC LIMIT ?) ORDER BY score DESC, id DESC LIMIT ?",
            (expression, SCORED_ROWS, limit),
        ):
            scores[fact] = max(score, scores.get(fact, 0))
    return heapq.nlargest(limit, scores, key=lambda fact: (scores[fact], fact))


def _pieces(run: re.Match[str]) -> str:
    pairs = (run[0][index : index + 2] for index in range(len(run[0]) - 1))
    return f" {' '.join([*pairs, *run[0]])} "


def _count(database: "Connection", term: str) -> float:
    """How many facts have the term: exact for a rare one, else estimated from how dense its oldest are."""
    count, reached, first, last = database.execute(
        "SELECT count(*), max(rowid), (SELECT min(id) FROM facts), (SELECT max(id) FROM facts)"
        " FROM (SELECT rowid FROM words WHERE words MATCH ? LIMIT ?)",
        (term, SAMPLED_ROWS),
    ).fetchone()
    return float(count if count < SAMPLED_ROWS else count * (last - first + 1) / (reached - first + 1))


def _expressions(counts: dict[str, float]) -> Iterator[str]:
    """Queries that between them find the best facts: those with a rare word, or with several common ones."""
    terms = _within(sorted(counts, key=counts.__getitem__), counts, COUNTED_ROWS)
    leading = _within(terms, counts, SCORED_ROWS)
    common = terms[len(leading) :]
    if leading:
        yield " OR ".join(leading)
    if common:
        yield f"({' OR '.join(leading)}) AND ({' OR '.join(common)})"
    if len(common) > 1:
        yield " AND ".join(common)


def _within(terms: Sequence[str], counts: dict[str, float], rows: int) -> Sequence[str]:
    """The first of `terms`, and as many more as fit in `rows` with it."""
    total = 0.0
    for index, term in enumerate(terms):
        total += counts[term]
        if index and total > rows:
            return terms[:index]
    return terms
