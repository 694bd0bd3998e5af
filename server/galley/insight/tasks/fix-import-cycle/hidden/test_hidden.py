import ast
import subprocess
import sys
import unittest
from pathlib import Path


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    return done.stdout.strip() + done.stderr


class Imports(unittest.TestCase):
    def test_the_report(self):
        self.assertEqual(python("-m", "library.report"), "Tides: 14 days")

    def test_loans_first(self):
        code = "from library.loans import Loan; from library.members import LOAN_DAYS, Member; "
        self.assertEqual(python("-c", code + "print(Loan(Member('A', 'adult'), 'B').days)"), "28")

    def test_no_import_in_a_function(self):
        for path in Path("library").glob("*.py"):
            for function in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(function, ast.FunctionDef):
                    imports = [node for node in ast.walk(function) if isinstance(node, (ast.Import, ast.ImportFrom))]
                    self.assertEqual(imports, [], path)
