"""Running the configured checks on the draft."""

import asyncio
import dataclasses
import os
import posixpath
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from galley.changes import digests
from galley.checks import extra_runs
from galley.checks.changed_tests import file_changes
from galley.checks.clean import CleanRuns, Outcome
from galley.checks.extra_runs import blame, weigh_tests
from galley.checks.results import Evidence
from galley.checks.setup import Steps
from galley.draft.draft import Draft
from galley.draft.proposal import proposed_files
from galley.draft.transaction import DraftTransaction
from galley.draft.view import View
from galley.errors import GalleyError, UsageError
from galley.events import CheckFinished, CheckStarted, Compared, Comparison, Emit
from galley.process.cancellation import stop
from galley.sandbox.types import Snapshot
from galley.settings import Check
from galley.testruns.results import Results
from galley.tools.commands import Commands
from galley.tools.grants import explanation

# A reply that comes sooner than this leaves nothing to hide a check behind.
HEAD_START_DELAY_SECONDS = 0.05


class _Attempt(NamedTuple):
    check: Check
    started: float
    snapshot: Snapshot
    outcome: Outcome

    def finished(self) -> CheckFinished:
        results = self.outcome.results
        return CheckFinished(
            id="",
            command=self.check.command,
            cwd=self.check.cwd,
            exit_code=self.outcome.exit_code,
            output=self.outcome.output,
            configured=True,
            started=self.started,
            content=digests(self.snapshot),
            clean=True,
            setup=[step.line for step in self.outcome.setup],
            seconds=self.outcome.seconds,
            tests=results.summary(self.outcome.old, self.outcome.flaky) if results else None,
            flaky=sorted(self.outcome.flaky),
            obstacle=explanation(self.outcome.result),
        )


def relevant_checks(checks: Sequence[Check], view: View) -> list[Check]:
    """Those with `paths` count only if the draft touches one."""
    if not any(check.paths for check in checks):
        return list(checks)
    display = view.workspace.policy.display
    paths = [path for entry in view.entries() for path in (entry.path, entry.destination)]
    # The patterns of a settings file above the root are absolute.
    touched = [*map(display, paths), *(path.replace(os.sep, "/") for path in paths)]
    return [check for check in checks if not check.paths or _covers(check, touched)]


def _covers(check: Check, paths: Sequence[str]) -> bool:
    from wcmatch import glob  # Few projects set `paths`, and the others need not wait for this import.

    # `./web`, and `/web` as git spells it, mean `web`. A pattern that never matched would drop the check.
    patterns = {*check.paths, *(posixpath.normpath(each).lstrip("/") for each in check.paths)}
    inside = ["**" if each in ("", ".") else f"{each.rstrip('/')}/**" for each in patterns]
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.MATCHBASE
    try:
        return bool(glob.globfilter(paths, [*patterns, *inside], flags=flags))
    except Exception as error:  # wcmatch does not export what it raises past its limit of patterns.
        raise UsageError(
            f"The check `{check.command}` has too many `paths`. Use fewer, wider ones."
        ) from error


class Checks:
    """The checks of one run, or of one request of the user's. Each runs clean: see `clean.py`."""

    def __init__(self, commands: Commands, files: DraftTransaction, evidence: Evidence, emit: Emit) -> None:
        self._commands = commands
        self._files = files
        self._emit = emit
        self._evidence = evidence
        self._runs = CleanRuns(commands)
        self._without_draft: dict[Check, tuple[float, Outcome]] = {}
        self._failed_before: defaultdict[Check, set[str]] = defaultdict(set)
        self._outcomes: dict[Check, tuple[str, Outcome]] = {}
        """The latest of each check that was approved and ran here, with its result's id."""
        self._head_start: tuple[Check, asyncio.Task[_Attempt | None]] | None = None

    @property
    def _checks(self) -> list[Check]:
        return self._evidence.chosen.beside(self._commands.settings.checks)

    @property
    def state(self) -> object:
        """It changes whenever the agent does something that could make a failed check pass."""
        return self._files.revision, self._evidence.last_leftover

    def start_early(self) -> None:
        """Any reply may be the last, so run a check behind it. Only a confined one: nobody has been asked."""
        view = self._files.committed_view
        if self._head_start or not view.draft.changes:
            return
        for check in relevant_checks(self._checks, view)[:1]:
            if check.access == "draft":
                self._head_start = check, asyncio.create_task(self._run_unseen(check, view))

    async def stop_early(self) -> None:
        if self._head_start:
            (_, task), self._head_start = self._head_start, None
            await stop([task])

    async def run(self, hunks: Collection[str] | None = None, *, again: bool = False) -> list[CheckFinished]:
        """The result of each relevant check. Unless `again`, one that holds for this content is not repeated.

        The user runs one set-up for all checks. So when one needs more of it, the others run again after that.
        """
        whole = self._files.committed_view
        view = whole if hunks is None else whole.limited_to(hunks)
        checks = relevant_checks(self._checks, view)
        results: dict[Check, CheckFinished] = {}
        setup: list[str] = []
        while check := next((each for each in checks if each not in results), None):
            result = None if again else await self._known(check, view)
            if not (result and {*setup} <= {*result.setup}):
                result = await self._run_shown(check, view, hunks, setup)
            elif not result.configured:
                self._emit(result := replace(result, configured=True))
            if result.exit_code == 0 and {*result.setup} != {*setup}:
                setup, results = result.setup, {}
            results[check] = result
        await self.stop_early()
        return [results[check] for check in checks]

    async def compare(self, hunks: Collection[str] | None = None, *, on_request: bool) -> None:
        """Weigh the draft's changes to tests, for each fresh result that lacks that.

        Unless it is `on_request`, nobody is asked anything, and a slow check is left out.
        """
        whole = self._files.committed_view
        view = whole if hunks is None else whole.limited_to(hunks)
        for check in relevant_checks(self._checks, view):
            result = await self._uncompared(check, view)
            if result is None or not any(each.changes_tests([check.command]) for each in file_changes(view)):
                continue
            result_id, outcome = self._outcomes.get(check, ("", None))
            known = outcome if result_id == result.id else None
            setup = tuple(map(self._evidence.candidates.step, result.setup))
            if not on_request and result.seconds > extra_runs.SLOW_SECONDS:
                comparison = Comparison(not_made="slow")
            elif known or on_request or await self._needs_no_approval(check, setup):
                refusal = "" if known else await self._runs.refusal(check, setup)
                comparison = Comparison(not_made="no result")
                if not refusal:
                    comparison = await weigh_tests(self._runs, check, view, result, setup, known)
            else:
                comparison = Comparison(not_made="not approved")
            self._emit(Compared(check=result.id, comparison=comparison))

    async def _uncompared(self, check: Check, view: View) -> CheckFinished | None:
        """The check's result for `view`, if it wants a comparison. A draft that breaks tests needs none yet."""
        for is_whole in (False, True):
            result = self._evidence.results.get((check.command, check.cwd, is_whole))
            if result and result.configured and await self._evidence.holds(result, view):
                made = self._evidence.comparisons.get(result.id)
                has_only_old_failures = result.exit_code and result.tests and not result.tests.broken
                is_wanted = (result.exit_code == 0 or has_only_old_failures) and (not made or made.not_made)
                return result if is_wanted else None
        return None

    async def _needs_no_approval(self, check: Check, setup: Steps) -> bool:
        stays_inside = all(each.access == "draft" for each in setup) and check.access == "draft"
        return stays_inside and (await self._commands.sandbox.capabilities()).confined

    async def run_on_workspace(self, checks: Sequence[Check]) -> list[CheckFinished]:
        """Run checks on the real files alone. The user approved that with the set-up, so nothing is asked."""
        view = View(self._files.workspace, Draft())
        hunks = () if any(self._files.committed_view.entries()) else None
        return [await self._run_shown(check, view, hunks, None) for check in checks]

    async def _run_shown(
        self, check: Check, view: View, hunks: Collection[str] | None, setup: Sequence[str] | None
    ) -> CheckFinished:
        """Fronts hear of its end even if it is stopped. `setup` is None on the real files, which have had theirs."""
        check_id = f"check-{os.urandom(4).hex()}"
        stopped = _Attempt(check, time.time(), view.overlay(), Outcome(None, "It was stopped."))
        result = replace(stopped.finished(), cancelled=True)
        self._emit(CheckStarted(id=check_id, command=check.command))
        try:
            attempt = await self._attempt(check, view, setup, (self._emit, check_id))
            outcome, base = attempt.outcome, Outcome(None, "")
            result = replace(attempt.finished(), tests=None)
            if outcome.exit_code and view.draft.changes:
                base = await self._base(check)
                outcome = await self._blame(attempt, base.results)
            elif outcome.results:
                outcome = dataclasses.replace(outcome, old=outcome.results.failing_in(outcome.results))
            result = attempt._replace(outcome=await self._runs.digested(check, outcome)).finished()
            if outcome.exit_code and base.exit_code is not None:
                result.fails_without_draft = base.exit_code != 0
            self._outcomes[check] = check_id, outcome
        finally:
            if hunks is not None:
                places = [f"{file.path}:{hunk.line}" for file in proposed_files(view) for hunk in file.hunks]
                result = replace(result, hunks=list(hunks), picked=places)
            self._emit(result := replace(result, id=check_id))
        return result

    async def _attempt(
        self, check: Check, view: View, setup: Sequence[str] | None, shown: tuple[Emit, str]
    ) -> _Attempt:
        """Run the check after `setup` and, if it fails, with the other commands that it may need."""
        candidates = self._evidence.candidates
        attempt = None if setup else await self._adopted(check, view)
        if attempt is None:
            steps = tuple(map(candidates.step, setup or ()))
            refusal = "" if setup is None else await self._runs.refusal(check, steps)
            started, snapshot = time.time(), view.overlay()
            outcome = (
                Outcome(None, refusal)
                if refusal
                else await self._runs.run(check, snapshot, steps, shown=shown)
            )
            attempt = _Attempt(check, started, snapshot, outcome)
        if attempt.outcome.exit_code and setup is not None:
            more = candidates.to_try([each.command for each in self._checks])
            steps = (*(step for step in attempt.outcome.setup if step not in more), *more)
            if steps:
                # The second try comes first, or a flaky test's pass would be put down to the set-up.
                outcome = await self._blame(attempt, None)
                if outcome.exit_code:
                    outcome = await self._runs.find_setup(check, attempt.snapshot, outcome, steps, shown)
                attempt = attempt._replace(outcome=outcome)
        return attempt

    async def _blame(self, attempt: _Attempt, base: Results | None) -> Outcome:
        failed_before = self._failed_before[attempt.check]
        return await blame(self._runs, attempt.check, attempt.snapshot, attempt.outcome, base, failed_before)

    async def _known(self, check: Check, view: View) -> CheckFinished | None:
        result = self._evidence.results.get((check.command, check.cwd, True))
        if not (result and result.clean and result.exit_code is not None):
            return None
        # The agent's own failed run may have lacked the access that the check gets. The user may have granted more.
        if result.exit_code and (
            not result.configured or result.obstacle or await self._may_have_mended(result.time)
        ):
            return None
        return result if await self._evidence.holds(result, view) else None

    async def _may_have_mended(self, since: float) -> bool:
        """Whether the agent may have repaired the environment. Unconfined, any command can do that unseen."""
        if self._evidence.last_leftover > since:
            return True
        return (
            self._evidence.last_command > since and not (await self._commands.sandbox.capabilities()).confined
        )

    async def _adopted(self, check: Check, view: View) -> _Attempt | None:
        if not self._head_start or self._head_start[0] != check:
            await self.stop_early()
            return None
        attempt = await asyncio.shield(self._head_start[1])
        self._head_start = None
        # Nobody could be asked to lift what was in its way.
        if (
            attempt
            and attempt.outcome.result
            and self._commands.grants.open_questions(attempt.outcome.result)
        ):
            return None
        return attempt if attempt and await self._evidence.holds(attempt.finished(), view) else None

    async def _run_unseen(self, check: Check, view: View) -> _Attempt | None:
        await asyncio.sleep(HEAD_START_DELAY_SECONDS)
        try:
            if not (await self._commands.sandbox.capabilities()).confined or await self._known(check, view):
                return None
        except GalleyError:
            return None
        started, snapshot = time.time(), view.overlay()
        return _Attempt(check, started, snapshot, await self._runs.run(check, snapshot, shown=(_unseen, "")))

    async def _base(self, check: Check) -> Outcome:
        """The check's outcome without the draft. It has just run on the draft, so it has been approved."""
        if check not in self._without_draft or await self._may_have_mended(self._without_draft[check][0]):
            bare = View(self._files.workspace, Draft()).overlay()
            outcome = await self._runs.run(check, bare, every_test=True)
            self._without_draft[check] = time.time(), outcome
        return self._without_draft[check][1]


def _unseen(_: object) -> None:
    """Drop the live output of a run that the user did not ask for."""
