"""Running the configured checks on the draft."""

import asyncio
import os
import posixpath
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from galley.changes import digests
from galley.checks.clean import CleanRuns, Outcome
from galley.checks.results import Evidence
from galley.draft.draft import Draft
from galley.draft.proposal import proposed_files
from galley.draft.transaction import DraftTransaction
from galley.draft.view import View
from galley.errors import GalleyError, UsageError
from galley.events import CheckFinished, CheckStarted, Emit
from galley.process.cancellation import stop
from galley.sandbox.types import Snapshot
from galley.settings import Check
from galley.tools.commands import Commands

# A reply that comes sooner than this leaves nothing to hide a check behind.
HEAD_START_DELAY_SECONDS = 0.05


class _Attempt(NamedTuple):
    check: Check
    started: float
    snapshot: Snapshot
    outcome: Outcome

    def finished(self) -> CheckFinished:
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
        )


def relevant_checks(checks: Sequence[Check], view: View) -> list[Check]:
    """Those with `paths` count only if the draft touches one."""
    if not any(check.paths for check in checks):
        return list(checks)
    display = view.workspace.policy.display
    touched = [display(path) for entry in view.entries() for path in (entry.path, entry.destination)]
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
        self._without_draft: dict[Check, tuple[float, bool | None]] = {}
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
            result = (await self._attempt(check, view, setup, (self._emit, check_id))).finished()
            if result.exit_code and view.draft.changes:
                result = replace(result, fails_without_draft=await self._fails_without_draft(check))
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
                outcome = await self._runs.find_setup(check, attempt.snapshot, attempt.outcome, steps, shown)
                attempt = attempt._replace(outcome=outcome)
        return attempt

    async def _known(self, check: Check, view: View) -> CheckFinished | None:
        result = self._evidence.results.get((check.command, check.cwd, True))
        if not (result and result.clean and result.exit_code is not None):
            return None
        # The agent's own failed run may have lacked the access that the check gets.
        if result.exit_code and (not result.configured or await self._may_have_mended(result.time)):
            return None
        return result if await self._evidence.holds(result, view) else None

    async def _may_have_mended(self, since: float) -> bool:
        """Whether the agent may have repaired the environment. Unconfined, any command can do that unseen."""
        if self._evidence.last_leftover > since:
            return True
        return self._evidence.last_command > since and not (await self._commands.sandbox.backend()).confined

    async def _adopted(self, check: Check, view: View) -> _Attempt | None:
        if not self._head_start or self._head_start[0] != check:
            await self.stop_early()
            return None
        attempt = await asyncio.shield(self._head_start[1])
        self._head_start = None
        return attempt if attempt and await self._evidence.holds(attempt.finished(), view) else None

    async def _run_unseen(self, check: Check, view: View) -> _Attempt | None:
        await asyncio.sleep(HEAD_START_DELAY_SECONDS)
        try:
            if not (await self._commands.sandbox.backend()).confined or await self._known(check, view):
                return None
        except GalleyError:
            return None
        started, snapshot = time.time(), view.overlay()
        return _Attempt(check, started, snapshot, await self._runs.run(check, snapshot, shown=(_unseen, "")))

    async def _fails_without_draft(self, check: Check) -> bool | None:
        """It has just run on the draft, so it has been approved."""
        if check not in self._without_draft or await self._may_have_mended(self._without_draft[check][0]):
            bare = View(self._files.workspace, Draft()).overlay()
            exit_code = (await self._runs.run(check, bare)).exit_code
            self._without_draft[check] = time.time(), None if exit_code is None else exit_code != 0
        return self._without_draft[check][1]


def _unseen(_: object) -> None:
    """Drop the live output of a run that the user did not ask for."""
