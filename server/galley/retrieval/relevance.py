"""How likely each passage is to be one that a task needs. Pure functions.

A passage's signals are weighted and summed, and a softmax turns the sums into shares. A second round adds what
the first says of related passages, since the code to change is often called by the code that fits the task's
words, or stands beside it. The weights are rounded from a fit that docs/performance.md describes.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from galley.retrieval.passages import Passage
from galley.retrieval.ranking import bm25, terms_of

CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct", "new")

_WORD = re.compile(r"[\w$]+")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_BRANCH = re.compile(r"\b(if|for|try|while)\b")


def relevance(task: str, names: Collection[str], found: Sequence[Passage]) -> list[float]:
    """Shares that add up to 1. `names` are the identifiers that the task spells like code."""
    words = [set(_WORD.findall(each.code)) for each in found]
    own = _weighted(_own_signals(task, names, found, words))
    return _softmax(_weighted([(1, own), *_related_signals(found, words, _softmax(own))]))


def _own_signals(
    task: str, names: Collection[str], found: Sequence[Passage], words: Sequence[set[str]]
) -> list[tuple[float, Iterable[float]]]:
    terms, said = terms_of(task), set(_WORD.findall(task))
    namesakes = Counter(name for name, _, _ in {(each.name, each.path, each.symbol) for each in found})
    users = {name: sum(name in each for each in words) for name in names}

    def share_of_name(name: str) -> float:
        return min(1, sum(map(name.lower().__contains__, terms)) / max(1, len(_NAME_PART.findall(name))))

    return [
        (1.8, bm25(terms, [each.text for each in found])),
        (2.5, bm25(terms, [each.code for each in found])),
        (1.1, bm25(terms, [" ".join(each.parents) for each in found])),
        (0.3, bm25(terms, [os.path.basename(each.path) for each in found])),
        (0.6, (share_of_name(each.name) for each in found)),
        (1.4, ((each.name in names) / math.sqrt(namesakes[each.name]) for each in found)),
        (1.3, (not said.isdisjoint(each.parents or [each.name]) for each in found)),
        (1.2, (min(1, sum(users[name] ** -0.5 for name in names if name in each)) for each in words)),
        (0.7, (bool(_BRANCH.search(each.code)) for each in found)),
    ]


def _related_signals(
    found: Sequence[Passage], words: Sequence[set[str]], shares: Sequence[float]
) -> list[tuple[float, Iterable[float]]]:
    of_name: dict[str, float] = defaultdict(float)
    of_callers: dict[str, float] = defaultdict(float)
    of_class: dict[tuple[str, tuple[str, ...]], float] = defaultdict(float)
    of_file: dict[str, float] = defaultdict(float)
    parts = Counter(each.name for each in found)
    calls = [(own & parts.keys()) - {each.name} for each, own in zip(found, words, strict=True)]
    for each, share, called in zip(found, shares, calls, strict=True):
        of_name[each.name] += share
        of_class[each.path, each.parents] += share
        of_file[each.path] += share
        for name in called:
            of_callers[name] += share
    # A name with many callers or many definitions says little about any one of them.
    strength = {name: (callers * parts[name]) ** -0.5 for name, callers in Counter(chain(*calls)).items()}
    callee = (strength.get(each.name, 0) * of_callers[each.name] for each in found)
    caller = (sum(strength[name] * of_name[name] for name in called) for called in calls)
    signals: list[tuple[float, Iterable[float]]] = [
        (1.6, callee),
        (0.8, caller),
        (2.2, map(sum, zip([0, *shares[:-1]], [*shares[1:], 0], strict=True))),
        (0.7, (of_file[each.path] for each in found)),
        (1.0, (of_class[each.path, each.parents] * (each.name in CONSTRUCTORS) for each in found)),
    ]
    return [(weight, map(math.sqrt, values)) for weight, values in signals]


def _weighted(signals: Iterable[tuple[float, Iterable[float]]]) -> list[float]:
    columns = [[weight * each for each in values] for weight, values in signals]
    return [sum(row) for row in zip(*columns, strict=True)]


def _softmax(scores: Sequence[float]) -> list[float]:
    odds = [math.exp(each) for each in scores]
    total = sum(odds)
    return [each / total for each in odds]
