"""Running the configured checks on the draft."""

import asyncio
import os
import posixpath
import time
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from galley.changes import digests
from galley.checks.results import Evidence
from galley.draft.draft import Draft
from galley.draft.transaction import DraftTransaction
from galley.draft.view import View
from galley.errors import GalleyError, UsageError
from galley.events import CheckFinished, CheckStarted, Emit
from galley.process.cancellation import stop
from galley.sandbox.types import Command, Snapshot
from galley.settings import Check
from galley.tools.commands import Commands

CHECK_SECONDS = 20 * 60
OUTPUT_CHARACTERS = 6000
# A reply that comes sooner than this leaves nothing to hide a check behind.
HEAD_START_DELAY_SECONDS = 0.05

_NOT_ALLOWED = "It was not approved. To approve it in advance, pass --allow {kind}."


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
    """One for a run, or for one request of the user's."""

    def __init__(self, commands: Commands, files: DraftTransaction, evidence: Evidence, emit: Emit) -> None:
        self._commands = commands
        self._files = files
        self._emit = emit
        self._evidence = evidence
        self._without_draft: dict[Check, bool | None] = {}
        self._head_start: tuple[Check, asyncio.Task[CheckFinished | None]] | None = None

    @property
    def _checks(self) -> list[Check]:
        return self._evidence.chosen.beside(self._commands.settings.checks)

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
        """The result of each relevant check. Unless `again`, one that holds for this content is not repeated."""
        whole = self._files.committed_view
        view = whole if hunks is None else whole.limited_to(hunks)
        results = []
        for check in relevant_checks(self._checks, view):
            known = None if again else await self._known(check, view)
            if known and not known.configured:
                self._emit(known := replace(known, configured=True))
            results.append(known or await self._run_shown(check, view, hunks))
        await self.stop_early()
        return results

    async def _run_shown(self, check: Check, view: View, hunks: Collection[str] | None) -> CheckFinished:
        """Fronts hear of its end even if it is stopped."""
        check_id = f"check-{os.urandom(4).hex()}"
        result = replace(_result(check, time.time(), view.overlay(), None, "It was stopped."), cancelled=True)
        self._emit(CheckStarted(id=check_id, command=check.command))
        try:
            result = await self._adopted(check, view) or await self._run(check, view, check_id)
            if result.exit_code and view.draft.changes:
                result = replace(result, fails_without_draft=await self._fails_without_draft(check))
        finally:
            result = replace(result, id=check_id, hunks=None if hunks is None else list(hunks))
            self._emit(result)
        return result

    async def _known(self, check: Check, view: View) -> CheckFinished | None:
        result = self._evidence.results.get((check.command, check.cwd, True))
        # The agent's own failed run may have lacked the access or the time that the check gets.
        usable = result and (result.exit_code == 0 or (result.exit_code and result.configured))
        return result if result and usable and await self._evidence.holds(result, view) else None

    async def _adopted(self, check: Check, view: View) -> CheckFinished | None:
        if not self._head_start or self._head_start[0] != check:
            await self.stop_early()
            return None
        result = await asyncio.shield(self._head_start[1])
        self._head_start = None
        return result if result and await self._evidence.holds(result, view) else None

    async def _run_unseen(self, check: Check, view: View) -> CheckFinished | None:
        await asyncio.sleep(HEAD_START_DELAY_SECONDS)
        try:
            if not (await self._commands.sandbox.backend()).confined or await self._known(check, view):
                return None
        except GalleyError:
            return None
        return await self._run(check, view, "", emit=_unseen)

    async def _fails_without_draft(self, check: Check) -> bool | None:
        """It has just run on the draft, so it has been approved."""
        if check not in self._without_draft:
            bare = View(self._files.workspace, Draft())
            exit_code = (await self._run(check, bare, "", emit=_unseen, approved=True)).exit_code
            self._without_draft[check] = None if exit_code is None else exit_code != 0
        return self._without_draft[check]

    async def _run(
        self, check: Check, view: View, check_id: str, emit: Emit | None = None, approved: bool = False
    ) -> CheckFinished:
        """Whatever a check writes is dropped: it is there to judge the draft, not to change it."""
        started, snapshot, exit_code = time.time(), view.overlay(), None
        try:
            folder = self._files.workspace.policy.resolve(check.cwd)
            command = Command(check.command, folder, CHECK_SECONDS, check.access, OUTPUT_CHARACTERS)
            if approved or await self._commands.permitted(command):
                started, snapshot = time.time(), view.overlay()
                result = await self._commands.run(command, snapshot, emit or self._emit, check_id)
                exit_code, output = result.check_status, result.tail
                if exit_code is None:
                    output += f"\nStopped after {CHECK_SECONDS // 60} minutes."
            else:
                output = _NOT_ALLOWED.format(kind="network" if check.access == "network" else "shell")
        except GalleyError as error:
            output = str(error)
        return _result(check, started, snapshot, exit_code, output)


def _result(
    check: Check, started: float, snapshot: Snapshot, exit_code: int | None, output: str
) -> CheckFinished:
    return CheckFinished(
        id="",
        command=check.command,
        cwd=check.cwd,
        exit_code=exit_code,
        output=output,
        configured=True,
        started=started,
        content=digests(snapshot),
    )


def _unseen(_: object) -> None:
    """Drop the live output of a run that the user did not ask for."""
