"""The server's life, from `initialize` to `exit`. It imports little, so that it answers `initialize` early."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest, JsonRpcServerNotInitialized

from galley import __version__
from galley.errors import UsageError, what_is_invalid
from galley.lsp.arguments import COMMANDS
from galley.lsp.capabilities import InitializeParams, quirks_of
from galley.lsp.client import Client, Options
from galley.lsp.connection import Connection
from galley.lsp.documents import Documents
from galley.lsp.parent import when_gone
from galley.process.imports import Loading, importing
from galley.settings import Permission
from galley.text.positions import Encoding

if TYPE_CHECKING:
    from galley.lsp.front import Front

CLOSE_SECONDS = 10
_SHUT_DOWN = "The server is shut down."

P = TypeVar("P")


class Server:
    def __init__(
        self, connection: Connection, flags: Mapping[str, Any], allowed: Collection[Permission]
    ) -> None:
        self.exit_status = 0
        self._connection = connection
        self._flags = flags
        self._allowed = allowed
        self._client: Client | None = None
        self._front_class = Loading(_import_front)
        self._front: Front | None = None
        self._closing: asyncio.Task[None] | None = None
        self._shut_down = False
        connection.guard(self._refusal)
        connection.on_request(lsp.INITIALIZE, InitializeParams, self._initialize)
        connection.on_request(lsp.SHUTDOWN, object, self._shutdown)
        connection.on_notification(lsp.EXIT, object, self._exit)
        self._route(lsp.WORKSPACE_EXECUTE_COMMAND, lsp.ExecuteCommandParams, lambda f, p: f.execute(p))
        self._route(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionParams, lambda f, p: f.code_actions(p))
        self._route(lsp.TEXT_DOCUMENT_CODE_LENS, lsp.CodeLensParams, lambda f, p: f.code_lenses(p))
        self._route(lsp.TEXT_DOCUMENT_DEFINITION, lsp.DefinitionParams, lambda f, p: f.definition(p))

    async def close(self) -> None:
        """An editor that leaves during `shutdown` must not cut the clean-up short."""
        self._shut_down = True
        if self._front:
            self._closing, self._front = asyncio.create_task(self._front.close()), None
        if self._closing:
            await asyncio.wait([self._closing], timeout=CLOSE_SECONDS)

    def _refusal(self, method: str) -> JsonRpcException | None:
        if self._shut_down:
            return JsonRpcInvalidRequest(_SHUT_DOWN)
        if method == lsp.INITIALIZE:
            return JsonRpcInvalidRequest("The server is initialized already.") if self._client else None
        return None if self._client else JsonRpcServerNotInitialized("Send `initialize` first.")

    async def _initialize(self, params: InitializeParams) -> lsp.InitializeResult:
        documents = Documents(params.encoding)
        documents.add_folders(params.folder_uris)
        options = _options(params.initialization_options)
        self._client = Client(self._connection, documents, quirks_of(params), options)
        if params.process_id:
            when_gone(params.process_id, self._exit)
        listen = self._connection.on_notification
        listen(lsp.TEXT_DOCUMENT_DID_OPEN, lsp.DidOpenTextDocumentParams, documents.did_open)
        listen(lsp.TEXT_DOCUMENT_DID_CHANGE, lsp.DidChangeTextDocumentParams, documents.did_change)
        listen(lsp.TEXT_DOCUMENT_DID_CLOSE, lsp.DidCloseTextDocumentParams, documents.did_close)
        listen(lsp.WORKSPACE_DID_CHANGE_CONFIGURATION, object, self._change_settings)
        listen(
            lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
            lsp.DidChangeWorkspaceFoldersParams,
            self._change_folders,
        )
        listen(lsp.WINDOW_WORK_DONE_PROGRESS_CANCEL, lsp.WorkDoneProgressCancelParams, self._cancel_progress)
        # The import would hold up the reply, which is sent once this returns.
        asyncio.get_running_loop().call_later(0.005, lambda: self._connection.spawn(self._loaded()))
        capabilities = _capabilities(documents.encoding, options)
        return lsp.InitializeResult(capabilities, lsp.ServerInfo("galley", __version__))

    async def _loaded(self) -> "Front | None":
        """None once the server is shut down."""
        assert self._client, "Only an initialized server has a front."
        front_class = await self._front_class.get()
        if self._front is None and not self._shut_down:
            self._front = front_class(self._client, self._flags, self._allowed)
            self._front.project.refresh()
        return self._front

    def _route(self, method: str, kind: type[P], handler: Callable[["Front", P], Awaitable[object]]) -> None:
        async def answer(params: P) -> object:
            if front := await self._loaded():
                return await handler(front, params)
            raise JsonRpcInvalidRequest(_SHUT_DOWN)

        self._connection.on_request(method, kind, answer)

    def _change_settings(self, params: object) -> None:
        """Editors also send this with nothing for Galley in it, and that must not drop the settings."""
        settings = params.get("settings") if isinstance(params, dict) else None
        if self._client and isinstance(settings, dict) and "galley" in settings:
            self._client.options.settings = settings["galley"]
            if self._front:
                self._front.project.refresh()

    def _change_folders(self, params: lsp.DidChangeWorkspaceFoldersParams) -> None:
        if self._client:
            self._client.documents.remove_folders(folder.uri for folder in params.event.removed)
            self._client.documents.add_folders(folder.uri for folder in params.event.added)
        if self._front:
            self._front.project.refresh()

    def _cancel_progress(self, params: lsp.WorkDoneProgressCancelParams) -> None:
        if self._front:
            self._front.progress.cancel(params.token)

    async def _shutdown(self, _: object) -> None:
        await self.close()

    def _exit(self, _: object = None) -> None:
        self.exit_status = 0 if self._shut_down else 1
        self._connection.stop()


def _import_front() -> type["Front"]:
    with importing("galley.lsp.front"):
        from galley.lsp.front import Front

    return Front


def _options(given: object) -> Options:
    try:
        return msgspec.convert(given or {}, Options)
    except msgspec.ValidationError as error:
        raise UsageError(f"Fix Galley's initializationOptions: {what_is_invalid(error)}.") from error


def _capabilities(encoding: Encoding, options: Options) -> lsp.ServerCapabilities:
    folders = lsp.WorkspaceFoldersServerCapabilities(supported=True, change_notifications=True)
    return lsp.ServerCapabilities(
        position_encoding=encoding,
        text_document_sync=lsp.TextDocumentSyncOptions(
            open_close=True, change=lsp.TextDocumentSyncKind.Incremental
        ),
        execute_command_provider=lsp.ExecuteCommandOptions(list(COMMANDS)),
        # A client with its own interface needs none of these.
        code_action_provider=None if options.events else True,
        code_lens_provider=None if options.events else lsp.CodeLensOptions(),
        definition_provider=None if options.events else True,
        workspace=lsp.WorkspaceOptions(workspace_folders=folders),
    )
