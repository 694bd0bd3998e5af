"""One conversation, with its draft and its log. Its parts are wired together here."""

import asyncio
import time
from typing import TYPE_CHECKING, Any

from galley import events
from galley.app.items import Prompt
from galley.app.journal import Journal
from galley.app.questions import Questions
from galley.app.review import Findings
from galley.app.runner import Runner
from galley.apply.deliver import Applier
from galley.apply.plan import draft_after_rewind
from galley.checks.results import Evidence
from galley.draft.discards import Discards
from galley.draft.transaction import DraftTransaction
from galley.errors import GalleyError, UsageError
from galley.tools.jobs import Jobs

if TYPE_CHECKING:
    from galley.app.app import App

# Typing changes the proposal at every key. Fronts hear of it at most this often.
REFRESH_SECONDS = 0.05


class Session:
    def __init__(self, app: "App", session_id: str) -> None:
        self.id = session_id
        self.opened = time.time()
        self.app = app
        self.chosen: dict[str, Any] = {}
        """Settings that the user chose for this session, which win over those of any client."""
        self._refresh: asyncio.TimerHandle | None = None
        self.journal = journal = Journal(app, session_id, lambda fault: self.runner.abort(fault))
        self.transcript = journal.transcript
        self.files = DraftTransaction(app.workspace, journal.emit)
        self.evidence = Evidence(app.watcher, self.files)
        self.applier = Applier(self.files, journal.emit, journal.keep)
        self.findings = Findings(self.files)
        self.discards = Discards()
        self.jobs = Jobs(self.files, journal.emit, app.watcher.start)
        self.questions = Questions(
            journal.emit,
            app.workspace.policy.roots[0],
            app.grants[session_id],
            lambda: any(client.can_ask for client in app.clients),
        )
        self.runner: Runner = Runner(self)
        parts = (
            self.files,
            self.applier,
            self.evidence,
            self.findings,
            self.discards,
            self.jobs,
            self.runner,
        )
        journal.observers += [part.observe for part in parts] + [self._keep_choices]
        journal.restore()
        if self.runner.last_run and self.runner.last_run.time >= self.opened:
            # The journal has just ended a run that a crash left open.
            self.runner.inbox.report_held()
        self.jobs.end_interrupted()
        journal.observers.append(self._observe)
        app.workspace.listeners.append(self._file_changed)
        app.watcher.follow(self.files.committed.changes)
        self.applier.recover()

    @property
    def is_idle(self) -> bool:
        is_applying = self.applier.is_preparing or self.applier.is_busy
        return not (self.runner.busy or self.runner.is_comparing or is_applying or self.jobs.any_running)

    @property
    def question(self) -> Prompt | None:
        """The question that has waited longest."""
        waiting = {question.id for question in self.questions.waiting}
        return next((prompt for prompt in self.transcript.waiting if prompt.question in waiting), None)

    async def next_question(self, shown: Prompt | None = None) -> Prompt | None:
        """Wait until `question` is no longer the one `shown`, or the work has ended. Then return it."""
        ended = asyncio.create_task(self.runner.wait())
        try:
            while self.question == shown and not ended.done():
                changes: list[asyncio.Future[Any]] = [ended, self.questions.next_change()]
                await asyncio.wait(changes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            ended.cancel()
        return self.question

    def rewind(self, run: str) -> None:
        """Take the conversation and the draft back to just before `run`. No file changes."""
        if self.runner.running:
            raise GalleyError("Cancel the run before you rewind.")
        if run not in self.runner.history.run_starts:
            raise UsageError(f"This session has no run {run!r} to rewind to.")
        self.journal.emit(events.Rewound(to=run))
        self.files.rewind(run, lambda draft: draft_after_rewind(draft, self.applier.applied_since(run)))

    async def stop(self, *, closing: bool = False) -> None:
        """Cancel its work, and wait for that to end. Its jobs go on, unless it is `closing`."""
        self.runner.cancel(closing=closing)
        await self.runner.wait()
        await self.runner.compared()
        await self.applier.finish_writing()
        if closing:
            await self.jobs.stop_all("stopped with its session")

    def close(self) -> asyncio.Task[None]:
        """Close an idle session's log. The result ends its processes."""
        if self._refresh:
            self._refresh.cancel()
        self.app.workspace.listeners.remove(self._file_changed)
        self.journal.close()
        return asyncio.create_task(self.runner.toolbox.close())

    def _keep_choices(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted | events.SettingsStored):
            self.chosen = event.chosen
        elif isinstance(event, events.ModeChanged):
            self.chosen = self.chosen | {"mode": event.mode}

    def _observe(self, event: events.Event) -> None:
        if isinstance(event, events.DraftChanged):
            self.app.watcher.follow(event.changes)
        if isinstance(
            event,
            events.DraftChanged
            | events.CheckFinished
            | events.Compared
            | events.SetupFinished
            | events.ProblemsFound
            | events.Applied
            | events.Reverted,
        ):
            self._schedule_refresh(0)

    def _file_changed(self, path: str) -> None:
        self.applier.notice(path)
        self.jobs.files_changed()
        draft = self.files.committed
        if path in draft.changes or path in draft.sources or (draft.changes and self.evidence.results):
            self._schedule_refresh(REFRESH_SECONDS)

    def _schedule_refresh(self, delay: float) -> None:
        def refresh() -> None:
            self._refresh = None
            self.journal.emit(events.ProposalChanged(revision=self.files.revision))

        self._refresh = self._refresh or asyncio.get_running_loop().call_later(delay, refresh)
