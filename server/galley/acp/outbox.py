"""A session's messages to the client, kept in order although events come from code that cannot wait."""

import asyncio
import contextlib
import re
from collections import deque
from typing import Literal

from acp import Client, RequestError, schema

from galley.app.items import Prompt
from galley.errors import GalleyError
from galley.text.display import one_line, visible, well_formed

SessionUpdate = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.UsageUpdate
)
Detail = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
OptionKind = Literal["allow_once", "allow_always", "reject_once"]

_KINDS: dict[str, OptionKind] = {"once": "allow_once", "lasting": "allow_always", "refusal": "reject_once"}
_OWN_WORDS = "own-words"


class TurnCancelledError(Exception):
    """The user stopped the turn instead of answering."""


class Outbox:
    def __init__(self, client: Client, session_id: str) -> None:
        self._client = client
        self._session_id = session_id
        self._waiting = deque[SessionUpdate]()
        self._sending: asyncio.Task[None] | None = None

    def put(self, *updates: SessionUpdate) -> None:
        self._waiting += updates
        if self._waiting and (self._sending is None or self._sending.done()):
            self._sending = asyncio.create_task(self._send())

    def say(self, text: str) -> None:
        self.put(remark(text))

    async def sent(self) -> None:
        if self._sending:
            await asyncio.shield(self._sending)

    async def ask(self, call: schema.ToolCallStart, options: dict[str, tuple[str, OptionKind]]) -> str:
        """Show `call` behind a permission request, and return the id of the option that was chosen."""
        self.put(call)
        await self.sent()
        about = schema.ToolCallUpdate(
            tool_call_id=call.tool_call_id, title=call.title, kind=call.kind, content=call.content
        )
        offered = [
            schema.PermissionOption(option_id=option, name=visible(name), kind=kind)
            for option, (name, kind) in options.items()
        ]
        try:
            answer = await self._client.request_permission(self._session_id, about, offered)
            if not isinstance(answer.outcome, schema.AllowedOutcome):
                raise TurnCancelledError
            if answer.outcome.option_id not in options:
                raise ValueError(f"{answer.outcome.option_id!r} was not on offer")
        except BaseException as error:
            self.finish(call, "Not answered.", failed=True)
            if isinstance(error, RequestError | ValueError | ConnectionError):
                raise GalleyError(f"The editor could not ask you ({error}). The draft is kept.") from error
            raise
        return answer.outcome.option_id

    async def ask_question(self, prompt: Prompt) -> str | None:
        """Ask through a permission request. None means that the answer will be the user's next message."""
        if not prompt.options:
            self.say(prompt.title)
            return None
        # The model wrote the options of its own question, so they cannot serve as ids.
        options = {option.key if prompt.kind == "ask" else option.value: option for option in prompt.options}
        offered = {name: (option.label, _KINDS[option.effect]) for name, option in options.items()}
        if prompt.free_text:
            offered[_OWN_WORDS] = prompt.free_text, "reject_once"
        # Some clients show only the title, so that of an approval says everything.
        text = "\n\n".join(filter(None, (prompt.title, prompt.subject, prompt.detail)))
        call = schema.ToolCallStart(
            tool_call_id=f"question-{prompt.question}",
            title=prompt.title if prompt.kind == "plan" else one_line(text, None),
            kind="switch_mode" if prompt.kind == "plan" else "other",
            status="pending",
            content=[verbatim(text)] if prompt.subject else [],
        )
        chosen = await self.ask(call, offered)
        self.finish(
            call, offered[chosen][0], failed=chosen in options and options[chosen].effect == "refusal"
        )
        if chosen == _OWN_WORDS:
            self.say("Your next message is the answer.")
            return None
        return options[chosen].value

    def finish(self, call: schema.ToolCallStart, words: str, *, failed: bool = False) -> None:
        content = [*(call.content or ()), detail(visible(words))]
        status: Literal["failed", "completed"] = "failed" if failed else "completed"
        self.put(schema.ToolCallProgress(tool_call_id=call.tool_call_id, status=status, content=content))

    async def _send(self) -> None:
        while self._waiting:
            # A client that has gone takes nothing more, and the server is about to end.
            with contextlib.suppress(ConnectionError):
                await self._client.session_update(self._session_id, self._waiting.popleft())


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=well_formed(text))


def remark(text: str) -> schema.AgentMessageChunk:
    """Galley's own words, as a paragraph apart from the model's."""
    return schema.AgentMessageChunk(content=text_block(f"\n\n{visible(text)}\n\n"))


def detail(markdown: str) -> Detail:
    return schema.ContentToolCallContent(content=text_block(markdown))


def verbatim(text: str, language: str = "") -> Detail:
    return detail(fenced(text, language))


def fenced(text: str, language: str = "") -> str:
    """Text in a code fence that it cannot close. Outside one, Markdown could hide part of it."""
    fence = max(re.findall("`{3,}", text), key=len, default="``") + "`"
    return f"{fence}{language}\n{visible(text).rstrip()}\n{fence}"
