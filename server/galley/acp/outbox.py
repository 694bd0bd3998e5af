"""A session's messages to the client, kept in order although events come from code that cannot wait."""

import asyncio
import contextlib
import os
import re
from collections import deque
from typing import Literal

from acp import Client, RequestError, schema

from galley.errors import GalleyError
from galley.text.display import visible, well_formed

SessionUpdate = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.UsageUpdate
)
Detail = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
OptionKind = Literal["allow_once", "allow_always", "reject_once"]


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

    def finish(self, call: schema.ToolCallStart, words: str, *, failed: bool = False) -> None:
        content = [*(call.content or ()), detail(visible(words))]
        status: Literal["failed", "completed"] = "failed" if failed else "completed"
        self.put(schema.ToolCallProgress(tool_call_id=call.tool_call_id, status=status, content=content))

    async def _send(self) -> None:
        while self._waiting:
            # A client that has gone takes nothing more, and the server is about to end.
            with contextlib.suppress(ConnectionError):
                await self._client.session_update(self._session_id, self._waiting.popleft())


def new_call_id(prefix: str) -> str:
    """A client merges calls that share an id in a session, and a model may use one again in a later reply."""
    return f"{prefix}-{os.urandom(6).hex()}"


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=well_formed(text))


def remark(text: str) -> schema.AgentMessageChunk:
    """Galley's own words, as a paragraph apart from the model's."""
    return schema.AgentMessageChunk(content=text_block(f"\n\n{visible(text)}\n\n"))


def detail(markdown: str) -> Detail:
    return schema.ContentToolCallContent(content=text_block(markdown))


def verbatim(text: str, language: str = "") -> Detail:
    """Clients draw Markdown, in which text could hide. In a fence that it cannot close, it cannot."""
    fence = max(re.findall("`{3,}", text), key=len, default="``") + "`"
    return detail(f"{fence}{language}\n{visible(text).rstrip()}\n{fence}")
