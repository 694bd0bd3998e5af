import unittest

import users
from greetings import greeting
from teams import chain_of_command, known


class Raising(unittest.TestCase):
    def test_it_raises(self):
        self.assertTrue(issubclass(users.UnknownUser, LookupError))
        self.assertRaises(users.UnknownUser, users.find_user, "x")

    def test_the_callers(self):
        self.assertEqual((users.exists("ada"), users.exists("x")), (True, False))
        self.assertEqual((greeting("ada"), greeting("x")), ("Hello, Ada", "Hello, stranger"))
        self.assertEqual(chain_of_command("ada"), ["ada", "lin"])
        self.assertEqual(known(["x", "lin"]), ["lin"])

    def test_other_errors_are_not_swallowed(self):
        self.assertRaises(KeyError, greeting, "tmp")
