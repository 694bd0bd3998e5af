"""A session's work in the background: one run, or one round of checks, at a time."""

import asyncio
import contextlib
import contextvars
import dataclasses
import logging
import os
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any

from galley import events
from galley.agent.agent import Agent, Hooks
from galley.agent.compaction import compact
from galley.agent.history import History
from galley.agent.inbox import Inbox
from galley.agent.limits import Budget, RunEnded
from galley.agent.notifications import Notifications
from galley.agent.supervision import Run
from galley.app.setup import Setup
from galley.app.toolbox import Toolbox
from galley.app.wording import CLOSED
from galley.checks.run import Checks
from galley.errors import GalleyError
from galley.settings import Mode
from galley.task import Task
from galley.workspace.environ import OF_CLIENT

if TYPE_CHECKING:
    from galley.app.client import Client
    from galley.app.session import Session

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, session: "Session") -> None:
        self.history = History()
        self.last_run: events.RunFinished | None = None
        self.running = self.is_setting_up = False
        self.client: Client | None = None
        """The one that started the latest work, whose settings and approvals it has."""
        self._session = session
        self._journal = session.journal
        self._notifications = Notifications(session.files)
        self.inbox = Inbox(session.journal.emit)
        self.toolbox = Toolbox(session)
        self._next: dict[str, tuple[Task, Client]] = {}
        """Tasks that wait for a run of their own: they are in another mode, or came while this one was stopping."""
        self._work: asyncio.Task[None] | None = None
        self._comparing: asyncio.Task[None] | None = None
        """The extra runs for a draft's tests. They go on behind the proposal, so nobody waits for them."""
        self._is_stopping = self._is_closing = False
        self._fault: GalleyError | None = None

    @property
    def busy(self) -> bool:
        """Whether a run or a round of checks is under way."""
        return self._work is not None and not self._work.done()

    @property
    def is_comparing(self) -> bool:
        return self._comparing is not None and not self._comparing.done()

    def observe(self, event: events.Event) -> None:
        self.history.observe(event)
        self.inbox.observe(event)
        self._notifications.observe(event)
        self.toolbox.observe(event)
        if isinstance(event, events.RunFinished):
            self.last_run = event
        elif isinstance(event, events.DraftChanged) and not self._session.files.committed.changes:
            self._stop_comparing()

    def submit(self, task: Task, client: "Client") -> None:
        """Start a run, steer the one under way, or queue the task if it cannot join that one."""
        is_apart = self._is_stopping or self._next or task.mode not in (None, self.history.run_mode)
        if self.is_setting_up or (self.running and is_apart):
            self._next[self.inbox.add(task, queued=True)] = task, client
        elif not self.running:
            self._start_run(task, client)
        else:
            self.inbox.add(task)
            self._journal.emit(events.Steered(text=task.text, attached=self._attached(task)))

    def check(self, hunks: Sequence[str] | None, client: "Client") -> None:
        async def check() -> None:
            await client.editor.fetch(None)
            await (checks := self._checks(client)).run(hunks, again=True)
            await checks.compare(hunks, on_request=True)

        if self.running:
            raise GalleyError("A run is under way, and the checks follow when it ends.")
        self.start_round("Checking", check, client)

    def compact(self, client: "Client") -> None:
        """Start replacing the conversation's older turns with a summary."""

        async def summarise() -> None:
            context = self.toolbox.context(client, self.history.run_mode)
            settings, before = context.settings, self.history.now.tokens
            model = self._session.app.model_for(settings)
            await compact(
                Agent(model, settings.model, {}, self.history, Budget(settings), context, Hooks()), recent=0
            )
            if self.history.now.tokens == before:
                raise GalleyError("The model gave no summary, so the conversation is as it was. Try again.")

        if self.running:
            raise GalleyError("A run is under way. It compacts the conversation by itself when it must.")
        if len(self.history.now.settled) < 2:
            raise GalleyError("There is nothing to compact yet.")
        self.start_round("Summarising the conversation", summarise, client)

    async def set_up(self, setup: Setup, client: "Client") -> None:
        """Run it, and wait for its end. It goes on if the caller is cancelled, and a new task waits for it."""

        def resume(_: object) -> None:
            self.is_setting_up = False
            self.inbox.report_held()
            self._start_queued()

        if self.running or self.is_setting_up:
            setup.outcome = "The set-up did not start, because the session is busy."
            return
        self.start_round(
            "Setting up",
            lambda: setup.run(self.toolbox.commands(client), self._checks(client), self._journal.emit),
            client,
        )
        assert self._work
        self.is_setting_up = True
        self._work.add_done_callback(resume)
        await _after(self._work)

    def start_round(self, activity: str, work: Callable[[], Awaitable[object]], client: "Client") -> None:
        """Start work outside a run, in place of any other such work. A failure becomes a notice."""

        async def do_round(earlier: asyncio.Task[None] | None) -> None:
            self._session.questions.while_waiting = contextlib.nullcontext
            try:
                await _after(earlier)
                self._journal.emit(events.RoundStarted(activity=activity))
                await work()
            except Exception as error:  # noqa: BLE001 - the user is told
                self._journal.emit(events.Notice(text=_in_words(error), level="error"))
            finally:
                self._journal.emit(events.RoundFinished())

        if self.is_setting_up:
            raise GalleyError("The set-up is running. Wait for it to end, or cancel it.")
        self.cancel()
        self._start(do_round(self._work), client)

    def cancel(self, *, closing: bool = False) -> None:
        """`closing` says that Galley is the cause, not the user."""
        self._next = {}
        self.inbox.unqueue()
        self._stop_comparing()
        # A second cancel would interrupt the clean-up after the first.
        if self._work and not self._is_stopping:
            self._is_stopping, self._is_closing = True, closing
            # A task that is cancelled before its first line would never report its end.
            asyncio.get_running_loop().call_soon(self._work.cancel)

    def abort(self, fault: GalleyError) -> None:
        if self.running and not self._fault:
            self._fault = fault
            self.cancel()

    async def wait(self) -> events.RunFinished | None:
        """Wait until the run, or the checks, have ended. The result is how the last run did."""
        while self._work and not self._work.done():
            await asyncio.wait([self._work])
        return self.last_run

    async def compared(self) -> None:
        """Wait until the extra runs behind the proposal have ended."""
        await _after(self._comparing)

    async def compare(self, hunks: Sequence[str] | None, client: "Client") -> None:
        """Make the comparisons that those runs left out, and wait for them."""
        await self.compared()
        self._start_comparing(self._checks(client).compare(hunks, on_request=True), client)
        await self.compared()
        if not self._comparing or self._comparing.cancelled() or self._comparing.exception():
            raise GalleyError("The draft's tests could not be compared with yours. Try again.")

    def _start_comparing(self, work: Coroutine[Any, Any, None], client: "Client") -> None:
        def log_fault(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._journal.emit(events.Notice(text=_in_words(error), level="error"))

        self._comparing = self._spawn(work, client)
        self._comparing.add_done_callback(log_fault)

    def _stop_comparing(self) -> None:
        if self._comparing and not self._comparing.cancelling():
            self._comparing.cancel()

    def _start(self, work: Coroutine[Any, Any, None], client: "Client") -> None:
        self._work, self._is_stopping = self._spawn(work, client), False

    def _spawn(self, work: Coroutine[Any, Any, None], client: "Client") -> asyncio.Task[None]:
        self.client, self._session.questions.allowed = client, client.allowed
        context = contextvars.copy_context()
        context.run(OF_CLIENT.set, client.environment)
        return asyncio.create_task(work, context=context)

    def _start_run(self, task: Task, client: "Client") -> None:
        """Its start and its task are logged at once, so that a message that follows comes after them."""
        settings = client.configuration_for(self._session).settings
        mode, previous_mode = task.mode or settings.mode, self.history.now.mode
        self.cancel()
        self.running, self._fault = True, None
        self._start(self._run(client, mode, previous_mode, self._work), client)
        self._journal.run = os.urandom(16).hex()
        self._journal.emit(
            events.RunStarted(
                task=task.text,
                mode=mode,
                model=settings.model,
                effort=settings.effort,
                chosen=self._session.chosen,
                attached=self._attached(task),
            )
        )
        self.inbox.start_with(dataclasses.replace(task, mode=mode))

    async def _run(
        self, client: "Client", mode: Mode, previous_mode: Mode, earlier: asyncio.Task[None] | None
    ) -> None:
        settings = client.configuration_for(self._session).settings
        budget = Budget(settings)
        self._session.questions.while_waiting = budget.waiting_for_user
        outcome: events.Outcome = "done"
        summary = reason = ""
        try:
            async with budget.timed():
                await _after(earlier)
                context = self.toolbox.context(client, mode)
                if settings.check:
                    # Whether a result still holds is then known at once, and needs no scan at the end.
                    self._session.app.watcher.start()
                run = Run(context, self.inbox, self._notifications, checks := self._checks(client))
                summary = await run.carry_out(
                    self._session.app.model_for(settings), self.history, budget, previous_mode
                )
            self._start_comparing(checks.compare(on_request=False), client)
        except RunEnded as ended:
            outcome, reason = ended.outcome, str(ended)
        except asyncio.CancelledError:
            outcome, reason = (
                ("failed", str(self._fault))
                if self._fault
                else ("cancelled", CLOSED if self._is_closing else "You cancelled it.")
            )
        except Exception as error:  # noqa: BLE001 - the user is told
            outcome, reason = "failed", _in_words(error)
        self._session.files.rollback()
        finished = events.RunFinished(
            outcome=outcome,
            interrupted=reason == CLOSED,
            summary=summary,
            reason=reason,
            steps=budget.steps,
            usage=budget.usage,
        )
        self.inbox.report_held()
        self.running = False
        self._journal.emit(finished)
        self._start_queued()

    def _start_queued(self) -> None:
        waiting, self._next = self._next, {}
        for message in waiting:
            self.inbox.remove(message)
        for each in waiting.values():
            self.submit(*each)

    def _attached(self, task: Task) -> list[str]:
        return task.attached(self._session.app.workspace.policy.display)

    def _checks(self, client: "Client") -> Checks:
        return Checks(
            self.toolbox.commands(client), self._session.files, self._session.evidence, self._journal.emit
        )


async def _after(earlier: asyncio.Task[None] | None) -> None:
    if earlier and not earlier.done():
        await asyncio.wait([earlier])


def _in_words(error: BaseException) -> str:
    if isinstance(error, GalleyError | RunEnded):
        return str(error)
    log.debug("Internal error", exc_info=error)
    return f"Galley hit an internal error, and the draft is kept: {error!r}"
