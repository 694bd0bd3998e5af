"""Ranking files and functions by the words that they share with a task, with BM25. Pure functions."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from galley.retrieval.mentions import abridged

MAX_TERMS = 24
SATURATION, LENGTH_PENALTY = 1.2, 0.5
"""BM25's k1 and b."""
TITLE_WEIGHT = 2.5
"""What a term in a function's or a file's name adds, where any number in the text adds at most 2.2."""

# Words of any task, which say nothing about where its code is.
_COMMON = re.compile(
    r"about|add(s|ed)?|after|again|all|also|always|and|any|are|back|because|been|before|both|bug|but|can|cannot"
    r"|changes?|code|continue|could|currently|did|does|doesn|don|done|each|else|even|every|example|expected|fix"
    r"|for|from|function|gets?|gives?|got|had|has|have|here|how|instead|into|its|just|keeps?|like|makes?|may|more"
    r"|most|must|needs?|new|not|now|off|one|only|other|our|out|over|please|returns?|same|see|shall|should|since"
    r"|some|stays?|still|such|task|tests?|than|that|the|their|them|then|there|these|they|this|those|too|two|use[ds]?"
    r"|using|very|wants?|was|way|were|what|when|where|which|while|why|will|with|without|works?|would|wrong|you|your"
)

_Key = TypeVar("_Key")


class Document(NamedTuple):
    title: str
    text: str


def terms_of(task: str) -> list[str]:
    """The stems of a task's telling words, in lower case: "Parsing dates fails" gives pars, date and fail."""
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]{2,30}|[A-Z]{3,30}", abridged(task)))
    stems = (
        re.sub(r"(?<=\w{4})(ations?|ing|ie[sd]|e[sd]|ly|[esy])$", "", word)
        for word in words
        if len(word) > 2 and not _COMMON.fullmatch(word)
    )
    return [*dict.fromkeys(stems)][:MAX_TERMS]


def ranked(terms: Sequence[str], documents: Mapping[_Key, Document]) -> dict[_Key, float]:
    """The score of each document that has a term, best first. A term may be part of a longer word."""
    counts = {key: _counts(terms, each.text) for key, each in documents.items()}
    in_title = {key: _counts(terms, each.title) for key, each in documents.items()}
    rarity = [
        _rarity(sum(bool(counts[key][index] or in_title[key][index]) for key in documents), len(documents))
        for index in range(len(terms))
    ]
    average = sum(len(each.text) for each in documents.values()) / max(1, len(documents)) or 1
    scores = {}
    for key, document in documents.items():
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * len(document.text) / average)
        scores[key] = sum(
            weight * (count * (SATURATION + 1) / (count + damping) + TITLE_WEIGHT * bool(titled))
            for weight, count, titled in zip(rarity, counts[key], in_title[key], strict=True)
        )
    return {key: scores[key] for key in sorted(scores, key=lambda key: -scores[key]) if scores[key]}


def _counts(terms: Iterable[str], text: str) -> list[int]:
    return list(map(text.lower().count, terms))


def _rarity(matching: int, total: int) -> float:
    return math.log(1 + (total - matching + 0.5) / (matching + 0.5))
