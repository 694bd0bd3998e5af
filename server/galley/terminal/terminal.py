"""One session in the terminal, from its task to the exit status."""

import asyncio
import contextlib
import json
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from galley.app.items import Note, Update
from galley.app.service import Listener, Opened, Service, Status
from galley.errors import GalleyError
from galley.task import Task
from galley.terminal import status
from galley.terminal.input import Follower
from galley.terminal.keyboard import Keyboard, StopError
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
    has_task: bool = True
    rewind: str | None = None
    yes: bool = False
    json: bool = False
    demo: bool = False
    """For `galley demo`: no advice on coming back, since its folder is temporary. `yes` shows the hunks."""


class Terminal:
    def __init__(self, screen: Screen, options: Options) -> None:
        self._screen = screen
        self._options = options
        self._progress = Progress(screen, unattended=not options.interactive)
        self._work: asyncio.Task[int] | None = None
        self._stopped_with: int | None = None
        self._output_fault: OSError | None = None
        self._has_run = self._has_applied = False

    async def run(self, open_service: Callable[[Listener], Awaitable[Service]]) -> int:
        """See the task through and offer its draft. Without a task, offer the draft that the session has."""
        service = await open_service(self)
        try:
            self._work = asyncio.create_task(self._attend(service))
            on_signals(self._stop)
            try:
                exit_status = await self._work
            except (asyncio.CancelledError, StopError):
                exit_status = self._stopped_with or status.CANCELLED
                await service.stop()
            # After a hang-up or a closed pipe there is nobody to tell.
            with contextlib.suppress(OSError):
                self._advise(await service.status())
            if self._output_fault:
                raise self._output_fault
            return exit_status
        finally:
            await service.close()

    def opened(self, opened: Opened) -> None:
        for warning in opened.warnings:
            self._screen.paragraph(warning, "yellow")
        if self._options.rewind:
            self._screen.paragraph(f"Rewound to just before run {self._options.rewind}. No file has changed.")

    def update(self, update: Update) -> None:
        options, state = self._options, update.state
        self._has_applied |= any(isinstance(item, Note) and item.topic == "accept" for item in update.items)
        with self._writing():
            if state and state.running and not self._has_run:
                self._has_run = True
                if not (options.json or options.demo):
                    self._screen.print(("dim", f"{state.model} · session {update.session}"))
            if not options.json:
                self._progress.show(update)

    def event(self, event: dict[str, Any]) -> None:
        with self._writing():
            print(json.dumps(event), flush=True)

    def proposal_changed(self) -> None:
        """The review fetches the proposal before each question."""

    def _stop(self, exit_status: int) -> None:
        if self._stopped_with is None and self._work:
            self._stopped_with = exit_status
            self._work.cancel()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Output that cannot be written, as to a closed pipe, stops the run."""
        try:
            yield
        except OSError as error:
            self._output_fault = error
            self._stop(status.FAILED)

    async def _attend(self, service: Service) -> int:
        options, screen, keyboard = self._options, self._screen, Keyboard(self._screen)

        async def steer(line: str) -> None:
            if not (await service.attention()).running:
                raise GalleyError("No run is under way, so that was not sent. The review takes a follow-up.")
            await service.send(Task(line))

        follower = Follower(service, screen, keyboard, self._progress, steer, "Ctrl-C")
        reviewer = Reviewer(service, screen, keyboard, follower)
        await (follower.follow(reviewer.review) if options.interactive else service.wait())
        proposal, now, sound = await service.proposal(), await service.status(), True
        if options.has_task and (now.choices.mode == "ask" or not proposal.files):
            self._without_review(now)
        elif not proposal.files:
            screen.paragraph(f"Session {now.session} has no pending draft. Give it a task to go on.")
        elif options.interactive and not options.yes:
            sound = await reviewer.review()
        else:
            sound = await self._unattended(service)
        ran = (await service.status()).last_run if self._has_run else None
        if ran and options.json and ran.reason:
            screen.paragraph(ran.reason)
        return (ran and _STATUSES.get(ran.outcome, status.LIMIT)) or (status.DONE if sound else status.FAILED)

    async def _unattended(self, service: Service) -> bool:
        """Print the patch or, with `--yes`, apply it. False if the draft needs a review."""
        options, screen, gate = self._options, self._screen, await service.gate(self._options.yes)
        if not options.json:
            show_summary(screen, gate.proposal)
        if options.demo:
            show_hunks(screen, gate.proposal)
        if options.yes:
            return await apply_if_sound(service, gate, screen)
        if not options.json:
            await print_patch(service, gate, screen)
        return not gate.obstacle

    def _without_review(self, now: Status) -> None:
        if self._options.json or not now.last_run or now.last_run.outcome != "done":
            return
        if now.choices.mode == "edit":
            self._screen.print(("dim", "The draft is empty, so there is nothing to review."))
        elif not sys.stdout.isatty():
            # An answer or a plan is the result of its run, so a redirection gets it.
            print(visible(now.last_run.summary), flush=True)

    def _advise(self, now: Status) -> None:
        if self._options.demo:
            return
        screen, again = self._screen, f"galley run {'--editor ' * bool(now.editor)}--session {now.session}"
        if self._has_applied:
            screen.print(
                (
                    "dim",
                    f"To take it back: revert in {now.editor}"
                    if now.editor
                    else "To take it back: galley revert",
                )
            )
        if now.hunks:
            screen.print(("dim", f"The draft keeps {count(now.hunks, 'hunk')}. To review: {again}"))
        if now.last_run and now.last_run.outcome != "done" and now.last_run.steps:
            screen.print(("dim", f'To go on: {again} "go on"'))


def on_signals(stop: Callable[[int], object]) -> None:
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(stop, status.CANCELLED))
        return
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` asks for a hang-up to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, stop, 128 + number)
