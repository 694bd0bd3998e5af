import unittest

from lookup import by_code, by_owner, by_street

ROWS = [
    {"code": "aB1", "street": "Hauptstraße", "owner": "Kim"},
    {"code": "Ab1", "street": "HAUPTSTRASSE", "owner": "kim"},
]


class Lookup(unittest.TestCase):
    def test_the_selected_function(self):
        self.assertEqual(by_street(ROWS, "hauptstraße"), ROWS)

    def test_the_others_are_as_they_were(self):
        self.assertEqual((by_code(ROWS, "aB1"), by_owner(ROWS, "Kim")), (ROWS[:1], ROWS[:1]))
