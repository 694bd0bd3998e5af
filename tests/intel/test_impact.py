"""The names by which the files that depend on a change are found."""

import pytest

from galley.intel.impact import changed_names

MODULE = """\
import os


class Cart:
    def total(self):
        return 1

    def __len__(self):
        return 0

    def tax(self):
        return 2


LIMIT = 3
"""


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("return 2", "return 4", ["Cart", "tax"]),
        ("def tax", "def duty", ["Cart", "duty", "tax"]),
        ("LIMIT = 3", "MOST = 3", ["LIMIT", "MOST"]),
        ("import os\n", "import os\nimport re\n", []),
        ("import os\n", "", ["shop"]),
        (MODULE, "", ["shop", "Cart", "LIMIT", "tax", "total"]),
    ],
)
def test_what_a_change_touches(old, new, names):
    assert changed_names("/shop/__init__.py", MODULE, MODULE.replace(old, new), 10) == names


def test_a_file_without_definitions_is_known_by_its_module():
    assert changed_names("/shop.py", "import a\n", "import a\nimport b\n", 10) == ["shop"]
