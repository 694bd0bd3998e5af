import itertools
import unittest

from slots import free_slots


class FreeSlots(unittest.TestCase):
    def test_every_pair_of_meetings(self):
        spans = list(itertools.combinations([5, 7, 8, 10, 11, 17, 18, 19, 21], 2))
        for meetings in itertools.product(spans, repeat=2):
            free = [hour for hour in range(8, 18) if not any(a <= hour < b for a, b in meetings)]
            starts = [hour for hour in free if hour - 1 not in free]
            ends = [hour + 1 for hour in free if hour + 1 not in free]
            self.assertEqual(free_slots(list(meetings)), list(zip(starts, ends)), meetings)

    def test_the_list_is_left_alone(self):
        meetings = [(14, 15), (9, 10)]
        free_slots(meetings)
        self.assertEqual(meetings, [(14, 15), (9, 10)])
