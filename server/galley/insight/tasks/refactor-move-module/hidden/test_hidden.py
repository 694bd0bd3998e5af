import unittest
from pathlib import Path


class Move(unittest.TestCase):
    def test_the_places(self):
        from site_tools.text.slugs import slug

        self.assertEqual(slug("The Life of a Bee"), "life-bee")
        self.assertFalse(Path("site_tools/slugs.py").exists())

    def test_its_users(self):
        from site_tools.pages import address, apply_filter

        self.assertEqual(address("A Tale"), "/tale/")
        self.assertEqual(apply_filter("anchor", "The End"), "end")
