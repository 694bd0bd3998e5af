"""Scoring texts by the words that they share with a task, with BM25. Pure functions."""

import math
import re
from collections.abc import Sequence

from galley.retrieval.mentions import abridged

MAX_TERMS = 32
SATURATION, LENGTH_PENALTY = 1.2, 0.5
"""BM25's k1 and b."""

# Words of any task, which say nothing about where its code is.
_COMMON = re.compile(
    r"about|add(s|ed)?|after|again|all|also|always|and|any|are|back|because|been|before|both|bug|but|can|cannot"
    r"|changes?|code|continue|could|currently|did|does|doesn|don|done|each|else|even|every|example|expected|fix"
    r"|for|from|function|gets?|gives?|got|had|has|have|here|how|instead|into|its|just|keeps?|like|makes?|may|more"
    r"|most|must|needs?|new|not|now|off|one|only|other|our|out|over|please|returns?|same|see|shall|should|since"
    r"|some|stays?|still|such|task|tests?|than|that|the|their|them|then|there|these|they|this|those|too|two|use[ds]?"
    r"|using|very|wants?|was|way|were|what|when|where|which|while|why|will|with|without|works?|would|wrong|you|your"
)


def terms_of(task: str) -> list[str]:
    """The stems of a task's telling words, in lower case: "Parsing dates fails" gives pars, date and fail."""
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]{2,30}|[A-Z]{3,30}(?![a-z])", abridged(task)))
    stems = (
        re.sub(r"(?<=\w{4})(ations?|ing|ie[sd]|e[sd]|ly|[esy])$|(?<=\w\w[^su])s$", "", word)
        for word in words
        if not _COMMON.fullmatch(word) and len(word) > 2
    )
    return [*dict.fromkeys(stems)][:MAX_TERMS]


def bm25(terms: Sequence[str], texts: Sequence[str]) -> list[float]:
    """Each text's score, as a share of the best. A term may be part of a longer word."""
    # Names repeat, and are counted once.
    counts = {text: [*map(text.lower().count, terms)] for text in {*texts}}
    rarity = [
        _rarity(len(column) - column.count(0), len(column)) for column in zip(*counts.values(), strict=True)
    ]
    average = sum(map(len, counts)) / max(1, len(counts)) or 1
    scores = {}
    for text, found in counts.items():
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * len(text) / average)
        scores[text] = sum(weight * n / (n + damping) for weight, n in zip(rarity, found, strict=True) if n)
    best = max(scores.values(), default=0) or 1
    return [scores[text] / best for text in texts]


def _rarity(matching: int, total: int) -> float:
    return math.log(1 + (total - matching + 0.5) / (matching + 0.5))
