"""The least agent that keeps a valid history."""

import pytest

from galley.model.types import ModelError, Request

SONNET = "claude-sonnet-5-6"
TOOLS = [{"name": "read_file", "description": "Read.", "input_schema": {"type": "object"}}]


def said(text):
    return {"role": "user", "content": [{"type": "text", "text": text}]}


class Conversation:
    def __init__(self, model, name=SONNET, task="Go.", system="Be brief.", tools=TOOLS):
        self.model, self.name, self.system, self.tools = model, name, system, tools
        self.messages = [said(task)]
        self.items = []

    def stream(self):
        return self.model.stream(Request(self.name, self.system, self.tools, self.messages))

    async def step(self, result="ok"):
        self.items = []
        async for item in self.stream():
            self.items.append(item)
        reply = self.items[-1]
        ids = [block["id"] for block in reply.content if block["type"] == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": id, "content": result} for id in ids]
        if reply.content:
            self.messages.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason != "pause_turn":
            self.messages.append({"role": "user", "content": results} if results else said("Go on."))
        return reply

    async def failure(self):
        with pytest.raises(ModelError) as caught:
            await self.step()
        assert str(caught.value).isprintable()
        return caught.value
