"""Reading what each runner prints.

The samples are real output, of pytest 9, Jest 30, Vitest 4, Node 20, Go 1.26 and cargo 1.95.
"""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.testruns.probe import naming_every_test
from galley.testruns.read import read
from galley.testruns.summary import shortened, summary_of

SAMPLES = {path.stem: path.read_text("utf-8") for path in (Path(__file__).parent / "samples").glob("*.txt")}
UNITTEST = ["tests.test_bad", *(f"tests.test_calc.TestCalc.test_{each}" for each in ("add", "load", "sub"))]
PYTEST = ["TestCalc::test_add", "TestCalc::test_load", "TestCalc::test_sub", "test_p[2]", "test_p[a - b]"]
PYTEST = ["tests/test_bad.py", *(f"tests/test_calc.py::{each}" for each in PYTEST)]
JEST = ["t/a.test.js > calc > adds", "t/b.test.js"]
GO = ["ex.com/calc.TestAdd/one_two", "ex.com/calc/sub"]
# For each sample: passed and skipped, whether it names every test, the failures, and words of the digest.
EXPECTED = {
    "pytest": (3, 2, False, PYTEST, "at tests/test_calc.py:8, calc.py:3\n"),
    "unittest": (1, 1, False, UNITTEST, "at tests/test_calc.py:8, calc.py:3\n"),
    "unittest-v": (1, 1, True, UNITTEST, "AssertionError: -1 != 3"),
    "jest": (1, 2, False, JEST, "Received: -1\n  at t/a.test.js:2\n"),
    "vitest": (1, 2, False, JEST, "expected -1 to be 3"),
    "node-tap": (1, 2, True, ["calc > adds", "n/b.test.js"], "-1 == 3\n  at n/a.test.js:3\n"),
    "node-spec": (1, 2, True, ["calc > adds", "n/b.test.js"], "Cannot find module '../nope'"),
    "go": (2, 1, True, GO, "calc_test.go:3: got -1"),
    "go-json": (2, 1, True, GO, "undefined: Nope"),
    "cargo": (2, 1, True, ["calc::tests::adds"], "right: 3\n  at src/lib.rs:7"),
    "cargo-q": (4, 1, False, ["tests::adds"], "left: -1"),
    "cargo-compile": (0, 0, True, ["the tests do not compile"], "cannot find function `nope`"),
}  # fmt: skip
JUNIT = b"""<?xml version="1.0"?><testsuites><testsuite name="shop.CartTest">
<testcase classname="shop.CartTest" name="adds()"/>
<testcase classname="shop.CartTest" name="later"><skipped/></testcase>
<testcase classname="shop.CartTest" name="totals">
<failure message="expected 3">\n\tat org.junit.Assert.fail(Assert.java:89)
\tat x(CartTest.java:9)</failure></testcase>
</testsuite></testsuites>"""


@pytest.mark.parametrize("name", SAMPLES)
def test_each_runner_is_read_and_what_else_was_printed_is_kept(name):
    passed, skipped, is_complete, failures, words = EXPECTED[name]
    results, rest = read(f"built it\n{SAMPLES[name]}\nlint: 2 errors\n", {}, "/shop")
    assert (results.counts["passed"], results.counts["skipped"]) == (passed, skipped)
    assert (sorted(test.name for test in results.failures), results.is_complete) == (failures, is_complete)
    assert rest.startswith("built it") and rest.endswith("lint: 2 errors")
    digest = summary_of(results, {})
    assert words in digest and len(digest) < 1300
    assert not any(noise in digest for noise in ("/usr/lib", "node_modules", "node:internal", "/rustc"))


def test_two_runners_in_one_command_add_up():
    results = read(SAMPLES["pytest"] + SAMPLES["jest"], {}, "/shop").results
    assert results.counts == {"passed": 4, "failed": 9, "skipped": 4}


@pytest.mark.parametrize(
    "output",
    [
        "",
        "All checks passed!\n",
        "ok  \tex.com/calc\t0.002s\n",
        "Found 3 errors in 0.12s\n",
        "no tests ran in 0.01s\n",
    ],
)
def test_other_output_is_not_taken_for_tests(output):
    assert read(output, {}, "/shop") == (None, output)


def test_junit_reports_are_read_and_other_files_are_not():
    bomb = b'<!DOCTYPE x [<!ENTITY a "b">]><testsuite><testcase name="&a;"/></testsuite>'
    others = {
        "pom.xml": b"<project/>",
        "cut.xml": JUNIT[:90],
        "bomb.xml": bomb,
        "1.pytest": b"[]",
        "2.jest": b"{",
    }
    results = read("BUILD FAILURE", {"TEST-Cart.xml": JUNIT, **others}, "/shop").results
    assert {test.title: test.status for test in results.tests.values()} == {
        "adds": "passed",
        "later": "skipped",
        "totals": "failed",
    }
    assert summary_of(results, {}).endswith("FAILED shop.CartTest.totals\n  expected 3\n  at CartTest.java:9")


def test_one_failure_of_many_tests_is_told_once_and_new_ones_come_first():
    def failure(name, error):
        return f"____ {name} ____\n\nE   {error}\n\ncart.py:4: KeyError\n"

    names = [f"test_{number}" for number in range(300)]
    output = "=== FAILURES ===\n" + "".join(failure(name, "KeyError: 'price'") for name in names)
    output += failure("test_new", "KeyError: 'tax'") + "=== short test summary info ===\n"
    output += "".join(f"FAILED t.py::{name}\n" for name in [*names, "test_new"]) + "301 failed in 1.00s\n"
    digest = summary_of(read(output, {}, "/shop").results, {f"t.py::{name}": "old" for name in names})
    assert digest.splitlines() == [
        "Tests: 301 failed.",
        "FAILED t.py::test_new",
        "  KeyError: 'tax'",
        "  at cart.py:4",
        "FAILED t.py::test_0, t.py::test_1, t.py::test_2 and 297 more (old)",
        "  KeyError: 'price'",
        "  at cart.py:4",
    ]


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from([line for name in sorted(SAMPLES) for line in SAMPLES[name].splitlines()]),
        max_size=40,
    )
)
def test_cut_or_mixed_output_is_read_without_an_error(lines):
    if results := read("\n".join(lines), {}, "/shop").results:
        assert summary_of(results, {}).startswith("Tests: ")


def test_long_output_keeps_its_start_and_end_and_repeats_collapse():
    assert (
        shortened("a\n" + "waiting\n" * 500 + "b", 100) == "a\nwaiting\n[The line above came 500 times.]\nb"
    )
    text = shortened("".join(f"line {number}\n" for number in range(1000)), 300)
    assert text.startswith("line 0\n") and text.endswith("\nline 999\n") and len(text) < 350
    assert "characters are left out here.]\nline 9" in text


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("go vet ./... && CGO_ENABLED=0 go test ./...", "go vet ./... && CGO_ENABLED=0 go test -v ./..."),
        ("cargo test -- --skip 'a b'", "cargo test --no-fail-fast -- --skip 'a b'"),
        (".venv/bin/python -m unittest discover -s t", ".venv/bin/python -m unittest discover -v -s t"),
        ("python3 -m unittest", "python3 -m unittest -v"),
        *(
            (same, same)
            for same in (
                "grep 'x; go test' Makefile",
                "echo go test",
                "go test -json",
                "go test | wc -l",
                "go tests",
            )
        ),
    ],
)
def test_a_flag_is_added_only_where_it_cannot_change_the_outcome(line, expected):
    assert naming_every_test(line) == expected
