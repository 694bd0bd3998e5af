"""The project that `galley demo` works on, and the replies that stand in for a model there."""

from galley.scripted.replies import Reply, call, reply

TASK = "A test fails: splitting a bill loses money. Fix it, and show each share on the receipt."

FILES = {
    "bill.py": '''\
"""Splitting a restaurant bill. Amounts are in cents."""


def split(total, people):
    """What each person pays."""
    if people < 1:
        raise ValueError("Somebody has to pay.")
    return [total // people] * people


def euros(cents):
    return f"{cents // 100}.{cents % 100:02} EUR"
''',
    "receipt.py": '''\
"""The text that goes to the table."""

from bill import euros, split


def receipt(total, people):
    lines = [f"Total: {euros(total)}"]
    lines.append(f"Each: {euros(split(total, people)[0])}")
    return "\\n".join(lines)
''',
    "test_bill.py": """\
import unittest

from bill import split
from receipt import receipt


class BillTest(unittest.TestCase):
    def test_even_split(self):
        self.assertEqual(split(9000, 3), [3000, 3000, 3000])

    def test_no_cent_is_lost(self):
        self.assertEqual(sum(split(10000, 3)), 10000)

    def test_receipt_starts_with_the_total(self):
        self.assertTrue(receipt(10000, 3).startswith("Total: 100.00 EUR"))
""",
    ".gitignore": "__pycache__/\n",
}


def script(test_command: str, tokens_a_second: float | None) -> list[Reply]:
    fix = {
        "old": "    return [total // people] * people\n",
        "new": "    share, left_over = divmod(total, people)\n"
        "    return [share + 1] * left_over + [share] * (people - left_over)\n",
    }
    shares = {
        "old": '    lines.append(f"Each: {euros(split(total, people)[0])}")\n',
        "new": "    for number, share in enumerate(split(total, people), 1):\n"
        '        lines.append(f"Guest {number}: {euros(share)}")\n',
    }
    turns = [
        ("I'll run the tests first, to see the failure.", call("run_shell", command=test_command)),
        (
            "One cent goes missing when 100 euros are split three ways.",
            call("read_file", path="bill.py"),
            call("read_file", path="receipt.py"),
        ),
        (
            "`split` rounds every share down and drops the remainder. I'll hand the spare cents to the first "
            "guests, and list each share, since they can now differ.",
            call("edit_file", path="bill.py", edits=[fix]),
            call("edit_file", path="receipt.py", edits=[shares]),
        ),
        ("The shares now add up to the total, and the receipt has a line for each guest.",),
    ]
    return [reply(*parts, rate=tokens_a_second) for parts in turns]
