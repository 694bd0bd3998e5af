import unittest

from versions import matches

CASES = {
    "==1.2": (["1.2.0", "1.2"], ["1.2.1"]),
    " >= 1.9 , <2 ": (["1.10", "1.9.0"], ["2.0.0", "1.8.99"]),
    "^1.2.3": (["1.2.3", "1.99"], ["1.2.2", "2"]),
    "^0.2.3": (["0.2.9"], ["0.3"]),
    "^0.0.3": (["0.0.3"], ["0.0.4"]),
    "^0.0.0": (["0"], ["0.0.1"]),
    "~1.2.3": (["1.2.9"], ["1.3", "1.2.2"]),
    "~1": (["1.9"], ["2"]),
    "~1.0": (["1.0.9"], ["1.1"]),
    "<=1 || >2, !=3": (["1", "2.0.1", "3.1"], ["1.0.1", "2", "3"]),
    "*": (["0"], []),
}


class Ranges(unittest.TestCase):
    def test_matching(self):
        for wanted, (inside, outside) in CASES.items():
            self.assertEqual([each for each in inside + outside if matches(each, wanted)], inside, wanted)

    def test_mistakes(self):
        for wanted in ("", "1.2", "=1", ">=1,", "* || >x", "<0, ^", "==1.2.3.4", ">=-1", ">1_0"):
            self.assertRaises(ValueError, matches, "1", wanted)
        self.assertRaises(ValueError, matches, "1.x", "*")
