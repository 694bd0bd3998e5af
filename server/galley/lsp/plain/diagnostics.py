"""Galley's diagnostics. Publishing replaces all of a file's, so the hints and the reminders go out together."""

from collections.abc import Mapping
from typing import Literal

from lsprotocol import types as lsp

from galley.lsp.connection import Connection

ByUri = Mapping[str, list[lsp.Diagnostic]]


class Diagnostics:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._kinds: dict[str, ByUri] = {"reminders": {}, "hints": {}}

    def replace(self, kind: Literal["reminders", "hints"], new: ByUri) -> None:
        old, self._kinds[kind] = self._kinds[kind], new
        for uri in {*old, *new}:
            if old.get(uri, []) != new.get(uri, []):
                diagnostics = [each for by_uri in self._kinds.values() for each in by_uri.get(uri, [])]
                params = lsp.PublishDiagnosticsParams(uri=uri, diagnostics=diagnostics)
                self._connection.notify(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
