import unittest
from datetime import date

from billing import billing_dates, next_billing_date


class Billing(unittest.TestCase):
    def test_monthly(self):
        self.assertEqual([day.day for day in billing_dates(date(2023, 1, 31), "monthly", 5)], [31, 28, 31, 30, 31])

    def test_into_and_out_of_a_leap_year(self):
        self.assertEqual(billing_dates(date(2023, 11, 30), "quarterly", 2)[1], date(2024, 2, 29))
        self.assertEqual([day.day for day in billing_dates(date(2024, 2, 29), "yearly", 5)], [29, 28, 28, 28, 29])

    def test_the_next_date(self):
        self.assertEqual(next_billing_date(date(2023, 1, 31), "monthly", date(2023, 3, 29)), date(2023, 3, 31))
        self.assertEqual(next_billing_date(date(2023, 1, 31), "monthly", date(2023, 3, 31)), date(2023, 4, 30))
