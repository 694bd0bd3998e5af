"""Tells the model and the proposal of the errors that the draft introduces."""

import asyncio
from collections.abc import Iterable, Sequence

from galley.draft.draft import Draft
from galley.draft.transaction import DraftTransaction
from galley.events import Emit, Notice, Problem, ProblemsFound
from galley.intel.background_diagnosis import STEP_SECONDS, BackgroundDiagnosis
from galley.intel.dependents import MAX_DEPENDENTS
from galley.intel.parsing import Parser
from galley.intel.server_pool import ServerPool
from galley.intel.server_process import ServerProcess
from galley.intel.snapshot import Snapshot

END_SECONDS = 10.0
MAX_TOLD = 20
MAX_LISTED = 200
REFRESH_SECONDS = 1.0
HEADING = "Your draft introduces these errors. Fix them, unless an edit that you plan will:"


class ProblemReporter:
    def __init__(self, servers: ServerPool, parser: Parser, files: DraftTransaction, emit: Emit) -> None:
        self._files = files
        self._emit = emit
        self._servers = servers
        self._parser = parser
        servers.on_change = self.follow
        self._diagnoses: dict[ServerProcess, BackgroundDiagnosis] = {}
        self._diagnosed = self._waited_for = Draft()
        self._diagnosed_changes = 0
        self._files_seen = 0
        self._listed: list[Problem] | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def after_step(self) -> str:
        """The draft's errors that the model has not been told. It waits only for servers that are warm and quick."""
        if len(self._files.seen) != self._files_seen:
            self._warm_up()
        if self._files.committed is not self._diagnosed:
            self._diagnose()
        if self._files.committed is not self._waited_for:
            self._waited_for = self._files.committed
            if waits := {wait: each for each in self._concerned() if (wait := each.worth_waiting_for())}:
                for late in (await asyncio.wait(waits, timeout=STEP_SECONDS))[1]:
                    waits[late].note_overrun()
        return self._report()

    async def before_end(self) -> str:
        """The same at the end of a run, where it waits for every server, and for longer."""
        unknown = any(not (each.is_complete or each.is_busy) for each in self._concerned())
        if unknown or self._is_outdated():
            self._diagnose()
        diagnoses = self._concerned()
        if busy := [each.work for each in diagnoses if each.work and each.is_busy]:
            await asyncio.wait(busy, timeout=END_SECONDS)
        for each in diagnoses:
            name = each.server.profile.name
            if not each.is_complete and not each.server.unusable:
                text = (
                    f"{name} has not finished checking the draft, so errors may be missing from the proposal."
                )
                self._emit(Notice(text=text))
            elif each.findings and each.findings.is_truncated:
                self._servers.warn(
                    f"{name} checked only the {MAX_DEPENDENTS} files likeliest to depend on the draft."
                )
        return self._report()

    def follow(self) -> None:
        """Diagnose again shortly after a change, also between runs, so that no listed error is out of date."""
        if self._listed:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(REFRESH_SECONDS, self._refresh)

    def _diagnosis(self, server: ServerProcess) -> BackgroundDiagnosis:
        if server not in self._diagnoses:
            self._diagnoses[server] = BackgroundDiagnosis(server, self._list)
        return self._diagnoses[server]

    async def close(self) -> None:
        self._listed = None
        if self._timer:
            self._timer.cancel()
        if busy := [each.work for each in self._diagnoses.values() if each.work]:
            for work in busy:
                work.cancel()
            await asyncio.wait(busy)

    def _is_outdated(self) -> bool:
        return (
            self._files.committed is not self._diagnosed or self._servers.changes != self._diagnosed_changes
        )

    def _refresh(self) -> None:
        if self._is_outdated():
            self._diagnose()
            if not self._concerned():
                self._list()

    def _warm_up(self) -> None:
        self._files_seen = len(self._files.seen)
        for path, file in self._files.seen.items():
            for server in self._servers.of(path) if file else ():
                if server not in self._diagnoses:
                    self._diagnosis(server).warm_up(
                        Snapshot.of(self._files.committed_view, self._parser), path
                    )

    def _concerned(self) -> list[BackgroundDiagnosis]:
        servers = self._servers.of_all([*self._files.committed.changes, *self._files.committed.sources])
        return [self._diagnosis(server) for server in servers if not server.unusable]

    def _diagnose(self) -> None:
        self._diagnosed, self._diagnosed_changes = self._files.committed, self._servers.changes
        diagnoses = self._concerned()
        for each in self._diagnoses.values():
            if each not in diagnoses:
                each.clear()
        if diagnoses:
            snapshot = Snapshot.of(self._files.committed_view, self._parser)
            for each in diagnoses:
                each.diagnose(snapshot, self._servers.changes)

    def _report(self) -> str:
        self._list()
        untold = {id(problem) for each in self._diagnoses.values() for problem in each.take_untold()}
        return (
            format_problems([each for each in self._current() if id(each) in untold], HEADING)
            if untold
            else ""
        )

    def _current(self) -> list[Problem]:
        diagnoses = sorted(self._diagnoses.values(), key=lambda each: each.server.profile.is_linter)
        return merged(each.findings.problems for each in diagnoses if each.findings)

    def _list(self) -> None:
        current = self._current()[:MAX_LISTED]
        # The first list is sent even if it is empty: a session that was resumed may list older errors.
        is_first = self._listed is None and any(each.findings for each in self._diagnoses.values())
        if is_first or current != (self._listed or []):
            self._listed = current
            self._emit(ProblemsFound(problems=current))


def merged(lists: Iterable[Sequence[Problem]]) -> list[Problem]:
    """Join the servers' lists. Where two report the same line, only the first one's error is kept."""
    problems: list[Problem] = []
    for each in lists:
        taken = {(problem.path, problem.line) for problem in problems if problem.severity == "error"}
        problems += [problem for problem in each if (problem.path, problem.line) not in taken]
    return sorted(problems, key=lambda problem: (problem.path, problem.line))


def format_problems(problems: Sequence[Problem], heading: str, limit: int = MAX_TOLD) -> str:
    """The problems as text for the model; empty if there are none."""
    lines = [
        f"{each.path}:{each.line}: {'warning: ' * (each.severity != 'error')}{each.message} ({each.source})"
        for each in problems[:limit]
    ]
    if len(problems) > limit:
        lines.append(
            f"[{len(problems) - limit:,} more. code_info gives the diagnostics of the draft or a file.]"
        )
    return "\n".join([heading, *lines]) if lines else ""
