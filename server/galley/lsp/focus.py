"""Where the user is in the editor, for reminders and for the tasks that they give in a terminal beside it."""

import dataclasses
from collections.abc import Callable

from lsprotocol import types as lsp
from msgspec import Struct

from galley.app.app import App
from galley.lsp.documents import Documents
from galley.lsp.tasks import Run, task_from
from galley.task import Task


class Place(Struct):
    """The parameters of `galley/focus`."""

    uri: str
    range: lsp.Range | None = None


class Focus:
    """LSP does not tell it. So it is the latest of `galley/focus`, a request for code actions, and a change."""

    def __init__(self, documents: Documents) -> None:
        self.listeners: list[Callable[[Place], None]] = []
        self._documents = documents
        self._places: dict[str, Place] = {}
        """By real path, the latest last."""
        documents.listeners.append(self._buffer_changed)

    def move(self, place: Place) -> None:
        if path := self._documents.path_of(place.uri):
            self._places.pop(path, None)
            self._places[path] = place
            for listener in self.listeners:
                listener(place)

    def add_to(self, task: Task, app: App) -> Task:
        """The task with the active file and its selection. Galley's own documents and secrets are passed over."""
        for path, place in reversed(self._places.items()):
            if self._documents.at(path) and not app.workspace.policy.refusal(path):
                seen = task_from(Run(task=task.text, uri=place.uri, range=place.range), self._documents, app)
                return dataclasses.replace(task, path=seen.path, selection=seen.selection)
        return task

    def _buffer_changed(self, path: str) -> None:
        if document := self._documents.at(path):
            cursor = lsp.Position(document.changed_line, 0)
            self.move(Place(document.uri, lsp.Range(cursor, cursor) if document.changed_line else None))
        else:
            self._places.pop(path, None)
