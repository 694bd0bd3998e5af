"""What `move_definition` does to Python's imports."""

import pytest

from galley.scripted.replies import call, reply

CART = '''"""The cart."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING

from .tax import rate, zone

if TYPE_CHECKING:
    from decimal import Decimal

_CENTS = 100


def total(amount: Decimal):
    os = 1
    return math.floor(amount * rate * _CENTS * os)


def show():
    return os.name, zone, total(1)
'''
SHOP = {"shop/__init__.py": "", "shop/tax.py": "rate = zone = 1\n", "shop/cart.py": CART}


async def moved(galley, files, name="total", to="shop/sums.py", path="shop/cart.py"):
    project = galley(files)
    await project.run(call("move_definition", path=path, name=name, to=to), "Done.")
    return project


async def test_imports_and_private_helpers_go_along(galley):
    project = await moved(galley, SHOP, to="shop/money/sums.py")
    assert project.drafted("shop/money/sums.py") == (
        "from __future__ import annotations\n\nimport math\nfrom typing import TYPE_CHECKING\n\n"
        "from ..tax import rate\n\nif TYPE_CHECKING:\n    from decimal import Decimal\n\n\n_CENTS = 100\n\n\n"
        "def total(amount: Decimal):\n    os = 1\n    return math.floor(amount * rate * _CENTS * os)\n"
    )
    assert project.drafted("shop/cart.py") == (
        '"""The cart."""\n\nfrom __future__ import annotations\n\nimport os\n\nfrom .tax import zone\n'
        "from .money.sums import total\n\n\ndef show():\n    return os.name, zone, total(1)\n"
    )


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("app.py", "from shop.cart import total as t  # noqa\n", "from shop.sums import total as t  # noqa\n"),
        ("app.py", "from shop.cart import show, total\r\n",
         "from shop.cart import show\r\nfrom shop.sums import total\r\n"),
        ("shop/web/a.py", "def f():\n    from ..cart import total\n", "def f():\n    from ..sums import total\n"),
        (
            "shop/a.py",
            "from .cart import (\n    os,  # why\n    total,\n    show,\n)\n",
            "from .cart import (\n    os,  # why\n    show,\n)\nfrom .sums import total\n",
        ),
        ("a.py", "from shop import cart\n\ncart.total('é', cart.total)\n",
         "from shop.sums import total\n\ntotal('é', total)\n"),
        ("a.py", "import shop.cart\n\nshop.cart.total(shop.cart.os)\n",
         "import shop.cart\nfrom shop.sums import total\n\ntotal(shop.cart.os)\n"),
        ("shop/a.py", "from . import cart\n\ntotal = cart.total\n", "from . import cart\n\ntotal = cart.total\n"),
        ("shop/a.py", "from cart import total\n", "from cart import total\n"),
    ],
)  # fmt: skip
async def test_other_files_import_from_the_new_place(galley, path, before, after):
    assert (await moved(galley, SHOP | {path: before})).drafted(path) == after


async def test_a_file_that_exists_gets_only_what_it_lacks(galley):
    files = {
        "a.py": "import os\nimport re\n\nfrom b import B\n\n\ndef f():\n    return os, re, B\n",
        "b.py": "#!/bin/python\nimport os\nfrom a import f\n\nB = f\n",
    }
    project = await moved(galley, files, "f", "b.py", "a.py")
    assert project.drafted("a.py") == ""
    assert project.drafted("b.py").startswith("#!/bin/python\nimport os\nimport re\n\nB = f\n")


@pytest.mark.parametrize("flag", ["from typing import TYPE_CHECKING", "TYPE_CHECKING = False"])
async def test_what_exists_only_for_type_checkers_is_imported_only_for_them(galley, flag):
    block = (
        "if TYPE_CHECKING:\n    from decimal import Decimal\n    from os import PathLike\n\n    Money = int\n"
    )
    function = "def total(amount: 'Money') -> 'Decimal':\n    return amount\n"
    project = await moved(galley, SHOP | {"shop/cart.py": f"{flag}\n\n{block}\n\n{function}"})
    assert project.drafted("shop/sums.py") == (
        "from typing import TYPE_CHECKING\n\nif TYPE_CHECKING:\n    from decimal import Decimal\n"
        f"    from .cart import Money\n\n\n{function}"
    )
    assert project.drafted("shop/cart.py") == f"{flag}\n\n{block}".replace(
        "    from decimal import Decimal\n", ""
    )


async def test_a_use_through_the_package_leaves_nothing_to_do(galley, server):
    files = {"shop/cart.py": "def total():\n    pass\n", "shop/__init__.py": "from .cart import total\n"}
    await moved(galley, files | {"a.py": "import shop\n\nshop.total()\n"})
    assert "not updated" not in server.results[0].text


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"shop/cart.py": "def total(): pass\n", "a.py": "import shop.cart as c\ntotal = c.total\n"}, "a.py:2: total"),
        ({"shop/cart.py": CART.replace("zone, total", "_CENTS, total")}, "import each other"),
        ({"shop/cart.py": CART.replace("total(1)", ""), "a.py": "shop.cart.total()\n"}, "a.py:1: shop.cart.total()"),
        ({"a.py": "print total\n"}, "Imports are not updated"),
    ],
)  # fmt: skip
async def test_what_is_left_to_do_keeps_the_run_from_ending(galley, server, files, told):
    project = galley(SHOP | files)
    move = call("move_definition", path="shop/cart.py", name="total", to="shop/sums.py")
    await project.run(reply(move, call("finish", report="Moved.")), "Not yet.")
    assert told in server.results[0].text


@pytest.mark.parametrize("target", ["total = 1\n", "math = 1\n", "from other import rate\n"])
async def test_a_name_that_is_taken_changes_nothing(galley, server, target):
    project = await moved(galley, SHOP | {"shop/sums.py": target})
    assert "Nothing moved" in server.results[0].text and not await project.hunks()
