import unittest

from grades import grade


class Grades(unittest.TestCase):
    def test_best(self):
        self.assertEqual(grade(90), "A")

    def test_failing(self):
        self.assertEqual(grade(49.4), "F")

    def test_just_passing(self):
        self.assertEqual(grade(52), "C")

    def test_rounding(self):
        self.assertEqual(grade(69.6), "B")
