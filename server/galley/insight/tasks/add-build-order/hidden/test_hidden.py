import unittest

from build import CycleError, build_order


class BuildOrder(unittest.TestCase):
    def test_the_first_that_is_ready_comes_next(self):
        needs = {"app": ["b", "y", "y"], "b": ["z"], "c": ["a"], "unused": ["unused"]}
        self.assertEqual(build_order(needs, ["c", "app", "c"]), ["a", "c", "y", "z", "b", "app"])

    def test_a_long_chain(self):
        needs = {f"n{number}": [f"n{number + 1}"] for number in range(5000)}
        self.assertEqual(build_order(needs, ["n0"]), [f"n{number}" for number in range(5000, -1, -1)])

    def test_only_the_cycle_is_named(self):
        with self.assertRaises(CycleError) as caught:
            build_order({"a": ["b"], "b": ["c", "e"], "c": ["d"], "d": ["b"]}, ["a"])
        self.assertEqual(caught.exception.names, ["b", "c", "d"])
