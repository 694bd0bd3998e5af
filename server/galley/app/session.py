"""One conversation, with its draft and its log."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Literal

from galley.agent.skills import expand_prompt
from galley.agent.task import MAX_TASK_CHARACTERS, Task
from galley.app.interrupted import close_interrupted
from galley.app.journal import Journal
from galley.app.questions import Questions
from galley.app.review import Review
from galley.app.runner import Runner
from galley.app.services import Services
from galley.apply.deliver import Applier
from galley.checks.results import Evidence
from galley.draft.transaction import DraftTransaction
from galley.errors import GalleyError, UsageError
from galley.events import (
    AnyEvent,
    Applied,
    CheckFinished,
    DraftChanged,
    Event,
    ProblemsFound,
    ProposalChanged,
    Reverted,
    Rewound,
    RunFinished,
)

# Typing changes the proposal at every key. Fronts hear of it at most this often.
REFRESH_SECONDS = 0.05


class Session:
    def __init__(self, services: Services, session_id: str) -> None:
        self.id = session_id
        self._services = services
        self._journal = journal = Journal(services, session_id, self.abort)
        self.transcript = journal.transcript
        self._refresh: asyncio.TimerHandle | None = None
        self._evidence = Evidence(services.watcher)
        self.files = DraftTransaction(services.workspace, journal.emit)
        self._applier = Applier(self.files, journal.emit)
        self.review = Review(
            session_id,
            self.files,
            self._applier,
            services.editor,
            self._evidence,
            journal.emit,
            lambda: services.settings,
        )
        self.questions = Questions(
            journal.emit,
            services.workspace.policy.roots[0],
            interactive=services.interactive,
            allowed=services.allowed,
        )
        self._runner = Runner(services, journal, self.files, self.questions, self._evidence)
        parts = (self.files, self._applier, self._evidence, self.review, self._runner)
        journal.observers += [part.observe for part in parts]
        close_interrupted(journal, journal.restore())
        journal.observers.append(self._observe)
        services.workspace.listeners.append(self._file_changed)
        services.watcher.follow(self.files.committed.changes)
        self._applier.catch_up()

    @property
    def running(self) -> bool:
        return self._runner.running

    @property
    def last_run(self) -> RunFinished | None:
        return self._runner.last_run

    def past_events(self) -> list[AnyEvent]:
        return self._journal.past()

    def run(self, task: Task) -> None:
        """Start a run, or steer the one under way. It returns at once."""
        if not task.text.strip():
            raise UsageError("The task is empty. Say what Galley should do.")
        if len(task.text) > MAX_TASK_CHARACTERS:
            raise UsageError(
                f"A task has at most {MAX_TASK_CHARACTERS:,} characters. Put the rest in a file."
            )
        self._runner.submit(
            dataclasses.replace(task, prompt=expand_prompt(self._services.workspace, task.text))
        )

    async def wait(self) -> RunFinished | None:
        """Until the run, or the checks, have ended."""
        await self._runner.wait()
        return self.last_run

    def cancel(self) -> None:
        """The draft so far is kept."""
        self._runner.cancel()

    def abort(self, fault: GalleyError) -> None:
        """End the run under way as failed."""
        self._runner.abort(fault)

    def check(self, hunks: Sequence[str] | None = None) -> None:
        """Start the checks on the workspace plus these hunks. It returns at once."""
        if not self._services.settings.check:
            raise UsageError('No check is configured. Add one to galley.toml, such as check = ["pytest"].')
        self.review.hunks(hunks)
        self._runner.check(hunks)

    def resolve(self, hunk_id: str, take: Literal["mine", "draft", "redo"]) -> None:
        file, hunk = self.review.conflict(hunk_id)
        if take == "draft":
            self.review.overrule(hunk_id)
            return
        self.review.discard([hunk_id], "It conflicted with their own change.")
        if take == "redo":
            text = (
                f"Your change to {file.path} conflicted with mine. Make it again on top of my text, and keep what "
                f"I wrote. Below, - is my text and + is your version, which lacks my change.\n{hunk.diff}"
            )
            self.run(Task(text, mode="edit"))

    def rewind(self, run: str) -> None:
        """Take the conversation and the draft back to just before `run`. No file changes."""
        if self.running:
            raise GalleyError("Cancel the run before you rewind.")
        if run not in self._runner.history.run_starts:
            raise UsageError(f"This session has no run {run!r} to rewind to.")
        self._journal.emit(Rewound(to=run))
        self.files.rewind(run)

    def rest(self) -> None:
        """Unless it is at work, give back what its next run can set up again."""
        self._runner.rest()

    async def close(self) -> None:
        await self._runner.close()
        await self._applier.finish_writing()
        if self._refresh:
            self._refresh.cancel()
        with contextlib.suppress(ValueError):
            self._services.workspace.listeners.remove(self._file_changed)
        self._journal.close()

    def _observe(self, event: Event) -> None:
        if isinstance(event, DraftChanged):
            self._services.watcher.follow(event.changes)
        if isinstance(event, DraftChanged | CheckFinished | ProblemsFound | Applied | Reverted):
            self._schedule_refresh(0)

    def _file_changed(self, path: str) -> None:
        self._applier.notice(path)
        draft = self.files.committed
        if path in draft.changes or path in draft.sources or (draft.changes and self._evidence.results):
            self._schedule_refresh(REFRESH_SECONDS)

    def _schedule_refresh(self, delay: float) -> None:
        def refresh() -> None:
            self._refresh = None
            self._journal.emit(ProposalChanged(revision=self.files.revision))

        self._refresh = self._refresh or asyncio.get_running_loop().call_later(delay, refresh)
