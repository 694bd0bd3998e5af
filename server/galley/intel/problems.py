"""Tells the model and the proposal of the errors that the draft introduces."""

import asyncio
from collections.abc import Iterable, Sequence

from galley.draft.draft import Draft
from galley.draft.transaction import DraftTransaction
from galley.events import Emit, Notice, Problem, ProblemsFound
from galley.intel.dependents import MAX_DEPENDENTS
from galley.intel.monitor import STEP_SECONDS, Monitor
from galley.intel.parsing import Parser
from galley.intel.server import Server
from galley.intel.servers import Servers
from galley.intel.snapshot import Snapshot

END_SECONDS = 10.0
MAX_TOLD = 20
MAX_LISTED = 200
RECHECK_SECONDS = 1.0
HEADING = "Your draft introduces these errors. Fix them, unless an edit that you plan will:"


class Problems:
    def __init__(self, servers: Servers, parser: Parser) -> None:
        self._servers = servers
        self._parser = parser
        servers.on_change = self.follow
        self._monitors: dict[Server, Monitor] = {}
        self._checked = self._waited_for = Draft()
        self._checked_changes = 0
        self._files_seen = 0
        self._listed: list[Problem] | None = None
        self._files: DraftTransaction | None = None
        self._emit: Emit | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def news(self, files: DraftTransaction, emit: Emit) -> str:
        self._files, self._emit = files, emit
        if len(files.seen) != self._files_seen:
            self._warm_up(files)
        if files.committed is not self._checked:
            self._check(files)
        if files.committed is not self._waited_for:
            self._waited_for = files.committed
            if waits := {wait: each for each in self._concerned(files) if (wait := each.worth_waiting_for())}:
                for late in (await asyncio.wait(waits, timeout=STEP_SECONDS))[1]:
                    waits[late].note_overrun()
        return self._report()

    async def settle(self, files: DraftTransaction, emit: Emit) -> str:
        self._files, self._emit = files, emit
        unknown = any(not (each.is_complete or each.is_busy) for each in self._concerned(files))
        if unknown or self._is_outdated(files):
            self._check(files)
        monitors = self._concerned(files)
        if busy := [each.work for each in monitors if each.work and each.is_busy]:
            await asyncio.wait(busy, timeout=END_SECONDS)
        for each in monitors:
            name = each.server.profile.name
            if not each.is_complete and not each.server.unusable:
                emit(
                    Notice(
                        text=f"{name} has not finished checking the draft, so errors may be missing from the proposal."
                    )
                )
            elif each.verdict and each.verdict.is_limited:
                self._servers.warn(
                    f"{name} checked only the {MAX_DEPENDENTS} files likeliest to depend on the draft."
                )
        return self._report()

    def follow(self) -> None:
        """Something has changed, perhaps with no run under way. The errors that are listed must not outlast it."""
        if self._listed and self._files:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(RECHECK_SECONDS, self._recheck, self._files)

    def _monitor(self, server: Server) -> Monitor:
        if server not in self._monitors:
            self._monitors[server] = Monitor(server, self._list)
        return self._monitors[server]

    async def close(self) -> None:
        self._files = self._emit = None
        if self._timer:
            self._timer.cancel()
        if busy := [each.work for each in self._monitors.values() if each.work]:
            for work in busy:
                work.cancel()
            await asyncio.wait(busy)

    def _is_outdated(self, files: DraftTransaction) -> bool:
        return files.committed is not self._checked or self._servers.changes != self._checked_changes

    def _recheck(self, files: DraftTransaction) -> None:
        if self._is_outdated(files):
            self._check(files)
            if not self._concerned(files):
                self._list()

    def _warm_up(self, files: DraftTransaction) -> None:
        self._files_seen = len(files.seen)
        for path, file in files.seen.items():
            for server in self._servers.of(path) if file else ():
                if server not in self._monitors:
                    self._monitor(server).warm_up(Snapshot.of(files.committed_view, self._parser), path)

    def _concerned(self, files: DraftTransaction) -> list[Monitor]:
        servers = self._servers.of_all([*files.committed.changes, *files.committed.sources])
        return [self._monitor(server) for server in servers if not server.unusable]

    def _check(self, files: DraftTransaction) -> None:
        self._checked, self._checked_changes = files.committed, self._servers.changes
        monitors = self._concerned(files)
        for each in self._monitors.values():
            if each not in monitors:
                each.clear()
        if monitors:
            snapshot = Snapshot.of(files.committed_view, self._parser)
            for each in monitors:
                each.check(snapshot, self._servers.changes)

    def _report(self) -> str:
        self._list()
        untold = {id(problem) for each in self._monitors.values() for problem in each.take_untold()}
        return told([each for each in self._current() if id(each) in untold], HEADING) if untold else ""

    def _current(self) -> list[Problem]:
        monitors = sorted(self._monitors.values(), key=lambda each: each.server.profile.is_linter)
        return merged(each.verdict.problems for each in monitors if each.verdict)

    def _list(self) -> None:
        if self._emit is None:
            return
        for text in self._servers.take_warnings():
            self._emit(Notice(text=text, level="warning"))
        current = self._current()[:MAX_LISTED]
        # The first verdict is given even if it is empty: a session that was resumed may list older errors.
        is_first = self._listed is None and any(each.verdict for each in self._monitors.values())
        if is_first or current != (self._listed or []):
            self._listed = current
            self._emit(ProblemsFound(problems=current))


def merged(lists: Iterable[Sequence[Problem]]) -> list[Problem]:
    """Where two servers complain of one line, the first one's words are enough."""
    problems: list[Problem] = []
    for each in lists:
        taken = {(problem.path, problem.line) for problem in problems if problem.severity == "error"}
        problems += [problem for problem in each if (problem.path, problem.line) not in taken]
    return sorted(problems, key=lambda problem: (problem.path, problem.line))


def told(problems: Sequence[Problem], heading: str, limit: int = MAX_TOLD) -> str:
    lines = [
        f"{each.path}:{each.line}: {'warning: ' * (each.severity != 'error')}{each.message} ({each.source})"
        for each in problems[:limit]
    ]
    if len(problems) > limit:
        lines.append(
            f"[{len(problems) - limit:,} more. code_info gives the diagnostics of the draft or a file.]"
        )
    return "\n".join([heading, *lines]) if lines else ""
