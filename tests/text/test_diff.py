import random
from itertools import pairwise

import pytest

from galley.text import alignment
from galley.text.diff import Splice, diff, splice
from galley.text.unified import unified


def random_lines(rng, kinds, most):
    return [f"{rng.randrange(kinds)}\n" for _ in range(rng.randrange(most))]


@pytest.mark.parametrize("limits", [None, (20, 3)], ids=["exact", "as for long texts"])
def test_diff_then_splice_is_the_identity(monkeypatch, limits):
    if limits:
        monkeypatch.setattr(alignment, "EXACT_PAIRS", limits[0])
        monkeypatch.setattr(alignment, "BAND", limits[1])
    rng = random.Random(1)
    for _ in range(2000):
        kinds = rng.choice([2, 3, 10, 50])
        old = random_lines(rng, kinds, 30)
        new = random_lines(rng, kinds, 30) if rng.random() < 0.5 else list(old)
        for _ in range(rng.randrange(4)):
            at = rng.randint(0, len(new))
            new[at : at + rng.randrange(3)] = random_lines(rng, kinds, 3)
        splices = diff(old, new)
        assert splice(old, splices) == new
        assert all(a.end < b.start for a, b in pairwise(splices))
        assert all(old[start:end] != list(lines) for start, end, lines in splices)


def test_a_replacement_among_repeated_lines_is_one_splice():
    assert diff(list("a-bb-c"), list("A-Zb-C")) == [(0, 1, ("A",)), (2, 3, ("Z",)), (5, 6, ("C",))]


@pytest.mark.parametrize("kinds", [50_000, 7])
@pytest.mark.parametrize("every", [5000, 10])
def test_long_texts_get_small_hunks(kinds, every):
    old = [f"{index % kinds}\n" for index in range(50_000)]
    new = [f"new {index}\n" if index % every == 3 else line for index, line in enumerate(old)]
    splices = diff(old, new)
    assert splice(old, splices) == new
    assert sum(len(each.lines) for each in splices) <= 1.01 * 50_000 / every


def test_a_moved_block_leaves_the_rest_of_a_long_text_alone():
    old = [f"{index}\n" for index in range(50_000)]
    new = old[3000:] + old[:3000]
    assert diff(old, new) == [(0, 3000, ()), (50_000, 50_000, tuple(old[:3000]))]


def test_a_line_that_is_no_longer_last_gets_its_neighbours_ending():
    assert splice(["a\r\n", "b"], [Splice(2, 2, ("c",))]) == ["a\r\n", "b\r\n", "c"]


def test_unified_marks_a_missing_final_newline():
    assert unified(["a\n", "b"], [Splice(1, 2, ("c\n",))]) == (
        "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+c\n"
    )
