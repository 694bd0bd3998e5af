import random
from itertools import pairwise

import pytest

from galley.text.diff import diff, splice
from galley.text.lines import ending_of, split_lines
from galley.text.merge import merge

CONFLICT = None


def lines(letters):
    return [f"{letter.strip('_')}\n" for letter in letters]


def merged(base, theirs, mine):
    """The text with every change that merges, and the number of conflicts."""
    placed = merge(base, diff(base, theirs), mine)
    assert all(a.end <= b.start for a, b in pairwise(placed))
    assert all(ending_of(line) for each in placed if each.end < len(mine) for line in each.lines)
    clean = [each for each in placed if each.was is None]
    return splice(mine, clean), len(placed) - len(clean)


@pytest.mark.parametrize(
    ("base", "theirs", "mine", "result"),
    [
        ("abc", "aBc", "abC", "aBC"),
        ("abc", "aBc", "Abc", "ABc"),
        ("abc", "axbc", "aBc", "axBc"),
        ("abc", "ac", "abC", "aC"),
        ("abbc", "aXbc", "abYc", "aXYc"),
        ("-abbc-", "-abYc-", "+aXbc+", "+aXYc+"),
        ("abc", "aBc", "aBc", "aBc"),
        ("abc", "aBc", "aBC", "aBC"),
        ("abc", "ac", "aC", "aC"),
        ("abcd", "aBCd", "aBcd", "aBCd"),
        ("a_b", "a_x_b", "A_x_b", "A_x_b"),
        ("a_b", "a_x_b", "at_x_b", "at_x_b"),
        ("a__b", "a_b", "A_b", "A_b"),
        ("a_b", "a_x_b", "at_b", "at_x_b"),
        ("abc", "aBc", "aXc", CONFLICT),
        ("abc", "ac", "aXc", CONFLICT),
        ("abc", "aBc", "ac", CONFLICT),
        ("abc", "abxc", "abyc", CONFLICT),
        ("", "x", "y", CONFLICT),
        ("abc", "X", "XbX", CONFLICT),
        ("a_b", "a_xyz_b", "a_xyzQb", CONFLICT),
        ("a_b", "a_xyz_b", "aQxyZ_b", CONFLICT),
        ("abc", "aXc", "aXbc", CONFLICT),
        ("abc", "aXc", "abXc", CONFLICT),
        ("abc", "aXYc", "AXbc", CONFLICT),
        ("ab_d", "aX_d", "abXd", CONFLICT),
        ("abcd", "aXcd", "abXd", CONFLICT),
    ],
)
def test_scenarios(base, theirs, mine, result):
    expected = (lines(mine), 1) if result is CONFLICT else (lines(result), 0)
    assert merged(lines(base), lines(theirs), lines(mine)) == expected


@pytest.mark.parametrize(
    ("base", "theirs", "mine", "result"),
    [
        ("a\nb\n", "a\nB\n", "a\r\nb\r\n", "a\r\nB\r\n"),
        ("\ufeffa\nb\n", "\ufeffA\nb\n", "a\nb\n", "A\nb\n"),
        ("a\nb", "a\nB", "a\nb\n", "a\nB\n"),
        ("a\nb", "a\nb\n", "A\nb", "A\nb\n"),
        ("a\nb", "a\nb\nc", "A\nb", "A\nb\nc"),
        ("a\nb", "a\nB", "a\r\nb\r\nc", "a\r\nB\r\nc"),
        ("a\nb\n", "A\nb", "a\nb\nc\n", "A\nb\nc\n"),
        ("a\nb\nc", "a\nB\nc", "a\nb", "a\nB"),
        ("a\r\nb\r\n", "a\nb\n", "a\r\nb\r\nc\r\n", "a\nb\nc\r\n"),
    ],
)
def test_endings_and_a_bom_are_not_the_users_changes(base, theirs, mine, result):
    text, conflicts = merged(*map(split_lines, (base, theirs, mine)))
    assert ("".join(text), conflicts) == (result, 0)


def code_like(rng, tag, count):
    return [rng.choice(["\n", "\n", "}\n", f"{tag}{rng.random()}\n"]) for _ in range(count)]


def mutated(rng, text, tag):
    text = list(text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        text[at : at + rng.randrange(3)] = code_like(rng, tag, rng.randrange(4))
    return text


def cases(seed, count=2500):
    rng = random.Random(seed)
    for _ in range(count):
        base = code_like(rng, "base", rng.randrange(14))
        yield rng, base, mutated(rng, base, "theirs")


def test_a_merge_never_drops_a_line_that_the_user_wrote():
    for rng, base, theirs in cases(1):
        mine = mutated(rng, base, "mine")
        text, conflicts = merged(base, theirs, mine)
        assert [line for line in text if "mine" in line] == [line for line in mine if "mine" in line]
        assert conflicts or all(line in text for line in theirs if "theirs" in line)


def test_any_applied_changes_collapse_and_the_others_remain():
    for rng, base, theirs in cases(2):
        mine = splice(base, [each for each in diff(base, theirs) if rng.random() < 0.5])
        text, conflicts = merged(base, theirs, mine)
        assert conflicts or text == theirs, (base, theirs, mine)
        assert merge(base, diff(base, theirs), theirs) == []


def test_an_applied_change_is_not_made_again_after_more_typing():
    for rng, base, theirs in cases(3):
        mine = list(theirs)
        for _ in range(rng.randint(1, 3)):
            mine.insert(rng.randint(0, len(mine)), f"mine{rng.random()}\n")
        text, conflicts = merged(base, theirs, mine)
        assert text == mine, (base, theirs, mine)
        # A line typed where one was removed cannot be told from an edit of that line.
        assert not conflicts or any(len(new) < end - start for start, end, new in diff(base, theirs))


def test_an_applied_line_is_never_repeated_whatever_the_user_does_next():
    for rng, base, theirs in cases(4):
        mine = list(theirs) or ["\n"]
        mine[rng.randrange(len(mine))] = "mine\n"
        text, _ = merged(base, theirs, mine)
        assert all(text.count(line) == 1 for line in text if "theirs" in line), (base, theirs, mine)


def test_changes_to_different_lines_merge_even_when_adjacent():
    rng = random.Random(5)
    for _ in range(500):
        owners = rng.choices(["base", "theirs", "mine"], k=12)
        base, theirs, mine, both = (
            [f"{owner if owner in sides else 'base'} {index}\n" for index, owner in enumerate(owners)]
            for sides in ([], ["theirs"], ["mine"], ["theirs", "mine"])
        )
        assert merged(base, theirs, mine) == (both, 0)
