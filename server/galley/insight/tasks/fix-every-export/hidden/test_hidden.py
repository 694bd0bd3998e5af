import csv
import io
import unittest

from shop.customers import export_customers
from shop.ledger import for_accountant
from shop.orders import download, order_label

AWKWARD = ["Smith, Jo", '"Big" Al', "two\nlines", "a;b"]


def parsed(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


class Exports(unittest.TestCase):
    def test_awkward_values(self):
        for value in AWKWARD:
            self.assertEqual(parsed(export_customers([{"name": value, "city": "Ely"}]))[1:], [[value, "Ely"]])
            self.assertEqual(parsed(download([{"id": 1, "item": value, "price": 2}])), [["1", value, "2.00"]])
            self.assertEqual(parsed(for_accountant([("70", value)]), ";"), [["70", value]])

    def test_plain_rows_are_as_before(self):
        self.assertEqual(export_customers([{"name": "Jo", "city": "Ely"}]), "name,city\nJo,Ely\n")
        self.assertEqual(download([{"id": 1, "item": "Tea", "price": 2.5}]), "1,Tea,2.50\n")
        self.assertEqual(for_accountant([("70", "1,5 kg")]), "70;1,5 kg\r\n")

    def test_a_label_is_no_csv(self):
        self.assertEqual(order_label({"id": 1, "item": "Tea, green"}), "1,Tea, green")
