"""One ACP session. A turn is a run and then its review, unless a question needs words for an answer."""

import asyncio
import contextlib
from collections.abc import Sequence

import acp
from acp import schema
from acp.schema import StopReason

from galley.acp.choices import config_options
from galley.acp.files import ClientFiles
from galley.acp.incoming import Content, task_from
from galley.acp.outbox import Outbox, TurnCancelledError
from galley.acp.review import Reviewer
from galley.acp.updates import Translator
from galley.app import commands
from galley.app.client import Client
from galley.app.items import Choices, Ending, Prompt, Update
from galley.errors import GalleyError, UsageError
from galley.events import Event, ModeChanged, ReplyDropped, RunStarted, SettingsChosen
from galley.task import Task
from galley.text.display import one_line

# A client drops updates for a session that it has not been told of yet.
ANNOUNCE_SECONDS = 0.1

_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")


class SignInError(GalleyError):
    """There is no key, or it was refused."""


class Conversation:
    def __init__(self, connection: acp.Client, client: Client, files: ClientFiles) -> None:
        self.app, self.session = client.app, client.session()
        self._warnings = list(client.configuration.warnings)
        self._client, self._files = client, files
        self._review = client.review(self.session)
        self._outbox = Outbox(connection, self.session.id)
        self._translator = Translator(files.locate)
        self._reviewer = Reviewer(self._review, self._files, self._outbox)
        self._turn: asyncio.Task[StopReason] | None = None
        self._delivered: Task | None = None
        """The latest message that a turn has handed to the session."""
        self._cancels = 0
        self._last_stop = ""
        """The API's stop reason for the reply that the run gave up on."""
        self._client.subscribe(self._observe)
        self._client.follow(self._show)
        self._client.model.warm_up()

    @property
    def choices(self) -> Choices:
        return self._client.choices(self.session)

    def choose(self, setting: str, value: object) -> None:
        self._client.choose(self.session, {setting: value})

    def announce_commands(self) -> None:
        offered = [
            schema.AvailableCommand(name=one_line(name, None), description=text, input=_input_of(name))
            for name, text in commands.described(self.app).items()
            if name not in commands.TERMINAL_ONLY
        ]
        update = schema.AvailableCommandsUpdate(available_commands=offered)
        asyncio.get_running_loop().call_later(ANNOUNCE_SECONDS, self._outbox.put, update)

    async def replay(self) -> None:
        self._outbox.put(*self._translator.replay(self.session.transcript.snapshot()))
        if self._review.hunks(None):
            self._outbox.say("This session has a pending draft. `/review` offers it.")
        await self._outbox.sent()

    async def prompt(self, content: Sequence[Content]) -> StopReason:
        task = task_from(content, self.choices.mode, self.app)
        if self._turn and not (self._turn.done() or self._turn.cancelling()) and self.session.runner.running:
            if commands.parse(self.app, task.text):
                raise GalleyError("A run is under way. Send that command when it has ended.")
            self._client.run(self.session, task)
        else:
            # A message sent instead of an answer to the review is a follow-up, and the draft stays.
            cancels = self._cancels
            await self._end_turn()
            if self._cancels != cancels:
                self._hold_if_undelivered(task)
                await self._outbox.sent()
                return "cancelled"
            self._turn = asyncio.create_task(self._take_turn(task))
            self._turn.add_done_callback(lambda _: self._hold_if_undelivered(task))
        turn = self._turn
        try:
            await asyncio.wait([turn])
        except asyncio.CancelledError:
            self.cancel()
            raise
        await self._outbox.sent()
        return "cancelled" if turn.cancelled() else turn.result()

    def cancel(self) -> None:
        """Stop the turn, and any message that waits behind it. The draft so far is kept."""
        self._cancels += 1
        self._interrupt()

    async def close(self) -> None:
        self.cancel()
        await self._end_turn()
        await self.app.close_session(self.session.id)
        self._client.close()

    def _hold_if_undelivered(self, task: Task) -> None:
        """A cancel, or the next message, can end a turn while it still waits for the editor's unsaved text."""
        with contextlib.suppress(GalleyError):
            if task is not self._delivered and not commands.parse(self.app, task.text):
                self._client.hold(self.session, task)

    def _interrupt(self) -> None:
        self.session.runner.cancel()
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def _end_turn(self) -> None:
        while self._turn and not self._turn.done():
            self._interrupt()
            await asyncio.wait([self._turn])

    def _show(self, update: Update) -> None:
        if update.session == self.session.id:
            self._outbox.put(*self._translator.updates(update, self.session.transcript.items))

    def _observe(self, event: Event) -> None:
        if event.session != self.session.id:
            return
        if isinstance(event, ModeChanged | SettingsChosen):
            self._outbox.put(schema.CurrentModeUpdate(current_mode_id=event.mode))
            self._outbox.put(schema.ConfigOptionUpdate(config_options=config_options(self.choices)))
        elif isinstance(event, RunStarted):
            self._last_stop = ""
        elif isinstance(event, ReplyDropped) and event.retry_in is None and not event.helper:
            self._last_stop = event.stop_reason

    async def _take_turn(self, task: Task) -> StopReason:
        while self._warnings:
            self._outbox.say(self._warnings.pop(0))
        try:
            await self._files.fetch()
            if await self._command(task.text):
                return "end_turn"
            draft, waiting = self.session.files.committed, self.session.question
            self._delivered = task
            if waiting:
                self._client.answer(self.session, waiting.question, task.text.strip(), task)
            else:
                self._client.run(self.session, task)
            if not await self._follow():
                return "end_turn"
            return await self._conclude(may_forget=not waiting and self.session.files.committed is draft)
        except (asyncio.CancelledError, TurnCancelledError):
            await self.session.stop()
            return "cancelled"

    async def _command(self, line: str) -> bool:
        """Carry out a `/command`, and say how it went. False if the line is none."""
        try:
            if (parsed := commands.parse(self.app, line)) is None:
                return False
            match parsed[0]:
                case "review" | "apply":
                    commands.require_draft(self._review)
                    await self._reviewer.review()
                case "revert":
                    await self._reviewer.revert()
                case "help":
                    self._outbox.say(f"```\n{commands.listing(self.app, commands.TERMINAL_ONLY)}\n```")
                case name if name in commands.TERMINAL_ONLY:
                    raise UsageError(f"/{name} is for the terminal. Use your editor's own control.")
                case name if said := await commands.perform(self._review, line):
                    self._outbox.say(said.replace("\n", "  \n"))
                case name if await self._follow() and name == "check":
                    self._outbox.say((await self._review.proposal(shown=False)).evidence)
        except UsageError as error:
            self._outbox.say(str(error))
        return True

    async def _follow(self) -> bool:
        """Put the work's questions to the user until it ends. False if the next message must answer one."""
        try:
            while prompt := await self.session.next_question():
                if not await self._ask(prompt):
                    return False
        except GalleyError:
            await self.session.stop()
            raise
        return True

    async def _ask(self, prompt: Prompt) -> bool:
        if prompt.offers_review:
            self._outbox.say(prompt.title)
            await self._reviewer.review()
        # A question of that kind is only the offer: its command was approved in advance.
        answer = "allow" if prompt.kind == "review" else await self._outbox.ask_question(prompt)
        await self._files.fetch()
        if answer is not None and prompt == self.session.question:
            self.session.questions.answer(prompt.question, answer)
        return answer is not None

    async def _conclude(self, *, may_forget: bool) -> StopReason:
        """Offer the draft, and give the turn's stop reason.

        A client takes `refusal` to mean that the turn is forgotten. So that needs `may_forget`: nothing is lost.
        """
        finished, stop = self.session.runner.last_run, self._last_stop
        assert finished, "A run has just ended."
        if finished.outcome == "cancelled":
            return "cancelled"
        if stop == "refusal" and may_forget:
            self.session.rewind(finished.run)
            self._outbox.say("The model declined, so this turn is left out of the conversation.")
            return "refusal"
        if finished.outcome == "failed" and stop not in ("refusal", *_OUT_OF_TOKENS):
            ending = next(
                item for item in reversed(self.session.transcript.items.values()) if isinstance(item, Ending)
            )
            raise (SignInError if ending.needs_key else GalleyError)(finished.reason)
        if finished.reason:
            self._outbox.say(finished.reason)
        if self.choices.mode == "edit":
            await self._reviewer.review()
        if stop in _OUT_OF_TOKENS:
            return "max_tokens"
        if finished.outcome == "limit":
            spent = finished.usage.tokens >= self._client.settings.max_tokens
            return "max_tokens" if spent else "max_turn_requests"
        return "end_turn"


def _input_of(command: str) -> schema.AvailableCommandInput | None:
    """The hint for a command's argument. Without one, a client may send the command at once."""
    if command in commands.COMMANDS and not commands.COMMANDS[command].argument:
        return None
    return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="optional words"))
