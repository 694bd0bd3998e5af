"""Tells the model and the proposal of the errors that the draft introduces."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Coroutine, Iterable, Sequence

from galley.draft.draft import Draft
from galley.draft.transaction import DraftTransaction
from galley.errors import GalleyError
from galley.events import Emit, Notice, Problem, ProblemsFound
from galley.intel.dependents import MAX_DEPENDENTS
from galley.intel.diagnosis import Diagnoser, Findings, file_problems
from galley.intel.parsing import Parser
from galley.intel.server_pool import ServerPool
from galley.intel.server_process import ServerProcess
from galley.intel.snapshot import Snapshot
from galley.process.cancellation import stop

STEP_SECONDS = 1.5
"""How long a step waits for the first findings of a server that is warm, and was this quick the last time."""
END_SECONDS = 10.0
MAX_TOLD = 20
MAX_LISTED = 200
REFRESH_SECONDS = 1.0
HEADING = "Your draft introduces these errors. Fix them, unless an edit that you plan will:"


class ProblemReporter:
    """Each server diagnoses the draft in a background task, which starts again when the draft changes."""

    def __init__(self, servers: ServerPool, parser: Parser, files: DraftTransaction, emit: Emit) -> None:
        self._files = files
        self._emit = emit
        self._servers = servers
        self._parser = parser
        servers.on_change = self.follow
        self._diagnosers: dict[ServerProcess, Diagnoser] = {}
        self._tasks: dict[ServerProcess, asyncio.Task[None]] = {}
        self._findings: dict[ServerProcess, Findings | None] = {}
        """The latest from each server that the draft concerns, with the main servers first."""
        self._slow: set[ServerProcess] = set()
        self._diagnosed, self._changes_seen = Draft(), 0
        self._told: Counter[tuple[str, str]] = Counter()
        self._listed: list[Problem] | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def after_step(self) -> str:
        """The draft's errors that the model has not been told. It waits only for servers that are warm and quick."""
        for path, file in self._files.seen.items():
            for server in self._servers.of(path) if file else ():
                if server not in self._tasks:
                    self._start(server, self._warm_up(server, path))
        if self._files.committed is not self._diagnosed:
            started = self._diagnose()
            if waits := {started[each]: each for each in started.keys() - self._slow if each.is_warm}:
                self._slow.update(
                    waits[late] for late in (await asyncio.wait(waits, timeout=STEP_SECONDS))[1]
                )
        return self._untold()

    async def before_end(self) -> str:
        """The same at the end of a run, where it waits for every server, and for longer."""
        if self._is_outdated() or any(self._tasks[each].done() for each in self._unfinished()):
            self._diagnose()
        if busy := [self._tasks[each] for each in self._unfinished()]:
            await asyncio.wait(busy, timeout=END_SECONDS)
        for server, findings in self._findings.items():
            name = server.profile.name
            if server in self._unfinished():
                text = (
                    f"{name} has not finished checking the draft, so errors may be missing from the proposal."
                )
                self._emit(Notice(text=text))
            elif findings and findings.is_truncated:
                self._servers.warn(
                    f"{name} checked only the {MAX_DEPENDENTS} files likeliest to depend on the draft."
                )
        return self._untold()

    def follow(self) -> None:
        """Diagnose again shortly after a change, also between runs, so that no listed error is out of date."""
        if self._timer:
            self._timer.cancel()
        if self._listed:
            self._timer = asyncio.get_running_loop().call_later(REFRESH_SECONDS, self._refresh)

    async def close(self) -> None:
        self._listed = None
        self.follow()
        await stop([*self._tasks.values()])

    def _is_outdated(self) -> bool:
        return self._files.committed is not self._diagnosed or self._servers.changes != self._changes_seen

    def _unfinished(self) -> list[ServerProcess]:
        return [
            each
            for each, found in self._findings.items()
            if not (each.unusable or (found and found.is_final))
        ]

    def _refresh(self) -> None:
        if self._is_outdated() and not self._diagnose():
            self._list()

    def _start(self, server: ServerProcess, work: Coroutine[None, None, None]) -> None:
        if server in self._tasks:
            self._tasks[server].cancel()
        self._tasks[server] = asyncio.create_task(work, name=f"diagnose with {server.profile.name}")

    async def _warm_up(self, server: ServerProcess, path: str) -> None:
        """Make the server load the project while the model decides on its edit."""
        with contextlib.suppress(GalleyError):
            await file_problems(server, Snapshot.of(self._files.committed_view, self._parser), path)

    def _diagnose(self) -> dict[ServerProcess, asyncio.Future[None]]:
        """Start on the current draft. Each future is cancelled at that server's first findings, or its failure."""
        draft = self._diagnosed = self._files.committed
        self._changes_seen = self._servers.changes
        for server in self._findings:
            self._tasks[server].cancel()
        servers = self._servers.of_all([*draft.changes, *draft.sources])
        self._findings = {each: None for each in servers if not each.unusable}
        started = {each: asyncio.Future[None]() for each in self._findings}
        for server, first in started.items():
            self._start(server, self._collect(server, first))
        return started

    async def _collect(self, server: ServerProcess, first: asyncio.Future[None]) -> None:
        diagnoser = self._diagnosers.setdefault(server, Diagnoser(server))
        deadline = time.monotonic() + STEP_SECONDS
        try:
            snapshot = Snapshot.of(self._files.committed_view, self._parser)
            async for findings in diagnoser.diagnose(snapshot, self._servers.changes):
                self._findings[server] = findings
                if time.monotonic() < deadline:
                    self._slow.discard(server)
                first.cancel()
                self._list()
        except GalleyError:
            self._list()
        finally:
            first.cancel()

    def _untold(self) -> str:
        """An error that went away and came back is told again; one that only moved is not."""
        earlier, self._told, untold = self._told, Counter(), []
        for problem in self._list():
            key = problem.path, problem.message
            self._told[key] += 1
            if self._told[key] > earlier[key]:
                untold.append(problem)
        if self._unfinished():
            self._told |= earlier
        return format_problems(untold, HEADING)

    def _list(self) -> list[Problem]:
        """Bring the proposal's list up to date, and return all the errors that are known."""
        known = [each.problems for each in self._findings.values() if each]
        problems = merged(known)
        # The first list is sent even if it is empty: a session that was resumed may list older errors.
        if (self._listed is None and known) or problems[:MAX_LISTED] != (self._listed or []):
            self._listed = problems[:MAX_LISTED]
            self._emit(ProblemsFound(problems=self._listed))
        return problems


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
