"""The user's part in a task: unsaved buffers, typing during the run, and replies to questions."""

import asyncio
import os
from collections import deque

from galley.app.session import Session
from galley.events import Event, Question, RequestStarted, ToolFinished
from galley.insight.evals.task import EvalTask, Typing, typed
from galley.task import Selection, Task
from galley.text.lines import split_lines
from galley.workspace.buffer import Buffer
from galley.workspace.workspace import Workspace

_NO_MORE_REPLIES = "I have nothing to add."


class Person:
    """The simulated user. They type in the order given, so the final text does not depend on the agent."""

    def __init__(self, task: EvalTask, workspace: Workspace) -> None:
        self._task = task
        self._workspace = workspace
        self._typing = deque(task.definition.typing)
        self._replies = deque(task.definition.replies)
        self.texts = {name: file.text for name, file in task.files.items()}
        """Each file as the person has it now."""
        while self._typing and self._typing[0].when == "before":
            self._type(self._typing.popleft())

    def path_of(self, name: str) -> str:
        return os.path.join(self._workspace.policy.roots[0], *name.split("/"))

    def request(self) -> Task:
        definition, selection = self._task.definition, None
        if definition.active and definition.selection:
            first, last = definition.selection
            lines = split_lines(self.texts[definition.active])[first - 1 : last]
            selection = Selection(first, last, "".join(lines))
        path = definition.active and self.path_of(definition.active)
        return Task(definition.prompt, mode=definition.mode, path=path, selection=selection)

    def react(self, session: Session, event: Event) -> None:
        if isinstance(event, Question):
            reply = "deny"
            if event.kind == "ask":
                reply = self._replies.popleft() if self._replies else _NO_MORE_REPLIES
            asyncio.get_running_loop().call_soon(_answer, session, event, reply)
        elif isinstance(event, RequestStarted | ToolFinished) and not event.helper:
            while self._typing and self._is_due(self._typing[0], session, event):
                self._type(self._typing.popleft())

    def finish(self) -> None:
        """Do the typing that is still waiting when the run ends."""
        while self._typing:
            self._type(self._typing.popleft())

    def _is_due(self, typing: Typing, session: Session, event: Event) -> bool:
        path = self.path_of(typing.path)
        if typing.when == "before" or path in session.files.view.draft.changes:
            return True
        # The request has just been made, so the model writes its reply from text that is already old.
        return typing.when == "read" and isinstance(event, RequestStarted) and path in session.files.seen

    def _type(self, typing: Typing) -> None:
        path = self.path_of(typing.path)
        self.texts[typing.path] = typed(self.texts[typing.path], typing)
        self._workspace.set_buffer(path, Buffer(self.texts[typing.path], version=1))


def _answer(session: Session, question: Question, reply: str) -> None:
    if question in session.questions.waiting:
        session.questions.answer(question.id, reply)
