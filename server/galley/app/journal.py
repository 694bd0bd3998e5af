"""The one way that a session's events take: into the log, to the parts derived from it, and to the front."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from galley import events
from galley.app.screening import screen
from galley.app.transcript import Transcript
from galley.app.wording import INTERRUPTED
from galley.changes import File
from galley.errors import GalleyError
from galley.events import AnyEvent, ApplyStarted, Event
from galley.store.log import LogWriter, read_log
from galley.store.outputs import Outputs

if TYPE_CHECKING:
    from galley.app.app import App


class Journal:
    def __init__(self, app: "App", session: str, on_fault: Callable[[GalleyError], None]) -> None:
        self.run = ""
        self.observers: list[Callable[[Event], None]] = []
        self.transcript = Transcript(session, lambda path: app.workspace.policy.display(path))
        self._seq = 0
        self._app = app
        self._session = session
        self._on_fault = on_fault
        self._path = app.store.path_of(session)
        self._release = app.store.hold(session)
        try:
            self._stored = read_log(self._path, exact=True) if self._path.exists() else None
        except GalleyError:
            self._release()
            raise
        self.outputs = Outputs(app.store.outputs_of(session))
        self._log = LogWriter(
            self._path, session, app.workspace.policy.roots, self._stored, app.workspace.redactor
        )

    def restore(self) -> None:
        """Give the observers what the log holds, once."""
        stored, self._stored = self._stored.events if self._stored else [], None
        try:
            for event in stored:
                self._seq = event.seq = event.seq or self._seq + 1
                self.run = event.run
                self._observe(event)
                self.transcript.add(event)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            self.close()
            raise GalleyError(f"The session log {self._path} is damaged: its events do not fit.") from error
        self._end_interrupted([event for event in stored if event.run == self.run])

    def past(self) -> list[AnyEvent]:
        """The logged events that fronts show, for one that comes late."""
        return [event for event in read_log(self._path).events if event.shown] if self._path.exists() else []

    def emit(self, event: Event) -> None:
        self._seq += 1
        event.session, event.run, event.time, event.seq = self._session, self.run, time.time(), self._seq
        screen(event, self._app.workspace)
        # No file may change unless the intent is on disk. Any other event is written later if need be.
        intent = isinstance(event, ApplyStarted | events.SetupStarted)
        if event.logged:
            try:
                self._log.append(event, durable=intent)
            except GalleyError as fault:
                if intent:
                    raise
                self._on_fault(fault)
        update = self.transcript.add(event)
        self._observe(event)
        self._app.publish(event, update)

    def keep(self, file: File) -> None:
        """Log a file's content ahead of the event that has it, so that one with thousands is quick to emit."""
        self._log.keep(file)

    def close(self) -> None:
        self._log.close()
        self._release()

    def _observe(self, event: Event) -> None:
        if event.logged and not event.helper:
            for observer in self.observers:
                observer(event)

    def _end_interrupted(self, last_run: Sequence[Event]) -> None:
        """End the questions, checks and run that a crash left open, so that the session is at rest."""
        for prompt in self.transcript.waiting:
            if self.transcript.state.running or prompt.kind != "plan":
                self.emit(events.QuestionAnswered(id=prompt.question, answer=None))
        ended = {
            event.id for event in last_run if isinstance(event, events.CheckFinished | events.SetupFinished)
        }
        for event in last_run:
            if isinstance(event, events.SetupStarted) and event.id not in ended:
                output = "Galley stopped during this command, which may be half done. It is not run again."
                self.emit(
                    events.SetupFinished(id=event.id, command=event.command, exit_code=None, output=output)
                )
            if isinstance(event, events.CheckStarted) and event.id not in ended:
                self.emit(
                    events.CheckFinished(
                        id=event.id,
                        command=event.command,
                        exit_code=None,
                        output="Galley stopped during this check.",
                        configured=True,
                        started=event.time,
                        content={},
                        cancelled=True,
                    )
                )
        if self.transcript.state.running:
            steps = sum(isinstance(event, events.ReplyFinished) for event in last_run)
            usage = self.transcript.state.usage
            self.emit(
                events.RunFinished(
                    outcome="cancelled", reason=INTERRUPTED, interrupted=True, steps=steps, usage=usage
                )
            )
