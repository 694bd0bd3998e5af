"""The documents that the editor has open, and the mapping between its URIs and real paths."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types as lsp

from galley.changes import REGULAR
from galley.text.positions import Encoding
from galley.text.uris import path_named
from galley.workspace.buffer import Buffer


@dataclass
class Document:
    uri: str
    path: str
    buffer: Buffer
    changed_line: int = 0
    """Where it changed last, which is as near as LSP comes to telling where the cursor is."""

    @property
    def text(self) -> str:
        return self.buffer.file(REGULAR).text


class Documents:
    def __init__(self, encoding: Encoding) -> None:
        self.encoding: Encoding = encoding
        self.buffers: dict[str, Buffer] = {}
        """By real path, shared with the workspace. A file that an apply removed is left out until it is typed in."""
        self.listeners: list[Callable[[str], None]] = []
        """They get the real path of a buffer that was opened, changed or closed."""
        self.folders: dict[str, str] = {}
        """The workspace's folders in order: each real path, and the editor's own spelling of it."""
        self.changes = 0
        """How often any buffer has changed."""
        self._open: dict[str, Document] = {}

    def add_folders(self, uris: Iterable[str]) -> None:
        for uri in uris:
            if (named := path_named(uri)) and os.path.isdir(named):
                self.folders.setdefault(os.path.realpath(named), named)

    def remove_folders(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self.folders.pop(self.path_of(uri) or "", None)

    def path_of(self, uri: str) -> str | None:
        """The real path; None for what is not a file, such as an untitled buffer."""
        if document := self._open.get(uri):
            return document.path
        named = path_named(uri)
        return named and os.path.realpath(named)

    def uri_of(self, path: str) -> str:
        """The URI as the editor spells it. With another spelling, it would open the file a second time."""
        if document := self.at(path):
            return document.uri
        for real, named in self.folders.items():
            if Path(path).is_relative_to(real):
                return (named / Path(path).relative_to(real)).as_uri()
        return Path(path).as_uri()

    def named(self, uri: str) -> Document | None:
        return self._open.get(uri)

    def at(self, path: str) -> Document | None:
        """The document of a real path. If it is open under two names, the one that changed last."""
        documents = [document for document in self._open.values() if document.path == path]
        current = [document for document in documents if document.buffer is self.buffers.get(path)]
        return next(iter(current or documents), None)

    def forget(self, path: str) -> None:
        """Drop the buffer of a file that an apply deleted or renamed. Some editors never report it closed."""
        if self.buffers.pop(path, None):
            self._tell(path)

    def did_open(self, params: lsp.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        self._drop(item.uri)
        if path := self.path_of(item.uri):
            document = self._open[item.uri] = Document(item.uri, path, Buffer(item.text, item.version))
            self.buffers.setdefault(path, document.buffer)
            self._tell(path)

    def did_change(self, params: lsp.DidChangeTextDocumentParams) -> None:
        # VS Code sends a change after the close when a file's creation is undone.
        document = self._open.get(params.text_document.uri)
        if document is None:
            return
        for change in params.content_changes:
            if isinstance(change, lsp.TextDocumentContentChangePartial):
                start, end = sorted((at.line, at.character) for at in (change.range.start, change.range.end))
                document.buffer.replace(start, end, change.text, self.encoding)
                document.changed_line = start[0]
            else:
                document.buffer.replace_all(change.text)
        document.buffer.version = params.text_document.version
        self.buffers[document.path] = document.buffer
        self.changes += 1
        self._tell(document.path)

    def did_close(self, params: lsp.DidCloseTextDocumentParams) -> None:
        if document := self._drop(params.text_document.uri):
            self._tell(document.path)

    def _drop(self, uri: str) -> Document | None:
        document = self._open.pop(uri, None)
        if document and self.buffers.get(document.path) is document.buffer:
            del self.buffers[document.path]
            if twin := self.at(document.path):
                self.buffers[twin.path] = twin.buffer
        return document

    def _tell(self, path: str) -> None:
        for listener in self.listeners:
            listener(path)
