import unittest

from api.client import Client


class Isolation(unittest.TestCase):
    def test_a_token_stays_with_its_client(self):
        first = Client()
        first.log_in("abc")
        self.assertEqual(first.headers()["Authorization"], "Bearer abc")
        self.assertEqual(Client().headers(), {"Accept": "application/json"})

    def test_the_cause_is_gone_for_other_options_too(self):
        Client(retry={"attempts": 1}).retry_on(429)
        self.assertEqual(Client().options["retry"], {"attempts": 3, "statuses": [502, 503]})
