"""The results of one command's tests."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

from galley.events import TestSummary

Status = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Test:
    name: str
    """As the runner spells it, such as `tests/test_cart.py::test_total[2]` or `cart.test.js > cart > adds`."""
    status: Status
    title: str = ""
    """The name that its definition has in the source: `test_total`, `adds`. Empty if `is_load_failure`."""
    file: str = ""
    """The end of its file's path, or of its folder's, if the runner tells."""
    message: str = ""
    """Why it failed."""
    trace: str = ""
    """Any text with the failure's stack frames in it."""

    @property
    def is_load_failure(self) -> bool:
        """It stands for a whole file or package that could not be imported or compiled."""
        return self.status == "failed" and not self.title


@dataclass
class Results:
    tests: dict[str, Test] = field(default_factory=dict)
    counts: Counter[Status] = field(default_factory=Counter)
    is_complete: bool = True
    """Whether `tests` has every test. Many runners name only the failures."""

    @classmethod
    def of(cls, tests: Iterable[Test], counts: Counter[Status] | None = None) -> Self:
        """`counts` is the runner's own summary, where it did not name every test."""
        tests = list(tests)
        # Of two tests with one name, the failure is the one to keep.
        by_name = {test.name: test for test in sorted(tests, key=lambda test: test.status == "failed")}
        return cls(
            by_name, Counter(test.status for test in tests) if counts is None else counts, counts is None
        )

    def __add__(self, other: "Results") -> "Results":
        tests = Results.of([*self.tests.values(), *other.tests.values()]).tests
        return Results(tests, self.counts + other.counts, self.is_complete and other.is_complete)

    @property
    def failures(self) -> list[Test]:
        return [test for test in self.tests.values() if test.status == "failed"]

    def status_of(self, name: str) -> Status | None:
        return self.tests[name].status if name in self.tests else None

    def has_passed(self, name: str) -> bool:
        """Where only the failures are named, every other test is taken to have passed."""
        return self.status_of(name) == "passed" or not (self.is_complete or name in self.tests)

    def failing_in(self, other: "Results | None") -> frozenset[str]:
        """The names of the failures that fail in `other` too, or whose file does not load there."""
        if other is None:
            return frozenset()
        unloaded = Results.of(test for test in other.failures if test.is_load_failure)
        return frozenset(
            test.name
            for test in self.failures
            if other.status_of(test.name) == "failed"
            or (test.title and test.name not in other.tests and unloaded.cannot_load(test.file))
        )

    def summary(self, old: Collection[str], flaky: Collection[str] = ()) -> TestSummary:
        failures = sorted(test.name for test in self.failures)
        return TestSummary(
            passed=self.counts["passed"],
            failed=self.counts["failed"],
            skipped=self.counts["skipped"],
            broken=[name for name in failures if name not in old and name not in flaky],
            already_failing=[name for name in failures if name in old],
        )

    def cannot_load(self, path: str) -> bool:
        """Whether the tests in this file never ran, because it or its package has an error."""
        folder = path.rpartition("/")[0]
        return any(
            test.is_load_failure and (not test.file or is_tail(test.file, path) or is_tail(test.file, folder))
            for test in self.tests.values()
        )


def is_tail(tail: str, path: str) -> bool:
    """Whether `path` ends with these whole names. A runner's paths start wherever it was started."""
    return f"/{path}".endswith(f"/{tail.removeprefix('./').lstrip('/')}")
