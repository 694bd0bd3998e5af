"""Drives the real application layer, with the real SDK against the scripted server, as a front would."""

import asyncio
import os
from pathlib import Path

from galley.app.app import App
from galley.app.client import Client
from galley.app.configuration import load_configuration
from galley.events import Question
from galley.task import Task
from galley.workspace.buffer import Buffer


class Driver:
    """`answers` are given to questions in order; with none left, a question waits for the test."""

    def __init__(self, roots, server, *, answers=(), editor=None, interactive=True, allowed=(), **settings):
        self.root = Path(os.path.realpath(roots[0]))
        self.server = server
        self.answers = list(answers)
        self.events = []
        configuration = load_configuration(str(self.root), flags=settings)
        self.app = App([*map(str, roots)], configuration.settings.secret_paths)
        self.client = Client(self.app, configuration, editor=editor, can_ask=interactive, allowed=allowed)
        self.client.subscribe(self._listen)

    @property
    def session(self):
        return self.client.current or self.client.new_session()

    @property
    def review(self):
        return self.client.review(self.session)

    def start(self, *turns, task="Do the task."):
        self.server.add(*turns)
        self.client.run(self.session, Task(task) if isinstance(task, str) else task)

    async def run(self, *turns, task="Do the task."):
        """Play these replies, and return the RunFinished event."""
        self.start(*turns, task=task)
        return await self.session.runner.wait()

    async def hunks(self):
        return (await self.review.proposal()).hunks

    async def apply(self, hunks=None):
        await self.review.proposal()
        return await self.review.apply(hunks=hunks)

    def drafted(self, name):
        """The text that tools see, or None."""
        file = self.session.files.committed_view.read(str(self.root / name))
        return file and file.text

    def type(self, name, text):
        """Give a file an open buffer with this text."""
        self.app.workspace.set_buffer(str(self.root / name), Buffer(text, 1))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def told(self, request=-1):
        """The text, other than tool results, in a request's last message."""
        content = self.server.requests[request]["messages"][-1]["content"]
        return "\n".join(block["text"] for block in content if block["type"] == "text")

    def _listen(self, event):
        self.events.append(event)
        if isinstance(event, Question) and self.answers:
            questions = self.app.open_sessions[event.session].questions
            asyncio.get_running_loop().call_soon(questions.answer, event.id, self.answers.pop(0))


async def until(condition, seconds=30):
    """Wait for `condition()` to be true, and return its value."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value
