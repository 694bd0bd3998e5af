import unittest
from pathlib import Path

import bank
from bank.errors import Refused


class Withdraw(unittest.TestCase):
    def test_all_of_it(self):
        account = {"balance": 50, "history": [50]}
        bank.withdraw(account, 50)
        self.assertEqual(account, {"balance": 0, "history": [50, -50]})

    def test_refusals(self):
        for cents, frozen, code in ((51, False, "B5"), (-5, False, "B1"), (5, True, "B3")):
            account = {"balance": 50, "history": [], "frozen": frozen}
            with self.assertRaises(Refused) as caught:
                bank.withdraw(account, cents)
            self.assertEqual((caught.exception.code, account["balance"], account["history"]), (code, 50, []))

    def test_the_rules(self):
        self.assertIn("withdraw", bank.__all__)
        self.assertIn("withdraw", Path("CHANGES.md").read_text().partition("## 1.0")[0].lower())
