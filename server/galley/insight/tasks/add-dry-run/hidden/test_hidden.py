import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


def tidy(*arguments):
    return subprocess.run([sys.executable, "-m", "tidy", *arguments], capture_output=True, text=True).stdout


class DryRun(unittest.TestCase):
    def test_it_foretells_the_real_run(self):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "txt").mkdir()
            for each in ("txt/a_b.txt", "a b.txt", "a_b.txt", "c.png"):
                (folder / each).touch()
            before = sorted(folder.rglob("*"))
            foretold = tidy(name, "--dry-run")
            self.assertEqual(sorted(folder.rglob("*")), before)
            self.assertEqual(foretold, "a b.txt -> txt/a_b-2.txt\na_b.txt -> txt/a_b-3.txt\nc.png -> png/c.png\n")
            self.assertEqual(tidy(name), foretold)
            self.assertTrue((folder / "png/c.png").exists() and (folder / ".tidy.log").exists())

    def test_it_is_documented(self):
        self.assertIn("--dry-run", Path("README.md").read_text())
