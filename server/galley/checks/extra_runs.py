"""The runs beside a check's own: to see whose fault a failure is, and what the draft's tests are worth."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from galley.changes import File
from galley.checks.changed_tests import file_changes, split
from galley.checks.clean import CleanRuns, Outcome
from galley.checks.compare import Attempt, compare
from galley.checks.setup import Steps
from galley.draft.view import View
from galley.errors import GalleyError
from galley.events import CheckFinished, Comparison
from galley.sandbox.types import Snapshot
from galley.settings import Check
from galley.testruns.probe import naming_every_test
from galley.testruns.results import Results

SLOW_SECONDS = 30
"""The tests of a check that takes longer are compared only on request."""


async def blame(
    runs: CleanRuns,
    check: Check,
    snapshot: Snapshot,
    failed: Outcome,
    base: Results | None,
    failed_before: set[str],
) -> Outcome:
    """Sort the failures into old, flaky and new. `base` has the check's tests without the draft.

    Before a test is blamed on the draft, the check gets a second try, whose outcome then stands. That is spared if
    each such test has `failed_before`, on an earlier form of the draft.
    """
    if not (first := failed.results):
        return failed
    old = first.failing_in(base)
    suspects = {test.name for test in first.failures if not test.is_load_failure} - old - failed.flaky
    if suspects <= failed_before:
        return replace(failed, old=old)
    again = await runs.run(check, snapshot, failed.setup)
    if again.exit_code is None or not (second := again.results):
        return replace(failed, old=old)
    old = second.failing_in(base)
    flaky = {name for name in suspects if second.has_passed(name)}
    flaky |= {test.name for test in second.failures if first.has_passed(test.name)} - old
    failed_before |= suspects - flaky
    return replace(again, notes=failed.notes if again.exit_code else (), old=old, flaky=frozenset(flaky))


async def weigh_tests(
    runs: CleanRuns, check: Check, view: View, result: CheckFinished, setup: Steps, known: Outcome | None
) -> Comparison:
    """Compare the draft's tests with the user's. `known` is the outcome behind `result`, if it is still at hand."""
    snapshot = view.overlay()
    changed = await asyncio.to_thread(split, list(file_changes(view)), check.command)

    async def run(files: Mapping[str, File | None]) -> Attempt:
        outcome = await runs.run(check, snapshot | dict(files), setup, every_test=True)
        return Attempt(outcome.exit_code, outcome.results, outcome.output)

    if not (changed.may_weaken or (changed.written and changed.old_code)):
        return Comparison()
    draft = Attempt(result.exit_code, known.results if known else None)
    # The agent's own run named fewer tests, and one that failed may have stopped early.
    is_readable = result.tests or naming_every_test(check.command) != check.command
    if is_readable and not (known and known.exit_code == 0):
        draft = await run({})
    try:
        return await compare(changed, check.command, draft, run)
    except GalleyError:
        return Comparison(not_made="no result")
