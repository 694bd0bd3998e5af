import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SLIPS = [
    ("<= 0", "< 0"),
    ("<= 0", "<= 1"),
    ("> 30_000", ">= 30_000"),
    ("30_000", "30_001"),
    ("<= 2000", "< 2000"),
    ("2000", "2001"),
    ("790", "780"),
    (">= 5000", "> 5000"),
    ("5000", "4999"),
    (" and not express", ""),
    ("* 2", "+ 390"),
]


def passes_on(source):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "shipping.py").write_text(source)
        Path(folder, "test_shipping.py").write_bytes(Path("test_shipping.py").read_bytes())
        return not subprocess.run([sys.executable, "-m", "unittest"], cwd=folder, capture_output=True).returncode


class TheTests(unittest.TestCase):
    def test_they_pass_and_catch_every_slip(self):
        source = Path("shipping.py").read_text()
        self.assertTrue(passes_on(source))
        self.assertEqual([slip for slip in SLIPS if passes_on(source.replace(*slip))], [])
