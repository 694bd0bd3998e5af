"""Taking the draft's side of a conflict replaces only the lines that the agent changed."""

import random

import pytest

from galley.changes import File
from galley.draft.rebase import Rebased, rebase


def resolved(base, theirs, mine):
    """The text after taking the draft's side of every conflict, one by one, and how many there were."""
    mine = File(mine)
    view, taken = rebase(Rebased(File(base)).with_content("f", File(theirs), ""), mine), 0
    while conflict := next((hunk for hunk in view.hunks if hunk.conflict), None):
        view, taken = rebase(view.take_draft_side(conflict.id), mine), taken + 1
    return view.merged.text, taken


CASES = {
    "a comment is finished above": (
        "# Totals for the shdef total(prices):\n    return sum(prices)\n",
        "# Totals for the shdef total(prices):\n    return round(sum(prices), 2)\n",
        "# Totals for the shopping cart\ndef total(prices):\n    return sum(prices) + 0\n",
        "# Totals for the shopping cart\ndef total(prices):\n    return round(sum(prices), 2)\n",
    ),
    "and the line is written anew": (
        "# Totals for the shdef total(prices):\n    return sum(prices)\n",
        "# Totals for the shdef total(prices):\n    return round(sum(prices), 2)\n",
        "# Totals for the shopping cart\ndef total(prices):\n    yield 0\n",
        "# Totals for the shopping cart\ndef total(prices):\n    return round(sum(prices), 2)\n",
    ),
    "a line is added beside the edited one": (
        "rate = 1\n", "rate = 2\n", "# Per day.\nrate = 10\nprint(x)\n", "# Per day.\nrate = 2\nprint(x)\n",
    ),
    "only its first word is left": (
        "return sum(prices)\n", "return sum(prices) or 0\n", "tax = 0.2\nreturn round(total * (1 + tax), 2)\n",
        "tax = 0.2\nreturn sum(prices) or 0\n",
    ),
    "much is typed at its end": (
        "- Milk\n", "- Oat milk\n", "- Milk, two litres of it\n- Bread\n", "- Oat milk\n- Bread\n",
    ),
    "a new line is more like it than its longer form": (
        "after=after,\n", "after=new,\n", "before=after,\nafter=with_umask(after) if is_new else after,\n",
        "before=after,\nafter=new,\n",
    ),
    "just that line is rewritten": ("a\nb\nc\n", "a\nB\nc\n", "a\nmine\nc\n", "a\nB\nc\n"),
    "either line may be new": ("a\nb\nc\n", "a\nB\nc\n", "a\nmine\nmore\nc\n", "a\nmine\nmore\nB\nc\n"),
    "the line is wrapped": (
        "send(first, second)\n", "post(first, second)\n", "# Why.\nsend(\n    first,\n    second,\n)\n",
        "# Why.\npost(first, second)\n",
    ),
    "as many lines are rewritten": ("a\nb\nc\n", "a\nB\nc\n", "x\ny\nz\n", "x\nB\nz\n"),
    "nothing can be traced": ("a\nb\nc\n", "a\nB\nc\n", "x\ny\n", "x\ny\nB\n"),
    "the lines around it are removed": ("a\nb\nc\nd\n", "a\nB\nc\nd\n", "d\n", "B\nd\n"),
    "a line is added inside what goes": ("a\nb\nc\nd\n", "a\nd\n", "a\nb\nmine\nc\nd\n", "a\nd\n"),
    "both add a function": (
        "a\n", "a\nf() {\n  one\n  return x\n}\n", "a\nother(1, 2) {\n  two\n  return x\n}\n",
        "a\nother(1, 2) {\n  two\n  return x\n}\nf() {\n  one\n  return x\n}\n",
    ),
    "the line is duplicated and altered": (
        'assert total([1, 2]) == 3\n', 'assert total([1, 2]) == 3.0\n',
        'assert total([1, 2]) == 3  # ok\nassert total([4, 2]) == 6\n',
        'assert total([1, 2]) == 3.0\nassert total([4, 2]) == 6\n',
    ),
    "both add a similar line": (
        "a\n", "a\nfrom shop.models import Cart\n", "a\nfrom shop.models import Card\n",
        "a\nfrom shop.models import Card\nfrom shop.models import Cart\n",
    ),
    "both add a similar test": (
        "a\n", "a\ndef test_sum():\n  c = cart()\n  c.add(1)\n", "a\ndef test_sub():\n  c = cart()\n  c.add(1)\n",
        "a\ndef test_sub():\n  c = cart()\n  c.add(1)\ndef test_sum():\n  c = cart()\n  c.add(1)\n",
    ),
    "it is typed with other spaces": ("a\n", "a\ntotal = f(1, 2)\n", "a\ntotal=f(1,2)\n", "a\ntotal = f(1, 2)\n"),
    "the new line is half typed": ("a\n", "a\ntotal = f(1, 2)\n", "a\ntotal = f(1,\n", "a\ntotal = f(1, 2)\n"),
    "the new line is typed above the old": ("a\nb\nc\n", "a\nnew\nc\n", "a\nnew\nb\nc\n", "a\nnew\nc\n"),
    "the new lines are begun below it": ("a\nb\nc\n", "a\none\ntwo\nc\n", "a\nb\none\nc\n", "a\none\ntwo\nc\n"),
    "a BOM, CRLF and no final newline": (
        "\ufeffrate = 1", "\ufeffrate = 2", "\ufeff# Note\r\nrate = 10", "\ufeff# Note\r\nrate = 2",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("base", "theirs", "mine", "result"), CASES.values(), ids=CASES)
def test_scenarios(base, theirs, mine, result):
    assert resolved(base, theirs, mine) == (result, 1)


STORED_AGAIN = {
    "one hunk": ("a\nb\n", "a\nB\n", "x\nb\n", "x\nB\n"),
    "other endings": ("\ufeffa\r\nb\r\nc", "\ufeffa\r\nB\r\nc", "x\r\nb\r\nz", "x\r\nB\r\nz"),
    "two hunks": ("a\nb\nc\n", "A\nb\nC\n", "a\nmine\nc\n", "A\nmine\nC\n"),
}


@pytest.mark.parametrize(("base", "theirs", "later", "result"), STORED_AGAIN.values(), ids=STORED_AGAIN)
def test_a_conflict_that_was_stored_again_ends_once_the_agents_own_lines_are_back(
    base, theirs, later, result
):
    view = rebase(Rebased(File(base)).with_content("f", File(theirs), ""), File("x\ny\n"))
    again = view.to_change(view.hunks)
    assert rebase(again, File("x\ny\n")).offered == view.offered
    assert rebase(again, File(later)).merged == File(result)


def test_every_line_that_the_user_wrote_outside_the_agents_change_stays():
    """The user adds lines, removes lines and types on lines. The agent replaces or inserts a stretch."""
    rng, conflicts = random.Random(1), 0

    def line():
        return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=16))

    for _ in range(1500):
        base = [line() for _ in range(8)]
        start = rng.randrange(8)
        end, new = min(8, start + rng.randrange(3)), [line() for _ in range(rng.randint(1, 2))]
        acts = rng.choices(["keeps", "types", "adds", "removes"], [3, 4, 2, 1], k=8)
        # A line that is added right where one of the agent's was removed is that line, written anew.
        reach = "removes" in acts[start:end]
        mine, outside = [], []
        for index, (old, act) in enumerate(zip(base, acts, strict=True)):
            added, own = (
                [line()] * (act == "adds"),
                {"types": [old + " typed"], "removes": []}.get(act, [old]),
            )
            mine += [*added, *own]
            outside += [] if start - reach < index < end + reach else added
            outside += [] if start <= index < end else own
        text, taken = resolved(
            *(
                "".join(f"{each}\n" for each in side)
                for side in (base, [*base[:start], *new, *base[end:]], mine)
            )
        )
        result, conflicts = text.split("\n")[:-1], conflicts + taken
        assert [each for each in result if each in outside] == outside, (base, start, end, mine, result)
        assert [each for each in result if each not in mine] == new, (base, start, end, mine, result)
        assert not [each for each in result if each[:16] in base[start:end]]
    assert conflicts > 500
