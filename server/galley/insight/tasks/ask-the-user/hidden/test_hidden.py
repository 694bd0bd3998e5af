import unittest

from fees import late_fee


class Fee(unittest.TestCase):
    def test_the_agreed_rate(self):
        self.assertEqual(late_fee(10_000, 2), 350)
