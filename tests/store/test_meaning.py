"""Downloads the embedding model: `pytest -m opt_in tests/store/test_meaning.py -s`."""

from pathlib import Path

import pytest

from galley.store.memory import Memory

pytestmark = pytest.mark.opt_in


def scores(memory, queries):
    """How often the right fact is first, and how often among the first five."""
    results = [(key, [fact.key for fact in memory.recall(query, 5)]) for query, key in queries.items()]
    return sum(found[:1] == [key] for key, found in results), sum(key in found for key, found in results)


def test_meaning_beats_keywords_on_paraphrases_and_keeps_exact_matches():
    lines = Path(__file__).with_name("paraphrases.tsv").read_text("utf-8").splitlines()[1:]
    rows = [line.split("\t") for line in lines]
    paraphrases = {query: key for key, _, query in rows}
    exact = {
        "5433": "db port",
        "archived_at": "soft delete",
        "imgproxy": "images",
        "Unleash": "feature flags",
    }
    memory = Memory("/workspace")
    memory.remember((key, value) for key, value, _ in rows)
    by_keywords = scores(memory, paraphrases)
    memory.index_by_meaning(lambda _: None)
    by_meaning = scores(memory, paraphrases)
    print(f"Of {len(rows)}, first and in the top five: keywords {by_keywords}, meaning {by_meaning}")
    assert by_meaning[0] >= 2 * by_keywords[0]
    assert by_meaning[1] >= 0.8 * len(rows)
    assert scores(memory, exact)[0] == len(exact)

    memory.remember([("note", "The office dog is called Biscuit.")])
    assert memory.recall("puppy name", 1)[0].key == "note"
    memory.remember([("note", "Invoices are due monthly.")])
    assert "note" not in [fact.key for fact in memory.recall("puppy", 5)]
