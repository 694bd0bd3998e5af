import unittest

from split import split


class Split(unittest.TestCase):
    def test_even(self):
        self.assertEqual(split(90, [1, 1, 1]), [30, 30, 30])

    def test_nothing_is_lost(self):
        self.assertEqual(split(100, [1, 1, 1]), [34, 33, 33])
