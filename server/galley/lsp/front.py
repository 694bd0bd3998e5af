"""An initialized connection: its requests go down to the application, and events come back up."""

from collections.abc import Collection, Mapping
from typing import Any

from lsprotocol import types as lsp

from galley.app.review import Report
from galley.app.wire import to_wire
from galley.events import Event
from galley.lsp import arguments
from galley.lsp.client import Client
from galley.lsp.commands import Commands
from galley.lsp.offers import offers
from galley.lsp.progress import Progress
from galley.lsp.project import Project
from galley.settings import Permission


class Front:
    def __init__(self, client: Client, flags: Mapping[str, Any], allowed: Collection[Permission]) -> None:
        self.project = Project(client, flags, allowed)
        self.progress = Progress(client, self.project)
        self._client = client
        self._commands = Commands(self.project, client.documents)
        if client.options.events:
            self.project.listeners.append(self._send_event)

    async def execute(self, params: lsp.ExecuteCommandParams) -> object:
        given = arguments.parse(params.command, params.arguments or ())
        result = await self._commands.handlers[params.command](given)
        return to_wire(result) if isinstance(result, Report) else result

    async def code_actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        document = self._client.documents.named(params.text_document.uri)
        return offers(document, params) if document else []

    async def code_lenses(self, params: lsp.CodeLensParams) -> list[lsp.CodeLens]:
        return []

    async def definition(self, params: lsp.DefinitionParams) -> lsp.Location | None:
        return None

    async def close(self) -> None:
        await self.project.close()

    def _send_event(self, event: Event) -> None:
        self._client.connection.notify("galley/event", to_wire(event))
