import unittest

import prices
from receipt import total


class Vouchers(unittest.TestCase):
    def test_totals(self):
        vouchers = [None, ("percent", 10), ("cents", 50), ("cents", 500)]
        self.assertEqual([total([(33, 3)], voucher) for voucher in vouchers], [99, 90, 49, 0])

    def test_the_unsaved_names_stand(self):
        self.assertEqual((prices.after_voucher(10, None), prices.net_sum([(2, 3)])), (10, 6))
