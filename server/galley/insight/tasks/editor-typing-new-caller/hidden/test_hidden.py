import unittest

import labels
from menu import menu


class Rename(unittest.TestCase):
    def test_the_old_callers(self):
        self.assertFalse(hasattr(labels, "fmt"))
        self.assertEqual(labels.format_price(5), "0.05 EUR")
        self.assertEqual((labels.shelf_label("Tea", 250), menu([("Pie", 400)])), ("Tea: 2.50 EUR", ["Pie ... 4.00 EUR"]))

    def test_the_caller_that_was_typed_meanwhile(self):
        self.assertEqual(labels.sale_label(300, 200), "was 3.00 EUR, now 2.00 EUR")
