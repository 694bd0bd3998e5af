"""A BOM stays at the start of its file, wherever hunks land and whichever of them are taken."""

import itertools
import random

import pytest

from galley.changes import File
from galley.draft.hunks import hunks_between, with_hunks
from galley.draft.rebase import Rebased, rebase

BOM = "\ufeff"


def test_the_users_file_decides_whether_there_is_a_bom():
    """An editor hides the BOM of an open file, so it comes and goes as the file is closed and opened."""
    rng, numbers = random.Random(1), itertools.count()

    def changed(lines):
        kinds = [lambda line: [line]] * 3 + [
            lambda line: [],
            lambda line: [new()],
            lambda line: [new(), line],
        ]
        return [each for line in lines[:-1] for each in rng.choice(kinds)(line)] + lines[-1:]

    def new():
        return f"{next(numbers)}\n"

    def check(file, like):
        assert BOM not in file.text[1:] and file.text.startswith(BOM) == like.text.startswith(BOM)

    for _ in range(3000):
        lines, bom = [new() for _ in range(4)], rng.choice(["", BOM])
        base, theirs = (File(bom + "".join(side)) for side in (lines, changed(lines)))
        change = Rebased(base).with_content("f", theirs, "")
        for _ in range(4):
            mine = File(rng.choice(["", BOM]) + "".join(typed := changed(lines)))
            view = rebase(change, mine)
            check(view.merged, mine)
            check(with_hunks(mine, view.offered), mine)
            rest = view.after([hunk.id for hunk in view.hunks if not hunk.conflict and rng.random() < 0.3])
            check(rest.current, mine)
            check(rest.merged, mine)
            change = rest.to_change(rest.hunks)
            check(change.base, mine)
            check(with_hunks(change.base, change.hunks), mine)
            lines = rng.choice([lines, typed])


def test_a_command_can_still_add_move_or_remove_a_bom():
    parts = ["a\n", "b\n", f"{BOM}a\n", f"{BOM}b\n"]
    texts = ["".join(each) for size in range(4) for each in itertools.product(parts, repeat=size)]
    for old, new in itertools.product(map(File, [*texts, BOM]), repeat=2):
        assert with_hunks(old, hunks_between(old, new)) == new


@pytest.mark.parametrize(
    ("base", "theirs"),
    [(f"{BOM}a = 1\nb = 2\nc = 3\n", f"{BOM}b = 2\nc = 3\n"), ("a = 1\nb = 2\nc = 3", "a = 1\nb = 2")],
    ids=["the BOM", "the final newline"],
)
def test_a_deletion_that_moves_a_mark_to_its_neighbour_is_not_taken_for_done(base, theirs):
    change = Rebased(File(base)).with_content("f", File(theirs), "")
    assert [hunk.conflict for hunk in rebase(change, File(base.replace("=", ":="))).hunks] == [True]
