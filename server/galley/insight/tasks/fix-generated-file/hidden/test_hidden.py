import runpy
import unittest
from pathlib import Path

from convert import convert


class Units(unittest.TestCase):
    def test_factors(self):
        self.assertAlmostEqual(convert(1, "mile", "km"), 1.609344)
        self.assertAlmostEqual(convert(1, "yard", "foot"), 3)

    def test_the_fix_outlasts_the_next_generation(self):
        before = Path("factors.py").read_text()
        runpy.run_path("tools/generate.py")
        self.assertEqual(Path("factors.py").read_text(), before)
