"""Running the tool calls of one reply.

Each starts while the reply still streams, and reads run in parallel. The results are those that running the
calls one after another would give.
"""

import asyncio
import dataclasses
import time
from typing import Self

from galley.agent.agent import Agent
from galley.events import ToolFinished, ToolStarted
from galley.model.types import Call
from galley.process.cancellation import stop
from galley.tools.builtin import unwrapped
from galley.tools.context import Context
from galley.tools.registry import Output, unknown_tool

MAX_AT_ONCE = 8

CANCELLED = Output("Stopped before it finished.", is_error=True)


def call_context(agent: Agent, call_id: str) -> Context:
    return dataclasses.replace(agent.context, call_id=call_id, output_limit=agent.output_limit)


class ToolCalls:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._tasks: list[asyncio.Task[tuple[Call, Output]]] = []
        self._last_change: list[asyncio.Task[tuple[Call, Output]]] = []
        self._confirmed = asyncio.Event()
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.stop()
        finally:
            self._agent.context.files.rollback()
            if not self._confirmed.is_set():
                self._agent.context.sent.clear()

    def start(self, call: Call) -> None:
        """Schedule a call. A read waits for the last change before it, and a change for all before it."""
        call = unwrapped(call)
        tool = self._agent.tools.get(call.name)
        concurrent = tool is None or tool.concurrent
        task = asyncio.create_task(self._run(call, self._last_change if concurrent else list(self._tasks)))
        self._tasks.append(task)
        if not concurrent:
            self._last_change = [task]

    async def stop(self) -> None:
        await stop(self._tasks)

    def confirm(self) -> None:
        """Commit the calls' edits, now that the reply has ended well. Later ones are committed as they finish."""
        self._confirmed.set()
        self._agent.context.files.commit()

    async def results(self) -> list[tuple[Call, Output]]:
        # Unlike gather, wait leaves the tasks alone when cancelled, so that each is cancelled only once.
        if self._tasks:
            await asyncio.wait(self._tasks)
        return [task.result() for task in self._tasks]

    async def _run(self, call: Call, earlier: list[asyncio.Task[tuple[Call, Output]]]) -> tuple[Call, Output]:
        if unfinished := [task for task in earlier if not task.done()]:
            await asyncio.wait(unfinished)
        async with self._slots:
            return call, await self._answer(call)

    async def _answer(self, call: Call) -> Output:
        agent, tool = self._agent, self._agent.tools.get(call.name)
        context = dataclasses.replace(call_context(agent, call.id), reply_confirmed=self._confirmed.wait)
        title = tool.describe(call.input) if tool else call.name
        context.emit(ToolStarted(id=call.id, name=call.name, input=call.input, title=title))
        started, output = time.monotonic(), CANCELLED
        try:
            if tool and not tool.concurrent:
                await agent.hooks.before_change()
            output = (
                await tool.call(context, call.input) if tool else unknown_tool(call.name, list(agent.tools))
            )
            if self._confirmed.is_set():
                context.files.commit()
        finally:
            context.emit(
                ToolFinished(
                    id=call.id,
                    name=call.name,
                    output=output.text,
                    is_error=output.is_error,
                    cancelled=output is CANCELLED,
                    images=output.images,
                    seconds=time.monotonic() - started,
                )
            )
        return output
