import unittest

from names import initials


class Initials(unittest.TestCase):
    def test_names(self):
        self.assertEqual([initials(name) for name in ("ada  king-noel", " Bo ", "")], ["AKN", "B", ""])
