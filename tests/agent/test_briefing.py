"""What goes to the model with a task, and which tools it is offered."""

import asyncio
import base64
import json
import re
import subprocess
import threading
import time
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from galley.agent import briefing
from galley.intel.parsing import Parser
from galley.intel.symbols import symbols
from galley.retrieval import candidates, retriever
from galley.retrieval.mentions import mentions_in
from galley.retrieval.passages import passages, pieces
from galley.scripted.replies import call
from galley.settings import LanguageServer

PADDING = "".join(f"\n\ndef unrelated_{number}():\n    return {number}\n" for number in range(400))
SHOP = {
    "shop/cart.py": f"""import math
from shop.tax import vat_rate


def round_cents(amount):
    return math.floor(amount)


class Cart:
    def add(self, item):
        if not item:
            raise ValueError("Nothing to put in the cart")

    @property
    def total(self):
        return round_cents(sum(self.prices) * vat_rate())
{PADDING}""",
    "shop/tax.py": "def vat_rate():\n    return 1.2\n",
    "shop/shipping.py": 'def postage(weight):\n    """Heavy parcels cost more."""\n    return 5 if weight > 2 else 3\n',
    "tests/test_cart.py": f"class TestCart:\n    def test_sum(self):\n        assert cart.total == 3\n{PADDING}",
    "web/price.ts": "export function showPrice(cents: number) {\n  return cents / 100;\n}\n",
    "README.md": "Call `vat_rate` for the tax.\n\n# Post\n\nParcels pay by weight.\n"
    + "\n" * 9
    + "See postage.\n",
    "tests/test_shipping.py": "def test_light():\n    assert postage(1) == 3\n",
    "pyproject.toml": "[tool.pytest]\n",
}
TRACEBACK = """It crashes:
Traceback (most recent call last):
  File "/usr/lib/python3/site-packages/other/tax.py", line 1, in call
  File "/home/ci/build/shop/cart.py", line 12, in add
"""


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    monkeypatch.setattr(briefing, "MAX_SECONDS", 60)


def excerpts(project, request=-1):
    found = re.search(r"<excerpts>\n(.*)\n</excerpts>", project.told(request), re.DOTALL)
    return found[1] if found else ""


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("Fix `Cart.total`.", ["    @property", "math.floor", "import math", "cart.total == 3"]),
        (
            "Rename vat_rate to vat_share.",
            ["return 1.2", "Call `vat_rate`", "with: vat_rate", "has: vat_share"],
        ),
        ("showPrice should round", ["return cents / 100"]),
        (TRACEBACK, ["def add(self, item)", "raise ValueError"]),
        ("See shop/cart.py:6", ["def round_cents"]),
        ("tests/test_cart.py::TestCart::test_sum fails", ["assert cart.total == 3"]),
        ('Why "Nothing to put in the cart"?', ["if not item:"]),
        ("Tidy tax.py", ["shop/tax.py (all 2 lines)"]),
        ("Heavy parcels are too cheap.", ["return 5 if weight", "def test_light"]),
        ("Rename postage to fee", ["def postage", "postage(1) == 3", "with: postage"]),
        ("Lower the postage, and update the README.", ["def postage", "Parcels pay by weight."]),
    ],
)
@pytest.mark.parametrize("is_large", [False, True])
async def test_the_first_message_has_what_the_task_is_about(galley, monkeypatch, task, shown, is_large):
    if is_large:
        # A large project is searched by the names that it declares, so a word from a docstring finds nothing.
        monkeypatch.setattr(candidates, "MAX_LISTING_BYTES", 10)
        task = task.replace("Heavy parcels are", "The postage is")
    project = galley(SHOP)
    await project.run("Done.", task=task)
    assert [each for each in shown if each not in excerpts(project)] == []
    assert excerpts(project).count("def unrelated") < 100


async def test_of_a_long_class_it_shows_the_constructor_and_the_member_that_fits(galley):
    filler = "".join(
        f"    def other_{number}(self):\n        return '{'x' * 200}'\n\n" for number in range(40)
    )
    wanted = "    def __init__(self):\n        self.made = 1\n\n    def overdue(self):\n        return self.made > 7\n"
    project = galley({"loan.py": f"class Loan:\n{filler}{wanted}"})
    await project.run("Done.", task="`Loan('a').overdue` is wrong.")
    assert all(each in excerpts(project) for each in ("self.made = 1", "self.made > 7", "class Loan"))
    assert excerpts(project).count("def other_") < 20


@pytest.mark.parametrize("form", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip()])
async def test_each_range_has_exactly_the_files_lines(galley, form):
    project = galley({name: form(text) for name, text in SHOP.items()})
    await project.run("Done.", task="The total of a cart is rounded down, and `postage` is too high.")
    code = re.split(r"\n(?:Left out|More lines|Shown is)", excerpts(project))[0]
    files = re.split(r"(?m)^# (\S+) \(.* lines\)\n", code + "\n")[1:]
    assert "shop/cart.py" in files
    for name, shown in zip(files[::2], files[1::2], strict=True):
        runs = re.split(r"(?m)^\[(\d+)-?(\d*)\]\n", shown)[1:]
        for first, last, text in zip(runs[::3], runs[1::3], runs[2::3], strict=True):
            assert text == "".join(SHOP[name].splitlines(keepends=True)[int(first) - 1 : int(last or first)])


async def test_code_that_the_fitting_code_calls_comes_too(galley):
    helper = "def clamp(n):\n    return max(n, 7)\n"
    project = galley({"a.py": f"def overdue_fine(n):\n    return clamp(n)\n{PADDING}\n\n{helper}"})
    await project.run("Done.", task="The fine for overdue books is never small.")
    assert helper.strip() in excerpts(project)


async def test_a_file_that_is_slow_to_parse_is_ranked_without_its_definitions(galley, monkeypatch):
    monkeypatch.setattr(briefing, "RANKING_SECONDS", 60)
    monkeypatch.setattr(Parser, "skim", lambda *_: asyncio.Event().wait())
    project = galley(SHOP)
    await project.run("Done.", task="Heavy parcels are too cheap.")
    assert "return 5 if weight" in excerpts(project)


@given(
    st.lists(
        st.sampled_from(["def f():", "class C:", "    x = 1", "    def g(s): 1", '"""', "", "@d", "# c"])
    )
)
def test_passages_hold_each_line_of_code_once(rows):
    lines = [f"{each}\n" for each in rows * 5]
    spans = [at for each in passages("a.py", lines, symbols("a.py", "".join(lines))) for at in each.span]
    assert spans == sorted({*spans})
    assert '"""' in rows or {at for at, line in enumerate(lines) if line.strip()} <= {*spans}


@given(st.integers(1, 3000))
def test_a_file_has_the_same_definitions_whole_and_in_pieces(size):
    text = SHOP["shop/cart.py"][:2000].rpartition("\n\n")[0] + "\n\n@last\ndef one():\n    pass\n"
    assert [one for each in pieces(text, size) for one in symbols("a.py", each)] == symbols("a.py", text)


async def test_it_stays_within_its_budget_and_says_what_it_left_out(galley):
    project = galley(SHOP | {f"uses/file{number}.py": "vat_rate()\n" * 40 for number in range(30)})
    await project.run("Done.", task="Rename vat_rate")
    assert len(excerpts(project)) < briefing.MAX_CHARACTERS
    assert "More lines with vat_rate: uses/" in excerpts(project) and "every line" not in excerpts(project)


async def test_it_shows_unsaved_text_and_no_secret_or_ignored_file(galley):
    hidden = {
        ".env": "vat_rate=secret-one\n",
        "keys.py": "vat_rate = 'secret-two'\n",
        "built/a.py": "vat_rate = 3\n",
    }
    project = galley(SHOP | hidden | {".gitignore": "built/\n"}, secret_paths=["keys.py"])
    project.type("shop/tax.py", "def vat_rate():\n    return 1.25\n")
    await project.run("Done.", task="See vat_rate, keys.py and keys.py:1")
    assert "return 1.25" in excerpts(project)
    assert not re.search("secret-|built/|keys.py", excerpts(project))


async def test_no_part_of_a_private_key_is_shown_where_an_excerpt_starts_inside_it(galley):
    body = [base64.b64encode(Random(number).randbytes(48)).decode() for number in range(50)]
    key = "\n".join(["-----BEGIN RSA " + "PRIVATE KEY-----", *body, "-----END RSA " + "PRIVATE KEY-----"])
    project = galley({"sign.py": f"{PADDING}\n\nprint('''{key}''')\nsigned = True\n"})
    await project.run("Done.", task=f"See sign.py:{PADDING.count(chr(10)) + 28}")
    assert "[secret:" in excerpts(project)
    assert not [each for each in body if each in project.told()]


async def test_the_rules_of_an_excerpts_folder_come_with_it(galley):
    project = galley(SHOP | {"web/AGENTS.md": "Prices are whole cents.\n"})
    await project.run("Done.", task="Fix showPrice")
    assert "whole cents" in project.told()


async def test_a_follow_up_gets_only_what_it_names_and_the_model_lacks(galley):
    project = galley(SHOP)
    await project.run(call("read_file", path="web/price.ts"), "Done.", task="Explain vat_rate")
    for task in ("Heavy parcels are too cheap.", "And vat_rate again? And showPrice?"):
        await project.run("Done.", task=task)
        assert project.told() == task
    await project.run("Done.", task="Now `postage`")
    assert "def postage" in excerpts(project) and "Date:" not in project.told()


async def test_a_slow_look_up_does_not_hold_the_request(galley, monkeypatch):
    never = threading.Event()
    monkeypatch.setattr(briefing, "MAX_SECONDS", 0.01)
    monkeypatch.setattr(retriever, "relevance", lambda *_: never.wait(60) and [])
    project = galley(SHOP)
    try:
        assert (await project.run("Done.", task="Heavy parcels are too cheap.")).outcome == "done"
        assert "def postage" not in project.told()
    finally:
        never.set()


async def test_it_gives_the_date_gits_state_and_the_test_command_and_runs_no_filter(galley, tmp_path):
    project, mark = galley(SHOP | {".gitattributes": "*.py filter=spy\n", ".env": "A=1\n"}), tmp_path / "mark"
    script = f"""git init -qb shelf && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm one
    git config filter.spy.clean "touch '{mark}'; cat"; sed -i s/1.2/1.3/ shop/tax.py; echo B=2 >> .env"""
    subprocess.run(script, shell=True, check=True, cwd=project.root)
    await project.run("Done.")
    for fact in (time.strftime("Date: %Y-%m-"), "Git: shelf; M shop/tax.py\n", "python -m pytest -q"):
        assert fact in project.told()
    assert not mark.exists()


@given(st.text(st.sampled_from("ab_A.:/`\"' \n(-1é"), max_size=60))
def test_whatever_is_picked_from_a_task_is_in_it(task):
    files, names, messages, *_ = mentions_in(task)
    assert all(each in task for each in (*(file.path for file in files), *names, *messages))


def offered(server):
    return re.findall(r"(\w+)\{", server.requests[0]["tools"][-1]["description"])


async def test_the_prompt_and_every_tool_fit_in_five_kilobytes(galley, server):
    servers = {"mcp_servers": {"m": {"command": "m"}}, "language_servers": {"ty": LanguageServer()}}
    project = galley(SHOP, **servers)
    project.app.memory.remember([("a", "b")])
    await project.run("Done.")
    fixed = [server.requests[0][part] for part in ("system", "tools")]
    assert len(json.dumps(fixed, separators=(",", ":"), ensure_ascii=False).encode()) <= 5000
    assert {"ask_user", "http_get", "mcp", "recall", "rename_symbol"} < set(offered(server))


async def test_a_tool_that_cannot_work_is_not_offered_and_the_others_are_one_call_away(galley, server):
    project = galley(SHOP, interactive=False)
    await project.run(
        call("more", tool="delete_file"),
        call("more", tool="delete_file", input={"path": "README.md"}),
        "Done.",
    )
    assert not {"ask_user", "http_get", "mcp", "recall", "rename_symbol"} & set(offered(server))
    assert "Delete a file" in server.results[0].text and project.drafted("README.md") is None
    assert server.requests[0]["tools"] == server.requests[-1]["tools"]
