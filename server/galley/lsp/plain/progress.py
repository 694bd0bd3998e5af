"""Standard work-done progress: one line that says what a session is doing."""

import asyncio
import os

from lsprotocol import types as lsp

from galley.app.session import Session
from galley.lsp.peer import Peer
from galley.text.display import one_line

CREATE_SECONDS = 10
REPORT_SECONDS = 0.1


class Progress:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._shown: dict[Session, tuple[str, asyncio.Event]] = {}
        """For each busy session: its progress token, and an event that is set when its state changes."""
        cancel = lsp.WINDOW_WORK_DONE_PROGRESS_CANCEL
        peer.connection.on_notification(cancel, lsp.WorkDoneProgressCancelParams, self._cancel)

    def state_changed(self, session: Session) -> None:
        if session in self._shown:
            self._shown[session][1].set()
        elif session.transcript.state.busy and self._peer.quirks.shows_progress:
            self._shown[session] = f"galley-{os.urandom(4).hex()}", asyncio.Event()
            self._peer.connection.spawn(self._report(session, *self._shown[session]))

    def _cancel(self, params: lsp.WorkDoneProgressCancelParams) -> None:
        for session, (token, _) in self._shown.items():
            if token == params.token:
                session.runner.cancel()

    async def _report(self, session: Session, token: str, changed: asyncio.Event) -> None:
        connection, create = self._peer.connection, lsp.WorkDoneProgressCreateParams(token)
        answer = await connection.try_request(lsp.WINDOW_WORK_DONE_PROGRESS_CREATE, create, CREATE_SECONDS)

        def send(
            value: lsp.WorkDoneProgressBegin | lsp.WorkDoneProgressReport | lsp.WorkDoneProgressEnd,
        ) -> None:
            value.message = one_line(session.transcript.state.activity)
            if answer is not None:
                connection.notify(lsp.PROGRESS, lsp.ProgressParams(token, value))

        send(lsp.WorkDoneProgressBegin(title="Galley", cancellable=True))
        while session.transcript.state.busy:
            changed.clear()
            send(lsp.WorkDoneProgressReport(cancellable=True))
            await asyncio.sleep(REPORT_SECONDS)
            await changed.wait()
        send(lsp.WorkDoneProgressEnd())
        del self._shown[session]
