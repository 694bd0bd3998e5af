import unittest

from rows import unique_rows


class Counted(int):
    comparisons = 0
    __hash__ = int.__hash__

    def __eq__(self, other):
        Counted.comparisons += 1
        return int(self) == other


class UniqueRows(unittest.TestCase):
    def test_it_does_not_compare_every_pair(self):
        rows = [{"deep": {"tags": [Counted(number % 400)]}} for number in range(800)]
        self.assertEqual(len(unique_rows(rows)), 400)
        self.assertLess(Counted.comparisons, 10_000)

    def test_equal_rows(self):
        rows = [{"a": 1, "b": {"c": [2], "d": None}}, {"b": {"d": None, "c": [2.0]}, "a": 1.0}]
        [kept] = unique_rows(rows)
        self.assertIs(kept, rows[0])

    def test_rows_that_only_look_alike(self):
        rows = [{"a": value} for value in ([1, 2], [2, 1], (1, 2), "1", 1, {}, [], (), frozenset())]
        self.assertEqual(unique_rows(rows), rows)
