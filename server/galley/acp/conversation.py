"""One ACP session. A turn is a run and then its review, unless a question needs words for an answer."""

import asyncio
from collections.abc import Collection, Sequence

from acp import Client, schema
from acp.schema import StopReason

from galley.acp.files import ClientFiles
from galley.acp.incoming import Content, task_from
from galley.acp.outbox import Outbox, TurnCancelledError
from galley.acp.questions import choice_for
from galley.acp.review import Reviewer
from galley.acp.updates import Translator
from galley.agent.skills import prompt_names
from galley.agent.task import Task
from galley.app.app import App
from galley.app.configuration import Configuration
from galley.errors import GalleyError
from galley.events import Event, Question, ReplyDropped, RunStarted
from galley.insight.telemetry import attach
from galley.model.client import AnthropicModel
from galley.settings import Mode, Permission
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
    def __init__(
        self,
        client: Client,
        file_system: schema.FileSystemCapabilities,
        folders: Sequence[str],
        configuration: Configuration,
        allowed: Collection[Permission],
        session_id: str | None,
    ) -> None:
        self.mode: Mode = configuration.settings.mode
        self._warnings = list(configuration.warnings)
        self._files = ClientFiles(client, file_system, folders)
        model = AnthropicModel(configuration.settings)
        self._app = App(
            folders, configuration, editor=self._files, allowed=allowed, make_model=lambda _: model
        )
        self.session = self._app.new_session() if session_id is None else self._app.session(session_id)
        self._files.attach(self.session)
        self._outbox = Outbox(client, self.session.id)
        self._translator = Translator(self._files.locate, lambda name: model.limits(name).context_window)
        self._reviewer = Reviewer(self.session, self._files, self._outbox)
        self._asked = asyncio.Event()
        self._turn: asyncio.Task[StopReason] | None = None
        self._cancels = 0
        self._last_stop = ""
        """The API's stop reason for the reply that the run gave up on."""
        self._app.subscribe(self._observe)
        attach(self._app)
        self._app.warm_up()
        self._app.map_workspace()

    def announce_commands(self) -> None:
        described = dict.fromkeys(prompt_names(self._app.workspace), "A reusable prompt") | _COMMANDS
        commands = [
            schema.AvailableCommand(name=one_line(name, None), description=text, input=_input_of(name))
            for name, text in described.items()
        ]
        update = schema.AvailableCommandsUpdate(available_commands=commands)
        asyncio.get_running_loop().call_later(ANNOUNCE_SECONDS, self._outbox.put, update)

    def resume(self) -> None:
        for event in self.session.past_events():
            self._translator.count(event)

    async def replay(self) -> None:
        self._outbox.put(*self._translator.replay(self.session.past_events()))
        if self.session.review.hunks(None):
            self._outbox.say("This session has a pending draft. `/review` offers it.")
        await self._outbox.sent()

    async def prompt(self, content: Sequence[Content]) -> StopReason:
        task = task_from(content, self.mode, self._app.workspace.policy)
        if self._turn and not (self._turn.done() or self._turn.cancelling()) and self.session.running:
            self.session.run(task)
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
        """The draft so far is kept. A message that still waits for the turn before it is cancelled too."""
        self._cancels += 1
        self._interrupt()

    async def close(self) -> None:
        self.cancel()
        await self._end_turn()
        await self._app.close()

    def _interrupt(self) -> None:
        self.session.cancel()
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def _end_turn(self) -> None:
        while self._turn and not self._turn.done():
            self._interrupt()
            await asyncio.wait([self._turn])

    def _observe(self, event: Event) -> None:
        self._outbox.put(*self._translator.updates(event))
        if isinstance(event, Question):
            self._asked.set()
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
            draft, waiting = self.session.files.committed, self.session.questions.waiting
            if waiting:
                self._answer(waiting[0], task.text.strip())
            else:
                self.session.run(task)
            if not await self._follow():
                return "end_turn"
            return await self._conclude(may_forget=not waiting and self.session.files.committed is draft)
        except (asyncio.CancelledError, TurnCancelledError):
            await self._stop()
            return "cancelled"

    async def _stop(self) -> None:
        self.session.cancel()
        await self.session.wait()
        self._outbox.put(*self._translator.stopped())

    async def _command(self, name: str, argument: str) -> None:
        review = self.session.review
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
            self.session.check()
            await self._follow()
            self._outbox.say((await review.proposal(shown=False)).evidence)

    async def _follow(self) -> bool:
        """Whether the run, or the checks, have ended. If not, the next message answers a question."""
        ended = asyncio.create_task(self.session.wait())
        try:
            while not ended.done():
                self._asked.clear()
                if waiting := self.session.questions.waiting:
                    if not await self._ask(waiting[0]):
                        return False
                    continue
                asked = asyncio.create_task(self._asked.wait())
                try:
                    await asyncio.wait([ended, asked], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    asked.cancel()
        except GalleyError:
            await self._stop()
            raise
        finally:
            ended.cancel()
        return True

    async def _ask(self, question: Question) -> bool:
        if question.kind == "review":
            # The command's own approval follows, and can still call it off.
            self._outbox.say(question.text)
            await self._reviewer.review()
            answer: str | None = "allow"
        else:
            answer = await choice_for(question, self._outbox)
        if answer is not None and question in self.session.questions.waiting:
            await self._files.fetch()
            self._answer(question, answer)
        return answer is not None

    def _answer(self, question: Question, answer: str) -> None:
        self.session.questions.answer(question.id, answer)
        if question.kind == "plan" and answer == "approve":
            self.mode = "edit"
            self._outbox.put(schema.CurrentModeUpdate(current_mode_id=self.mode))

    async def _conclude(self, *, may_forget: bool) -> StopReason:
        """`refusal` tells the client that the turn is forgotten, which must cost no edit and no earlier turn."""
        finished, stop = self.session.last_run, self._last_stop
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
            spent = finished.usage.tokens >= self._app.settings.max_tokens
            return "max_tokens" if spent else "max_turn_requests"
        return "end_turn"


def _input_of(command: str) -> schema.AvailableCommandInput | None:
    """A client may send a command at once unless it is said to take words."""
    if command in _COMMANDS and command != "discard":
        return None
    return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="optional words"))
