"""One LSP connection, from `initialize` to `exit`. Requests go down to the application, and events come back."""

import asyncio
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import msgspec
import psutil
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest, JsonRpcServerNotInitialized

from galley import __version__
from galley.app.client import Client
from galley.app.items import Update
from galley.app.wire import to_wire
from galley.errors import UsageError, what_is_invalid
from galley.events import Event, ProposalChanged
from galley.lsp.capabilities import InitializeParams, quirks_of
from galley.lsp.commands import COMMANDS, Commands
from galley.lsp.connection import Connection
from galley.lsp.documents import Documents
from galley.lsp.peer import Options, Peer
from galley.lsp.plain.interface import PlainInterface
from galley.lsp.project import Project
from galley.settings import Permission

CLOSE_SECONDS = 10
POLL_SECONDS = 2


class Server:
    def __init__(
        self, connection: Connection, flags: Mapping[str, Any], allowed: Collection[Permission]
    ) -> None:
        self.exit_status = 0
        self._connection = connection
        self._flags = flags
        self._allowed = allowed
        self._project: Project | None = None
        """None until `initialize`."""
        self._plain: PlainInterface | None = None
        """None for a client that draws its own interface."""
        self._closing: asyncio.Task[None] | None = None
        connection.refusal = self._refusal
        connection.on_request(lsp.INITIALIZE, InitializeParams, self._initialize)
        connection.on_request(lsp.SHUTDOWN, object, self.close)
        connection.on_notification(lsp.EXIT, object, self._exit)

    async def close(self, _: object = None) -> None:
        """Close the documents and the sessions. It is a task, so that an `exit` meanwhile cannot cut it short."""

        async def close_all() -> None:
            if self._plain:
                self._plain.close()
            if self._project:
                await self._project.close()

        self._closing = self._closing or asyncio.create_task(close_all())
        await asyncio.wait([self._closing], timeout=CLOSE_SECONDS)

    def _refusal(self, method: str) -> JsonRpcException | None:
        if self._closing:
            return JsonRpcInvalidRequest("The server is shut down.")
        if method == lsp.INITIALIZE:
            return JsonRpcInvalidRequest("The server is initialized already.") if self._project else None
        return None if self._project else JsonRpcServerNotInitialized("Send `initialize` first.")

    async def _initialize(self, params: InitializeParams) -> lsp.InitializeResult:
        try:
            options = msgspec.convert(params.initialization_options or {}, Options)
        except msgspec.ValidationError as error:
            raise UsageError(f"Fix Galley's initializationOptions: {what_is_invalid(error)}.") from error
        connection, documents = self._connection, Documents(params.encoding)
        documents.add_folders(params.folder_uris)
        peer = Peer(connection, documents, quirks_of(params), options)
        self._project = project = Project(peer, self._flags, self._allowed, partial(self._subscribe, options))
        self._plain = PlainInterface(project) if options.is_plain else None
        commands = Commands(project, self._plain)
        connection.on_request(lsp.WORKSPACE_EXECUTE_COMMAND, lsp.ExecuteCommandParams, commands.execute)
        listen = connection.on_notification
        listen(lsp.TEXT_DOCUMENT_DID_OPEN, lsp.DidOpenTextDocumentParams, documents.did_open)
        listen(lsp.TEXT_DOCUMENT_DID_CHANGE, lsp.DidChangeTextDocumentParams, documents.did_change)
        listen(lsp.TEXT_DOCUMENT_DID_CLOSE, lsp.DidCloseTextDocumentParams, documents.did_close)
        listen(lsp.WORKSPACE_DID_CHANGE_CONFIGURATION, object, project.change_settings)
        listen(
            lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
            lsp.DidChangeWorkspaceFoldersParams,
            project.change_folders,
        )
        if params.process_id:
            connection.spawn(self._exit_with(params.process_id))
        project.refresh()
        return lsp.InitializeResult(_capabilities(peer), lsp.ServerInfo("galley", __version__))

    def _subscribe(self, options: Options, client: Client) -> None:
        notify, plain = self._connection.notify, self._plain

        def observe(event: Event) -> None:
            if options.events:
                notify("galley/event", to_wire(event))
            if isinstance(event, ProposalChanged) and options.items:
                notify("galley/proposalChanged", {"session": event.session})
            elif isinstance(event, ProposalChanged) and plain:
                plain.proposal_changed()

        def follow(update: Update) -> None:
            if options.items:
                notify("galley/items", to_wire(update))
            elif plain and not self._closing:
                plain.follow(client.app.open_sessions[update.session], update)

        client.subscribe(observe)
        client.follow(follow)

    async def _exit_with(self, editor: int) -> None:
        """Exit when the editor dies, if it is an ancestor. An id from outside a container may be anyone's."""

        def is_ancestor() -> bool:
            return any(process.pid == editor for process in psutil.Process().parents())

        if is_ancestor():
            while is_ancestor():
                await asyncio.sleep(POLL_SECONDS)
            self._exit()

    def _exit(self, _: object = None) -> None:
        self.exit_status = 0 if self._closing else 1
        self._connection.stopped.set()


def _capabilities(peer: Peer) -> lsp.ServerCapabilities:
    folders = lsp.WorkspaceFoldersServerCapabilities(supported=True, change_notifications=True)
    is_plain = peer.options.is_plain or None
    return lsp.ServerCapabilities(
        position_encoding=peer.documents.encoding,
        text_document_sync=lsp.TextDocumentSyncOptions(
            open_close=True, change=lsp.TextDocumentSyncKind.Incremental
        ),
        execute_command_provider=lsp.ExecuteCommandOptions(list(COMMANDS)),
        code_action_provider=is_plain,
        code_lens_provider=is_plain and lsp.CodeLensOptions(),
        definition_provider=is_plain,
        workspace=lsp.WorkspaceOptions(workspace_folders=folders),
    )
