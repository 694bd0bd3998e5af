import unittest

from split import split


class Split(unittest.TestCase):
    def test_who_gets_the_cents(self):
        self.assertEqual(split(100, [1, 1, 1]), [34, 33, 33])
        self.assertEqual(split(10, [3, 0, 2, 2]), [4, 0, 3, 3])
        self.assertEqual(split(2, [1, 1, 1]), [1, 1, 0])

    def test_refunds(self):
        self.assertEqual(split(-100, [1, 1, 1]), [-34, -33, -33])

    def test_amounts_too_large_for_a_float(self):
        self.assertEqual(split(10**18 + 1, [1, 1]), [5 * 10**17 + 1, 5 * 10**17])
