"""Standard work-done progress: one line that says what a session is doing."""

import asyncio
import os
from dataclasses import dataclass

from lsprotocol import types as lsp

from galley.app.session import Session
from galley.lsp.peer import Peer
from galley.text.display import one_line

CREATE_SECONDS = 10
REPORT_SECONDS = 0.1


@dataclass
class _Work:
    token: str
    has_begun: bool = False
    is_shown: bool = False
    """False if the editor refused it."""
    due: asyncio.TimerHandle | None = None


class Progress:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._work: dict[Session, _Work] = {}
        cancel = lsp.WINDOW_WORK_DONE_PROGRESS_CANCEL
        peer.connection.on_notification(cancel, lsp.WorkDoneProgressCancelParams, self._cancel)

    def state_changed(self, session: Session) -> None:
        work, is_busy = self._work.get(session), session.transcript.state.busy
        if work is None and is_busy and self._peer.quirks.shows_progress:
            self._work[session] = _Work(f"galley-{os.urandom(4).hex()}")
            self._peer.connection.spawn(self._begin(session))
        elif work and work.has_begun:
            # A message follows a question and an end. Editors show both in one line, so a late report would wipe it.
            if not is_busy or session.transcript.waiting:
                self._report(session)
            elif not work.due:
                work.due = asyncio.get_running_loop().call_later(REPORT_SECONDS, self._report, session)

    def _cancel(self, params: lsp.WorkDoneProgressCancelParams) -> None:
        for session, work in self._work.items():
            if work.token == params.token:
                session.runner.cancel()

    async def _begin(self, session: Session) -> None:
        work, create = self._work[session], lsp.WINDOW_WORK_DONE_PROGRESS_CREATE
        params = lsp.WorkDoneProgressCreateParams(work.token)
        work.is_shown = await self._peer.connection.try_request(create, params, CREATE_SECONDS) is not None
        work.has_begun = True
        self._send(session, lsp.WorkDoneProgressBegin(title="Galley", cancellable=True))
        self._report(session)

    def _report(self, session: Session) -> None:
        work = self._work[session]
        if work.due:
            work.due.cancel()
        work.due = None
        if session.transcript.state.busy:
            self._send(session, lsp.WorkDoneProgressReport(cancellable=True))
        else:
            self._send(session, lsp.WorkDoneProgressEnd())
            del self._work[session]

    def _send(
        self,
        session: Session,
        value: lsp.WorkDoneProgressBegin | lsp.WorkDoneProgressReport | lsp.WorkDoneProgressEnd,
    ) -> None:
        value.message = one_line(session.transcript.state.activity)
        if (work := self._work[session]).is_shown:
            self._peer.connection.notify(lsp.PROGRESS, lsp.ProgressParams(work.token, value))
