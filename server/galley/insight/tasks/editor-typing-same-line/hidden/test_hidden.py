import unittest

from backoff import delay


class Delay(unittest.TestCase):
    def test_both_changes_are_there(self):
        self.assertEqual([delay(attempt) for attempt in range(7)], [0.5, 1.5, 4.5, 13.5, 40.5, 60, 60])
