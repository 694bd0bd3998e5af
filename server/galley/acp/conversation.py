"""One ACP session. A turn is a run and then its review, unless a question needs words for an answer."""

import asyncio
from collections.abc import Sequence

import acp
from acp import schema
from acp.schema import StopReason

from galley.acp.files import ClientFiles
from galley.acp.incoming import Content, task_from
from galley.acp.outbox import Outbox, TurnCancelledError
from galley.acp.review import Reviewer
from galley.acp.updates import Translator
from galley.app.client import Client
from galley.app.items import Prompt, Update
from galley.errors import GalleyError
from galley.events import Event, ModeChanged, ReplyDropped, RunStarted
from galley.settings import Mode
from galley.task import Task
from galley.text.display import one_line

# A client drops updates for a session that it has not been told of yet.
ANNOUNCE_SECONDS = 0.1

_COMMANDS = {
    "review": "Offer the pending draft again",
    "check": "Run the checks on the draft",
    "discard": "Discard the pending draft; a reason may follow",
    "revert": "Take back the last apply",
}
_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")


class Conversation:
    def __init__(self, connection: acp.Client, client: Client, files: ClientFiles) -> None:
        self.mode: Mode = client.settings.mode
        self.app, self.session = client.app, client.session()
        self._warnings = list(client.configuration.warnings)
        self._client, self._files = client, files
        self._review = client.review(self.session)
        self._outbox = Outbox(connection, self.session.id)
        self._translator = Translator(files.locate, lambda name: client.model.limits(name).context_window)
        self._reviewer = Reviewer(self._review, self._files, self._outbox)
        self._turn: asyncio.Task[StopReason] | None = None
        self._cancels = 0
        self._last_stop = ""
        """The API's stop reason for the reply that the run gave up on."""
        self._client.subscribe(self._observe)
        self._client.follow(self._show)
        self._client.model.warm_up()

    def announce_commands(self) -> None:
        described = dict.fromkeys(self.app.prompt_names(), "A reusable prompt") | _COMMANDS
        commands = [
            schema.AvailableCommand(name=one_line(name, None), description=text, input=_input_of(name))
            for name, text in described.items()
        ]
        update = schema.AvailableCommandsUpdate(available_commands=commands)
        asyncio.get_running_loop().call_later(ANNOUNCE_SECONDS, self._outbox.put, update)

    async def replay(self) -> None:
        self._outbox.put(*self._translator.replay(self.session.transcript.snapshot()))
        if self._review.hunks(None):
            self._outbox.say("This session has a pending draft. `/review` offers it.")
        await self._outbox.sent()

    async def prompt(self, content: Sequence[Content]) -> StopReason:
        task = task_from(content, self.mode, self.app)
        if self._turn and not (self._turn.done() or self._turn.cancelling()) and self.session.runner.running:
            self._client.run(self.session, task)
        else:
            # A message sent instead of an answer to the review is a follow-up, and the draft stays.
            cancels = self._cancels
            await self._end_turn()
            if self._cancels != cancels:
                return "cancelled"
            self._turn = asyncio.create_task(self._take_turn(task))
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
        if isinstance(event, ModeChanged):
            self.mode = event.mode
            self._outbox.put(schema.CurrentModeUpdate(current_mode_id=self.mode))
        elif isinstance(event, RunStarted):
            self._last_stop = ""
        elif isinstance(event, ReplyDropped) and event.retry_in is None and not event.helper:
            self._last_stop = event.stop_reason

    async def _take_turn(self, task: Task) -> StopReason:
        while self._warnings:
            self._outbox.say(self._warnings.pop(0))
        name, *rest = task.text.split(maxsplit=1) or [""]
        try:
            await self._files.fetch()
            if name.startswith("/") and name[1:] in _COMMANDS:
                await self._command(name[1:], "".join(rest).strip())
                return "end_turn"
            draft, waiting = self.session.files.committed, self.session.question
            if waiting:
                self.session.questions.answer(waiting.question, task.text.strip())
            else:
                self._client.run(self.session, task)
            if not await self._follow():
                return "end_turn"
            return await self._conclude(may_forget=not waiting and self.session.files.committed is draft)
        except (asyncio.CancelledError, TurnCancelledError):
            await self.session.stop()
            return "cancelled"

    async def _command(self, name: str, argument: str) -> None:
        review = self._review
        if name == "revert":
            await self._reviewer.revert()
        elif not review.hunks(None):
            self._outbox.say("The draft is empty.")
        elif name == "review":
            await self._reviewer.review()
        elif name == "discard":
            review.discard(None, argument)
            self._outbox.say("Discarded the draft.")
        else:
            review.check()
            await self._follow()
            self._outbox.say((await review.proposal(shown=False)).evidence)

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
        if prompt.kind == "review":
            # The command's own approval follows, and can still call it off.
            self._outbox.say(prompt.title)
            await self._reviewer.review()
            answer: str | None = "allow"
        else:
            answer = await self._outbox.ask_question(prompt)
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
            raise GalleyError(finished.reason)
        if finished.reason:
            self._outbox.say(finished.reason)
        if self.mode == "edit":
            await self._reviewer.review()
        if stop in _OUT_OF_TOKENS:
            return "max_tokens"
        if finished.outcome == "limit":
            spent = finished.usage.tokens >= self._client.settings.max_tokens
            return "max_tokens" if spent else "max_turn_requests"
        return "end_turn"


def _input_of(command: str) -> schema.AvailableCommandInput | None:
    """The hint for a command's argument. Without one, a client may send the command at once."""
    if command in _COMMANDS and command != "discard":
        return None
    return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="optional words"))
