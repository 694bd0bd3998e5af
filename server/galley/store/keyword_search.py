"""Finding facts by their words, ranked by FTS5's BM25."""

import re
import unicodedata
from sqlite3 import Connection

MAX_WORDS = 24

_FILLERS = (
    "a an and are as at be by can do does for from how i in is it its of on or s should that the this to "
    "was we what when where which who why with you"
)
_UNSPACED = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"


def indexed(text: str) -> str:
    """The words of `text`. Scripts that are written without spaces give each character and each pair."""
    spaced = re.sub(_UNSPACED, _pieces, unicodedata.normalize("NFKC", text))
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def search(database: Connection, query: str, limit: int) -> list[int]:
    """The ids of the best facts. Only quoted words reach FTS5, so nothing in `query` is syntax."""
    words = list(dict.fromkeys(indexed(query).split()))
    fillers = _FILLERS.split()
    telling = [word for word in words if word not in fillers] or words
    expression = " OR ".join(f'"{word}"' for word in telling[:MAX_WORDS]) or '""'
    rows = database.execute(
        "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words, 2, 1), rowid DESC LIMIT ?",
        (expression, limit),
    )
    return [fact for (fact,) in rows]


def _pieces(run: re.Match[str]) -> str:
    pairs = (run[0][index : index + 2] for index in range(len(run[0]) - 1))
    return f" {' '.join([*pairs, *run[0]])} "
