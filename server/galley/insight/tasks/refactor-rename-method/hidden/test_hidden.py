import unittest

from sales.documents import Basket, CreditNote, Invoice
from sales.report import check_out, largest, row


class Rename(unittest.TestCase):
    def test_the_names(self):
        self.assertEqual((Invoice(100).gross(), CreditNote(100).gross(), Basket([1, 2]).total()), (120, -120, 3))
        self.assertFalse(hasattr(CreditNote, "total") or hasattr(Basket, "gross"))

    def test_the_callers(self):
        self.assertEqual(row(Invoice(100)), {"net": 100, "total": 120})
        self.assertEqual(check_out(Basket([40, 60])), "total 120")
        self.assertEqual(largest([Invoice(1), Invoice(50)]).net, 50)
