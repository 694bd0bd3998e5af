"""An initialized connection: its requests go down to the application, and events come back up."""

from collections.abc import Collection, Mapping
from typing import Any

from lsprotocol import types as lsp

from galley.app.review import Report
from galley.app.wire import to_wire
from galley.errors import UsageError
from galley.events import Event
from galley.lsp import arguments
from galley.lsp.client import Client
from galley.lsp.commands import Commands
from galley.lsp.plain.interface import Interface
from galley.lsp.progress import Progress
from galley.lsp.project import Project
from galley.settings import Permission


class Front:
    def __init__(self, client: Client, flags: Mapping[str, Any], allowed: Collection[Permission]) -> None:
        self.project = Project(client, flags, allowed)
        self.progress = Progress(client, self.project)
        self._client = client
        commands = Commands(self.project, client.documents)
        self._plain = None if client.options.events else Interface(client, self.project, commands)
        self._handlers = commands.handlers | (self._plain.handlers if self._plain else {})
        if client.options.events:
            self.project.listeners.append(self._send_event)

    async def execute(self, params: lsp.ExecuteCommandParams) -> object:
        work = self._execute(params)
        result = await (self._plain.perform(params, work) if self._plain else work)
        return to_wire(result) if isinstance(result, Report) else result

    async def code_actions(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction] | list[lsp.Command]:
        actions, only = await self._plain.code_actions(params) if self._plain else [], params.context.only
        # An editor that fixes things on save asks for one kind, and runs whatever it gets.
        wanted = [action for action in actions if not only or action.kind in only or _parent(action) in only]
        distinct = list({action.title: action for action in wanted}.values())
        if self._client.quirks.takes_action_literals:
            return distinct
        return [action.command for action in distinct if action.command]

    async def code_lenses(self, params: lsp.CodeLensParams) -> list[lsp.CodeLens]:
        return self._plain.code_lenses(params.text_document.uri) if self._plain else []

    async def definition(self, params: lsp.DefinitionParams) -> lsp.Location | None:
        return self._plain.definition(params.text_document.uri, params.position.line) if self._plain else None

    async def close(self) -> None:
        self.project.listeners.clear()
        if self._plain:
            self._plain.close()
        await self.project.close()

    async def _execute(self, params: lsp.ExecuteCommandParams) -> object:
        given = arguments.parse(params.command, params.arguments or ())
        if params.command not in self._handlers:
            raise UsageError(f"{params.command} is for clients that do not ask for events.")
        return await self._handlers[params.command](given)

    def _send_event(self, event: Event) -> None:
        self._client.connection.notify_soon("galley/event", to_wire(event))


def _parent(action: lsp.CodeAction) -> str:
    return (action.kind or "").partition(".")[0]
