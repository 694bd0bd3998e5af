"""One session in the terminal, from its task to the exit status."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from galley.app.client import Client
from galley.app.items import Note, Update
from galley.app.review import Review
from galley.app.session import Session
from galley.app.wire import to_wire
from galley.errors import GalleyError
from galley.events import Applied, Event, ProposalChanged
from galley.task import Task
from galley.terminal import status
from galley.terminal.keyboard import StopError
from galley.terminal.progress import Progress
from galley.terminal.proposal import show_hunks, show_summary
from galley.terminal.review import Reviewer
from galley.terminal.screen import Screen
from galley.terminal.unattended import apply_if_sound, print_patch
from galley.text.display import visible
from galley.text.format import count

_STATUSES = {"done": status.DONE, "cancelled": status.CANCELLED, "failed": status.FAILED}


@dataclass(frozen=True)
class Options:
    interactive: bool
    yes: bool = False
    json: bool = False
    demo: bool = False
    """For `galley demo`: no advice on coming back, since its folder is temporary. `yes` shows the hunks."""


def has_terminal() -> bool:
    """Whether someone can be asked. A job in the background would be stopped for trying."""
    if not all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        return False
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


class Terminal:
    def __init__(self, client: Client, screen: Screen, options: Options) -> None:
        self._client = client
        self._screen = screen
        self._options = options
        self._progress = Progress(screen, unattended=not options.interactive)
        self._work: asyncio.Task[int] | None = None
        self._stopped_with: int | None = None
        self._output_fault: OSError | None = None
        self._applied = False
        client.subscribe(self._print_event)
        client.follow(self._show)

    async def run(self, open_session: Callable[[], Session], task: Task | None) -> int:
        """Carry out the task and offer its draft. Without a task, offer the draft that the session has."""
        try:
            session = open_session()
            self._work = asyncio.create_task(self._attend(session, task))
            _on_signals(self._stop)
            try:
                exit_status = await self._work
            except (asyncio.CancelledError, StopError):
                exit_status = self._stopped_with or status.CANCELLED
                session.runner.cancel()
                await session.runner.wait()
            # After a hang-up or a closed pipe there is nobody to tell.
            with contextlib.suppress(OSError):
                self._advise(session)
            if self._output_fault:
                raise self._output_fault
            return exit_status
        finally:
            await self._client.app.close()

    def _stop(self, exit_status: int) -> None:
        if self._stopped_with is None and self._work:
            self._stopped_with = exit_status
            self._work.cancel()

    def _show(self, update: Update) -> None:
        # The review says for itself how an accept or a discard went.
        items = [item for item in update.items if not (isinstance(item, Note) and item.is_decision)]
        if not self._options.json:
            with self._writing():
                self._progress.show(replace(update, items=items))

    def _print_event(self, event: Event) -> None:
        self._applied |= isinstance(event, Applied)
        if self._options.json and not isinstance(event, ProposalChanged):
            with self._writing():
                print(json.dumps(to_wire(event)), flush=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Output that cannot be written, as to a closed pipe, stops the run."""
        try:
            yield
        except OSError as error:
            self._output_fault = error
            self._stop(status.FAILED)

    async def _attend(self, session: Session, task: Task | None) -> int:
        options, screen, settings = self._options, self._screen, self._client.settings
        review = self._client.review(session)
        reviewer = Reviewer(review, screen, self._progress) if options.interactive else None
        earlier = session.runner.last_run
        if task:
            self._client.run(session, task)
            if not (options.json or options.demo):
                screen.print(("dim", f"{settings.model} · session {session.id}"))
            await (reviewer.follow() if reviewer else session.runner.wait())
        proposal = await review.proposal()
        sound = True
        if task and (settings.mode == "ask" or not proposal.files):
            self._without_review(session)
        elif not proposal.files:
            screen.paragraph(f"Session {session.id} has no pending draft. Give it a task to go on.")
        elif reviewer and not options.yes:
            sound = await reviewer.review()
        else:
            sound = await self._unattended(review)
        ran = session.runner.last_run if session.runner.last_run is not earlier else None
        if ran and options.json and ran.reason:
            screen.paragraph(ran.reason)
        return (ran and _STATUSES.get(ran.outcome, status.LIMIT)) or (status.DONE if sound else status.FAILED)

    async def _unattended(self, review: Review) -> bool:
        """Print the patch or, with `--yes`, apply it. False if the draft needs a review."""
        options, screen, gate = self._options, self._screen, await review.gate()
        if not options.json:
            show_summary(screen, gate.proposal)
        if options.demo:
            show_hunks(screen, gate.proposal)
        if options.yes:
            return await apply_if_sound(review, gate, screen)
        if not options.json:
            print_patch(review, gate, screen)
        return not gate.obstacle

    def _without_review(self, session: Session) -> None:
        ran = session.runner.last_run
        if self._options.json or not ran or ran.outcome != "done":
            return
        if self._client.settings.mode == "edit":
            self._screen.print(("dim", "The draft is empty, so there is nothing to review."))
        elif not sys.stdout.isatty():
            # An answer or a plan is the result of its run, so a redirection gets it.
            print(visible(ran.summary), flush=True)

    def _advise(self, session: Session) -> None:
        if self._options.demo:
            return
        screen, last_run = self._screen, session.runner.last_run
        if self._applied:
            screen.print(("dim", "To take it back: galley revert"))
        with contextlib.suppress(GalleyError):
            if pending := len(self._client.review(session).hunks(None)):
                text = (
                    f"The draft keeps {count(pending, 'hunk')}. To review: galley run --session {session.id}"
                )
                screen.print(("dim", text))
        if last_run and last_run.outcome != "done" and last_run.steps:
            screen.print(("dim", f'To go on: galley run --session {session.id} "go on"'))


def _on_signals(stop: Callable[[int], None]) -> None:
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(stop, status.CANCELLED))
        return
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` asks for a hang-up to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, stop, 128 + number)
