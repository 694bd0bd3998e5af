"""Bare `galley`: task after task in one session, in the editor's server if there is one."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from galley import __version__
from galley.app.items import Ending, Message, Note, Prompt, State, Update
from galley.app.link import EditorGoneError
from galley.app.service import Listener, Opened, Service, Status
from galley.errors import GalleyError
from galley.proposal import Proposal
from galley.task import Task
from galley.terminal import status
from galley.terminal.composer import Composer, Suggestions
from galley.terminal.input import Follower, unless
from galley.terminal.keyboard import StopError, legend
from galley.terminal.progress import Progress
from galley.terminal.proposal import TONES, show_hunks, show_summary
from galley.terminal.review import Reviewer
from galley.terminal.screen import Screen, Span
from galley.terminal.terminal import on_signals
from galley.text.format import count, dollars

SHOWN_DIFF_LINES = 80
"""A longer diff waits for the review, so that it does not push the reply out of sight."""

_KEYS = """\
Enter sends. Ctrl-J or Alt-Enter starts a new line, and Ctrl-G opens $EDITOR.
Tab completes @path and /command. Up and Ctrl-R find what you sent before.
Typing during a run steers it. Esc stops it, and Ctrl-D leaves."""
_NO_KEY = (
    "There is no API key. Get one at https://platform.claude.com/settings/keys, then use /login, or set "
    "ANTHROPIC_API_KEY. To watch Galley work without one, use /demo."
)

Connect = Callable[[Listener, str | None], Awaitable[Service]]
"""Opens the service. The second argument names the session to go on with, after an editor has gone."""


class Conversation:
    def __init__(self, screen: Screen, connect: Connect, history: Path) -> None:
        self._screen = screen
        self._connect = connect
        self._service: Service | None = None
        self._progress = Progress(screen, conversation=True)
        suggestions = Suggestions(lambda: self._ready().commands(), lambda: self._ready().paths())
        self._composer = Composer(screen, history, suggestions, self._status_line, self._interrupt)
        self._session = ""
        self._state = State()
        self._status: Status | None = None
        self._proposal = Proposal(evidence="")
        self._printed_items: set[str] = set()
        self._printed_hunks: set[str] = set()
        self._decision: Note | None = None
        """An accept or a discard in the editor, which is printed once all its parts have come."""
        self._is_deciding = False
        self._worked, self._outdated = asyncio.Event(), asyncio.Event()
        self._background: set[asyncio.Task[Any]] = set()

    async def run(self) -> int:
        talk = asyncio.create_task(self._talk())
        on_signals(lambda number: self._interrupt() if number == status.CANCELLED else talk.cancel())
        try:
            with contextlib.suppress(StopError, asyncio.CancelledError):
                await talk
        finally:
            for task in self._background:
                task.cancel()
            if self._service:
                await self._service.close()
        # After a hang-up there is nobody to tell.
        with contextlib.suppress(OSError):
            self._say_goodbye()
        return status.DONE

    def opened(self, opened: Opened) -> None:
        """Show a session's latest run, as far as it has not been shown."""
        snapshot, screen = opened.transcript, self._screen
        if snapshot.session != self._session:
            if self._session or snapshot.items:
                screen.gap()
                screen.print(
                    ("dim", f"── {'Session' if snapshot.items else 'New session'} {snapshot.session}")
                )
            self._progress.forget()
            self._session, self._printed_items, self._printed_hunks = snapshot.session, set(), set()
        for warning in opened.warnings:
            screen.paragraph(warning, "yellow")
        tasks = [item for item in snapshot.items if isinstance(item, Message) and item.starts_run]
        latest = snapshot.items[snapshot.items.index(tasks[-1]) :] if tasks else []
        items = [item for item in latest if item.id not in self._printed_items]
        self._show(Update(session=snapshot.session, seq=snapshot.seq, items=items, state=snapshot.state))
        self._worked.set()

    def update(self, update: Update) -> None:
        self._show(update)
        for item in update.items:
            ends = isinstance(item, Ending) and item.outcome != "cancelled"
            if ends or (isinstance(item, Prompt) and item.waiting):
                self._screen.send("\a")

    def event(self, event: dict[str, Any]) -> None:
        """A conversation asks for none."""

    def proposal_changed(self) -> None:
        if self._decision and not self._is_deciding:
            self._screen.paragraph(self._decision.text, "dim")
        self._decision = None
        self._outdated.set()

    def _show(self, update: Update) -> None:
        self._printed_items.update(item.id for item in update.items)
        for item in update.items:
            if isinstance(item, Note) and item.is_decision and not self._is_deciding:
                self._decision = item
        self._progress.show(update)
        if state := update.state:
            if state.busy:
                self._worked.set()
            if (state.busy, state.model, state.mode) != (
                self._state.busy,
                self._state.model,
                self._state.mode,
            ):
                self._outdated.set()
            self._state = state
        self._composer.redraw()

    async def _talk(self) -> None:
        self._screen.print(("bold", "Galley"), ("dim", f" {__version__} · /help lists the commands and keys"))
        async with self._composer.shown():
            while True:
                service = self._service = await self._connect(self, self._session or None)
                self._spawn(self._check_key(service))
                try:
                    await unless(self._converse(service), self._keep_status(service))
                except EditorGoneError:
                    self._service = self._status = None
                    self._screen.gap()
                    self._screen.paragraph("The editor has gone. The conversation goes on here.", "yellow")

    async def _converse(self, service: Service) -> None:
        async def take(line: str) -> None:
            await self._take(service, reviewer, line)

        follower = Follower(service, self._screen, self._composer, self._progress, take, "Esc")
        reviewer = Reviewer(service, self._screen, self._composer, follower)
        while True:
            try:
                if self._worked.is_set():
                    await follower.follow(reviewer.review)
                    self._worked.clear()
                    await self._offer(service)
                hint = (
                    "Enter reviews the draft, /apply applies it"
                    if self._proposal.files
                    else "What should Galley do?"
                )
                line = await unless(self._composer.read(lambda: [[]], hint), self._worked.wait())
                if line or (line == "" and self._proposal.files):
                    await take(line or "/review")
            except EditorGoneError:
                raise
            except GalleyError as error:
                self._screen.paragraph(str(error), "red")

    async def _take(self, service: Service, reviewer: Reviewer, line: str) -> None:
        if line.startswith("/"):
            self._screen.gap()
            self._screen.brief(("cyan", "> "), ("dim", line.partition("\n")[0]))
        self._is_deciding = True
        try:
            match line:
                case "/quit":
                    raise StopError
                case "/review" | "/apply":
                    await self._decide(service, reviewer, everything=line == "/apply")
                case "/login" | "/demo":
                    async with self._composer.aside():
                        await (
                            await asyncio.create_subprocess_exec(sys.executable, "-m", "galley", line[1:])
                        ).wait()
                case _ if (said := await service.command(line)) is None:
                    await service.send(Task(line))
                case _ if said:
                    self._screen.paragraph(f"{said}\n\n{_KEYS}" if line == "/help" else said, mark="  ")
        finally:
            self._is_deciding = False
            self._outdated.set()

    async def _decide(self, service: Service, reviewer: Reviewer, *, everything: bool) -> None:
        proposal = await service.proposal(False)
        if not proposal.files:
            raise GalleyError("The draft is empty.")
        try:
            if not everything or any(hunk.conflict for hunk in proposal.hunks):
                await reviewer.review()
            elif await self._confirm(proposal := await service.proposal()):
                await reviewer.apply(proposal, None)
        except StopError:
            self._screen.print(("dim", "Put off. The draft is kept, and /review takes it up again."))
        self._proposal = await service.proposal(False)
        if not (await service.attention()).busy:
            self._worked.clear()

    async def _confirm(self, proposal: Proposal) -> bool:
        """Ask before `/apply`, unless the user has seen every hunk and no check speaks against them."""
        if unseen := any(hunk.id not in self._printed_hunks for hunk in proposal.hunks):
            self._print_hunks(proposal)
        if not unseen and proposal.verdict not in ("failed", "stale"):
            return True
        question: list[Span] = [("bold", proposal.evidence)]
        return (
            await self._composer.choose(lambda: [[], question, legend({"y": "apply", "n": "not now"})]) == "y"
        )

    async def _offer(self, service: Service) -> None:
        """After work, show the proposal, with its diff if that is new and short."""
        proposal = self._proposal = await service.proposal(False)
        is_new = any(hunk.id not in self._printed_hunks for hunk in proposal.hunks)
        if proposal.files and (is_new or self._state.mode == "edit"):
            if is_new and sum(hunk.diff.count("\n") for hunk in proposal.hunks) <= SHOWN_DIFF_LINES:
                self._print_hunks(proposal)
            show_summary(self._screen, proposal)

    def _print_hunks(self, proposal: Proposal) -> None:
        show_hunks(self._screen, proposal, self._printed_hunks)
        self._printed_hunks.update(hunk.id for hunk in proposal.hunks)

    async def _keep_status(self, service: Service) -> None:
        while True:
            self._outdated.clear()
            self._status = await service.status()
            with contextlib.suppress(GalleyError):
                self._proposal = await service.proposal(False)
            self._composer.redraw()
            await unless(self._outdated.wait(), service.lost())

    async def _check_key(self, service: Service) -> None:
        if not await service.warm_up():
            self._screen.paragraph(_NO_KEY, "yellow")

    def _status_line(self) -> list[Span]:
        if self._status is None:
            return [("dim", "  Starting")]
        state, choices, proposal = self._state, self._status.choices, self._proposal
        facts: list[Span] = [
            ("dim", f"{choices.model.removeprefix('claude-')} {choices.effort or ''}".strip())
        ]
        mode = state.mode if state.running else choices.mode
        facts.append(("dim" if mode == "edit" else "cyan", mode))
        if self._status.editor:
            facts.append(("cyan", f"in {self._status.editor}"))
        if state.context_tokens and state.context_window:
            facts += [
                ("dim", dollars(state.cost)),
                ("dim", f"context {state.context_tokens / state.context_window:.0%}"),
            ]
        if proposal.files:
            verdict = proposal.verdict.replace("commands", "untested").replace("_", " ")
            facts.append((TONES[proposal.tone][0], f"{count(len(proposal.hunks), 'hunk')}, {verdict}"))
        if state.jobs:
            facts.append(("cyan", count(len(state.jobs), "job")))
        return ["  ", *[span for fact in facts for span in (("dim", " · "), fact)][1:]]

    def _say_goodbye(self) -> None:
        if self._state.busy and self._status and self._status.editor:
            self._screen.print(("dim", f"The run goes on in {self._status.editor}."))
        if self._printed_items:
            kept = f"The draft keeps {count(len(self._proposal.hunks), 'hunk')}. " * bool(
                self._proposal.files
            )
            self._screen.print(("dim", f"{kept}To go on: galley --session {self._session}"))

    def _interrupt(self) -> bool:
        if self._state.busy and self._service:
            self._spawn(self._service.stop())
        return self._state.busy

    def _ready(self) -> Service:
        if self._service is None:
            raise GalleyError("Galley is still starting.")
        return self._service

    def _spawn(self, work: Awaitable[object]) -> None:
        async def quietly() -> None:
            with contextlib.suppress(EditorGoneError):
                await work

        self._background.add(task := asyncio.create_task(quietly()))
        task.add_done_callback(self._background.discard)
