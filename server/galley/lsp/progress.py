"""Standard progress: one line that says what a session is doing."""

import asyncio
import contextlib
import os
from dataclasses import dataclass, field

from lsprotocol import types as lsp

from galley import events
from galley.checks.verdict import scope_of
from galley.lsp.client import Client
from galley.lsp.project import Project
from galley.text.display import one_line

CREATE_SECONDS = 10
REPORT_SECONDS = 0.1

_RESULTS = {0: "Passed", None: "No result"}


@dataclass
class _Work:
    message: str
    is_run: bool
    token: str = field(default_factory=lambda: f"galley-{os.urandom(4).hex()}")
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Progress:
    def __init__(self, client: Client, project: Project) -> None:
        self._connection = client.connection
        self._project = project
        self._work: dict[str, _Work] = {}
        if client.quirks.shows_progress and not client.options.events:
            project.listeners.append(self._observe)

    def cancel(self, token: object) -> None:
        for session_id, work in self._work.items():
            if work.token == token and (session := self._project.open_sessions.get(session_id)):
                session.cancel()

    def _observe(self, event: events.Event) -> None:
        message = _message(event)
        if message is None:
            return
        work, starts_run = self._work.get(event.session), isinstance(event, events.RunStarted)
        if work is None:
            if not (starts_run or isinstance(event, events.CheckStarted)):
                return
            work = self._work[event.session] = _Work(message, starts_run)
            self._connection.spawn(self._report(work))
            if not starts_run:
                self._connection.spawn(self._end_after_checks(event.session, work))
        work.message, work.is_run = one_line(message), work.is_run or starts_run
        work.changed.set()
        if isinstance(event, events.RunFinished):
            self._end(event.session)

    async def _end_after_checks(self, session_id: str, work: _Work) -> None:
        """No event says that a round of checks is over, or was cancelled."""
        if session := self._project.open_sessions.get(session_id):
            await session.wait()
        if not work.is_run:
            self._end(session_id)

    def _end(self, session_id: str) -> None:
        work = self._work.pop(session_id)
        work.ended.set()
        work.changed.set()

    async def _report(self, work: _Work) -> None:
        def send(value: object) -> None:
            self._connection.notify(lsp.PROGRESS, lsp.ProgressParams(work.token, value))

        create = lsp.WorkDoneProgressCreateParams(work.token)
        if (
            await self._connection.try_request(lsp.WINDOW_WORK_DONE_PROGRESS_CREATE, create, CREATE_SECONDS)
            is None
        ):
            return
        send(lsp.WorkDoneProgressBegin(title="Galley", cancellable=True, message=work.message))
        while await work.changed.wait() and not work.ended.is_set():
            work.changed.clear()
            send(lsp.WorkDoneProgressReport(cancellable=True, message=work.message))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(REPORT_SECONDS):
                    await work.ended.wait()
        send(lsp.WorkDoneProgressEnd(message=work.message))


def _message(event: events.Event) -> str | None:
    match event:
        case events.RunStarted():
            return "Starting"
        case events.RequestStarted():
            return f"Step {event.step}: thinking"
        case events.ToolStarted():
            return event.title
        case events.ReplyDropped(retry_in=float()):
            return f"Trying again: {event.reason}"
        case events.CheckStarted():
            return f"Checking: {event.command}"
        case events.CheckFinished(configured=True):
            return f"{_RESULTS.get(event.exit_code, 'Failed')}{scope_of(event.hunks)}: {event.command}"
        case events.Question():
            return f"Waiting for your answer: {event.text}"
        case events.QuestionAnswered():
            return "Going on"
        case events.RunFinished():
            return event.reason or "Done"
    return None
