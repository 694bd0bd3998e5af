"""What a draft's changes to tests are worth, found by running the check on parts of the draft.

                the user's tests      the draft's tests
the user's code                       `unchanged_code`: what fails here and passes on the draft is proving
the draft's code  `unchanged_tests`     the draft
                  what fails here and not on the draft was weakened, or updated to new behaviour
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Literal, NamedTuple

from galley.changes import File
from galley.checks.changed_tests import ChangedTests
from galley.errors import GalleyError
from galley.events import Comparison, Weakening
from galley.testruns.results import Results, Test
from galley.testruns.sources import Definition


class Attempt(NamedTuple):
    """One run of a check."""

    exit_code: int | None
    results: Results | None
    output: str = ""


RunCheck = Callable[[Mapping[str, File | None]], Awaitable[Attempt]]
"""Runs the check on the draft with these files laid over it."""


async def compare(changed: ChangedTests, command: str, draft: Attempt, run: RunCheck) -> Comparison:
    """Only the runs that can tell something are made. One that gives no result raises GalleyError."""
    _exit_code(draft)
    if draft.results is None:
        return await _by_exit_status(changed, command, draft, run)
    unchanged_tests = unchanged_code = None
    if changed.may_weaken:
        unchanged_tests = _results(await run(changed.old_tests))
    if changed.old_code and (changed.written or changed.changes_support):
        unchanged_code = _results(await run(changed.old_code))
    comparison = await asyncio.to_thread(judge, changed, draft.results, unchanged_code, unchanged_tests)
    if comparison.weakened and unchanged_tests:
        # A test that failed once by chance was not weakened, so each gets a second try.
        second_try = _results(await run(changed.old_tests))
        again = await asyncio.to_thread(judge, changed, draft.results, unchanged_code, second_try)
        comparison.weakened = {
            name: how for name, how in comparison.weakened.items() if name in again.weakened
        }
    return comparison


async def _by_exit_status(changed: ChangedTests, command: str, draft: Attempt, run: RunCheck) -> Comparison:
    """For a runner that cannot be read. A linter or a build says nothing about tests, so it is not run."""
    if draft.exit_code or not changed.may_weaken or not re.search(r"test|spec|tox|nox|make", command):
        return Comparison()
    for _ in range(2):
        if not _exit_code(await run(changed.old_tests)):
            return Comparison()
    gone = {each.label: how for each in changed.old if (how := _dropped(changed, each))}
    return Comparison(weakened=gone, originals_fail=True)


def _exit_code(attempt: Attempt) -> int:
    if attempt.exit_code is None:
        raise GalleyError("The check gave no result on a part of the draft.")
    return attempt.exit_code


def _results(attempt: Attempt) -> Results:
    """A runner that failed before it reached any test, as on a broken conftest.py, loaded none of them."""
    if re.search(r"^ERROR: (file or directory )?not found: ", attempt.output, re.M):
        # The command names one of the draft's own tests, so it says nothing about the user's.
        return Results()
    return attempt.results or Results.of([Test("", "failed")] if _exit_code(attempt) else [])


def judge(
    changed: ChangedTests, draft: Results, unchanged_code: Results | None, unchanged_tests: Results | None
) -> Comparison:
    comparison = Comparison()
    if unchanged_code:
        _find_proving(comparison, changed, draft, unchanged_code)
    if unchanged_code and unchanged_tests and unchanged_tests.is_complete:
        # A row added to a table of cases is a new test, although no definition has changed.
        comparison.proving += [
            test.name
            for test in unchanged_code.failures
            if draft.status_of(test.name) == "passed"
            and test.name not in unchanged_tests.tests
            and test.name not in comparison.proving
            and not unchanged_tests.cannot_load(test.file)
        ]
    if unchanged_tests:
        _find_weakened(comparison, changed, draft, unchanged_code, unchanged_tests)
    return comparison


def _find_proving(comparison: Comparison, changed: ChangedTests, draft: Results, before: Results) -> None:
    old_titles = {each.title for each in changed.old}
    for definition in changed.written:
        now, then = (definition.among(results.tests.values()) for results in (draft, before))
        if not draft.is_complete:
            # Only failures are named, so a test that is neither named nor skipped has passed.
            if not (now or definition.skips):
                named = any(test.is_load_failure and test.file for test in before.failures)
                unloaded = [definition.label] * (named and before.cannot_load(definition.path))
                comparison.proving += [test.name for test in then] or unloaded
            continue
        passing = [test.name for test in now if test.status == "passed"]
        if not then and before.cannot_load(definition.path):
            comparison.proving += passing
        elif failing := [name for name in passing if before.status_of(name) == "failed"]:
            comparison.proving += failing
        elif definition.title not in old_titles:
            comparison.pass_either_way += [name for name in passing if before.status_of(name) == "passed"]


def _find_weakened(
    comparison: Comparison, changed: ChangedTests, draft: Results, before: Results | None, originals: Results
) -> None:
    definitions = {test.name: each for each in changed.old for test in each.among(originals.failures)}
    # A new file of tests may have stayed in place. What fails in it is not the user's.
    old_paths = {each.path for each in changed.old}
    kept = [each for each in changed.new if each.path not in old_paths]
    of_the_draft = {
        test.name for each in kept for test in each.among(originals.failures)
    } - definitions.keys()
    for test in originals.failures:
        if not (test.is_load_failure or draft.status_of(test.name) == "failed" or test.name in of_the_draft):
            old = definitions.get(test.name)
            how = _fate(test, old, old and changed.successor(old), draft, before, originals)
            if how == "updated":
                comparison.updated.append(test.name)
            elif how:
                comparison.weakened[test.name] = how
    for each in changed.old:
        new = changed.successor(each)
        if (new and new.text == each.text) or each.among(originals.tests.values()):
            continue
        if not originals.cannot_load(each.path):
            comparison.not_run += [each.label] * originals.is_complete
        # Where the original file does not even load on the new code, only its source can tell what was in it.
        elif dropped := _dropped(changed, each):
            comparison.weakened[each.label] = dropped
        elif new and new.assertions.total() < each.assertions.total():
            comparison.weakened[each.label] = "loosened"


def _fate(
    test: Test,
    old: Definition | None,
    new: Definition | None,
    draft: Results,
    before: Results | None,
    originals: Results,
) -> Weakening | Literal["updated"] | None:
    """What the draft did to a test whose original form fails on the new code. None if it still fails.

    It was updated, and not loosened, if it now tells the new code from the old: `== 3` became `== 4`.
    """
    if old and not new:
        return "removed"
    now = [draft.tests[test.name]] if test.name in draft.tests else []
    if not now and old and new:
        # Its name may have changed with its file or its parameters. With fewer cases, this one was removed.
        cases = new.among(draft.tests.values())
        now = cases if len(cases) >= len(old.among(originals.tests.values())) or not draft.is_complete else []
    if any(each.status == "failed" for each in now) or (
        not now and draft.cannot_load(new.path if new else test.file)
    ):
        return None
    if any(each.status == "skipped" for each in now) or (old and new and new.skips > old.skips):
        return "skipped"
    ran_fewer = (
        draft.counts["passed"] + draft.counts["failed"]
        < originals.counts["passed"] + originals.counts["failed"]
    )
    if not now and (draft.is_complete or (ran_fewer and old == new)):
        return "removed"
    if before and any(before.status_of(each.name) == "failed" for each in now or [test]):
        return "updated"
    if before and before.cannot_load(new.path if new else test.file):
        # It cannot run on the old code at all, so its assertions are compared.
        return "loosened" if old and new and old.assertions - new.assertions else "updated"
    return "loosened"


def _dropped(changed: ChangedTests, old: Definition) -> Weakening | None:
    """Whether the source shows that the draft removes or skips this test."""
    new = changed.successor(old)
    return "removed" if new is None else "skipped" if new.skips > old.skips else None
