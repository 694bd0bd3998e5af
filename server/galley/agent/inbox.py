"""The user's messages that the model has not been given yet."""

import dataclasses
import os

import msgspec

from galley.events import Emit, Event, InboxChanged, Notice, Rewound
from galley.task import Task
from galley.text.display import one_line

QUOTED_CHARACTERS = 200


class Inbox:
    """It is in the log, so a message outlasts a cancel or a crash with all that is attached to it."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._tasks: dict[str, Task] = {}
        self._queued: set[str] = set()
        """Those that wait for a run of their own."""

    def __bool__(self) -> bool:
        """Whether the run under way has a message to take."""
        return self.next() is not None

    def observe(self, event: Event) -> None:
        if isinstance(event, Rewound):
            self._tasks.clear()
        elif isinstance(event, InboxChanged) and event.task is None:
            self._tasks.pop(event.id, None)
        elif isinstance(event, InboxChanged) and event.id not in self._tasks:
            self._tasks[event.id] = msgspec.convert(event.task, Task)

    def add(self, task: Task, *, queued: bool = False) -> str:
        self._tasks[message := os.urandom(4).hex()] = task
        # The removal of a `galley:` comment is not worth two copies of its file. After a crash, the comment stays.
        stored = msgspec.to_builtins(dataclasses.replace(task, without_instruction=None))
        self._emit(InboxChanged(id=message, task=stored))
        if queued:
            self._queued.add(message)
            self._emit(
                Notice(
                    text=f"This waits for the work under way, and then starts its own run: {_quoted(task)}"
                )
            )
        return message

    def next(self) -> tuple[str, Task] | None:
        """The oldest message for the run under way. It stays until `remove`, so that a cancel does not lose it."""
        return next((each for each in self._tasks.items() if each[0] not in self._queued), None)

    def remove(self, message: str) -> None:
        self._queued.discard(message)
        self._emit(InboxChanged(id=message, task=None))

    def unqueue(self) -> None:
        """No queued message will get a run of its own."""
        self._queued.clear()

    def report_held(self) -> None:
        """Tell the user what a run that has ended did not take."""
        for message, task in self._tasks.items():
            if message not in self._queued:
                when = f" in {task.mode} mode" if task.mode else ""
                text = f"Not delivered yet: {_quoted(task)}, which goes with your next message{when}."
                self._emit(Notice(text=text, level="warning"))

    def start_with(self, first: Task) -> None:
        """Add a run's own task. What is left over goes before it, but a question must not become an order to edit."""
        for message, task in list(self._tasks.items()):
            if task == first:
                self.remove(message)
            elif task.mode not in (None, first.mode):
                text = f"Not delivered, since it was for {task.mode} mode: “{task.text}”"
                self._emit(Notice(text=text, level="warning"))
                self.remove(message)
        self.add(first)


def _quoted(task: Task) -> str:
    return f"“{one_line(task.text, QUOTED_CHARACTERS)}”"
