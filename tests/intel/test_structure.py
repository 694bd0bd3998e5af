"""Outlines and definitions, with no language server."""

import json

import pytest

from galley.draft.draft import Draft
from galley.draft.view import View
from galley.intel.lookup import definitions
from galley.intel.parsing import Parser
from galley.intel.snapshot import Snapshot
from galley.intel.symbols import symbols
from galley.scripted.replies import call, reply
from galley.tools.code_info import code_info
from galley.tools.rename_symbol import rename_symbol
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.intel.samples import SAMPLES
from tests.intel.steps import answer, edit, info, play, refusal
from tests.support.files import write_tree


@pytest.mark.parametrize("name", SAMPLES)
async def test_every_definition_is_outlined_and_found_by_name(tmp_path, name):
    text, names, _ = SAMPLES[name]
    found = symbols(name, text)
    assert [".".join([*each.parents, each.name]) for each in found] == names.split()
    assert all(text.split("\n")[each.place.line][each.place.column :].startswith(each.name) for each in found)
    write_tree(tmp_path, {name: "\ufeff" + text.replace("\n", "\r\n")})
    snapshot = Snapshot.of(View(Workspace(PathPolicy([tmp_path])), Draft()), Parser())
    for symbol in found:
        assert symbol in [each.symbol for each in (await definitions(snapshot, [symbol.name])).found]


SHOP = {
    "shop/cart.py": SAMPLES["a.py"].text,
    "shop/deep/order.py": "def total():\n    pass\n",
    "shop/keys.py": "def total(): 'hunter2'\n",
    "notes.md": "The total.\n",
    "data.bin": b"\0total",
}


@pytest.fixture
def shop(galley):
    return galley(SHOP, secret_paths=["keys.py"])


async def test_outlines(shop):
    assert (await answer(shop, info("outline", path="shop/cart.py"))).splitlines() == [
        "1 LIMIT: int = 3",
        "4-10 class Cart(Base)",
        "  5 tax = 1",
        "  7-10 async def total(self, net)",
        "12 def é()",
    ]
    assert await answer(shop, info("outline")) == "shop/cart.py: Cart, é, LIMIT\nshop/deep/order.py: total"


async def test_definitions_by_name(shop):
    body = "\n".join(f"{at}|{line}" for at, line in enumerate(SHOP["shop/cart.py"].split("\n")[6:10], 7))
    method, function = (
        "shop/cart.py:7-10: async def total(self, net) (in Cart)",
        "shop/deep/order.py:1-2: def total()",
    )
    for arguments, expected in [
        ({"name": "total"}, f"{method}\n{function}"),
        ({"name": "Cart::total"}, f"{method}\n{body}"),
        ({"name": "shop.deep.order.total"}, f"{function}\n1|def total():\n2|    pass"),
        ({"name": "total", "path": "shop/deep"}, f"{function}\n1|def total():\n2|    pass"),
    ]:
        assert await answer(shop, info("definition", **arguments)) == expected
    assert "No definition" in await answer(shop, info("definition", name="local"))


async def test_everything_sees_the_draft_and_the_buffers(shop):
    shop.type("shop/cart.py", "\ndef total(typed): ...\n")
    *_, found, outlined = await play(
        shop,
        reply(
            call("delete_file", path="shop/deep/order.py"),
            call("write_file", path="new/a.go", content="package a\nfunc total() {}\n"),
            info("definition", name="total"),
            info("outline", path="new"),
        ),
    )
    assert found.output == "new/a.go:2: func total()\nshop/cart.py:2: def total(typed)"
    assert outlined.output == "new/a.go: total"


async def test_without_a_server_references_are_labelled_and_a_rename_is_refused(shop):
    heading, *lines = (await answer(shop, info("references", name="total"))).splitlines()
    assert heading.startswith("[Textual")
    assert [line.partition(":")[0] for line in lines] == ["notes.md", "shop/cart.py", "shop/deep/order.py"]
    text = await refusal(shop, call("rename_symbol", path="shop/cart.py", name="total", to="sum"))
    assert "No language server is installed for .py files" in text
    assert "edit_file" in text
    await play(shop, edit("shop/cart.py", "tax = 1", "tax = = 1"))
    assert "shop/cart.py:5: " in await answer(shop, info("diagnostics", path="shop/cart.py"))
    assert "No language server has checked" in await refusal(shop, info("diagnostics"))


async def test_bad_arguments_name_their_cause(shop):
    for turn, cause in [
        (info("outline", path="notes.md"), "cannot outline"),
        (info("outline", path="data.bin"), "binary"),
        (info("outline", path="shop/keys.py"), "secret"),
        (info("outline", path="../other.py"), "outside"),
        (info("outline", path="shop/carts.py"), "Did you mean shop/cart.py"),
        (info("definition"), "one identifier"),
        (info("references", name="a|b.*"), "one identifier"),
        (call("rename_symbol", path="shop/cart.py", name="total", to="a b"), "one identifier"),
        (call("rename_symbol", path="shop/cart.py", name="comment", to="b"), "has no comment"),
    ]:
        assert cause in await refusal(shop, turn)


async def test_long_answers_are_cut_with_a_way_on(galley):
    project = galley(
        {f"m{number:03}.py": f"class C{number}:\n    def run(self): ...\n" for number in range(150)}
    )
    assert "130 more files may define it" in await answer(project, info("definition", name="run"))
    assert (await answer(project, info("definition", name="C149.run"))).startswith("m149.py:2: ")
    assert "[50 more. Use search" in await answer(project, info("references", name="run"))


@pytest.mark.parametrize("padding", [0, 60], ids=["short lines", "parsed in another process"])
async def test_a_cut_read_comes_with_the_outline_of_the_rest(galley, padding):
    body = f"    pass{' ' * padding}\n" * 99
    project = galley({"a.py": "".join(f"def f{number}():\n{body}" for number in range(30))})
    cut, again, part = await play(
        project,
        call("read_file", path="a.py"),
        call("read_file", path="a.py", limit=5),
        call("read_file", path="a.py", offset=9, limit=5),
    )
    shown, _, rest = cut.output.partition("[Outline of the rest:]\n")
    assert rest.endswith("2901-3000 def f29()")
    assert [(f"def f{number}()" in shown) + (f"def f{number}()" in rest) for number in range(30)] == [1] * 30
    assert "Outline" not in again.output + part.output
    assert (await answer(project, call("read_file", path="a.py", offset=-1))).startswith("3000|")


def test_the_two_tools_cost_little():
    definitions = [code_info.definition, rename_symbol.definition]
    assert len(json.dumps(definitions, separators=(",", ":"))) < 800
