import unittest
from pathlib import Path

import flags
from prices import banner, price
from till import cash_due


class Removal(unittest.TestCase):
    def test_what_is_gone(self):
        self.assertEqual(flags.ON, {"new_prices_banner": False})
        sources = [path.read_text() for path in Path().glob("*.py") if not path.name.startswith("test")]
        self.assertFalse(any("old_price" in source for source in sources))

    def test_what_stays(self):
        self.assertEqual([price(100, False), price(100, True), price(0, False)], [130, 120, 0])
        self.assertEqual(cash_due(103, False), 135)
        self.assertEqual(banner(), "")
