"""JSON-RPC with the editor, on pygls. A failure in either direction becomes one sentence for the user.

pygls' `LanguageServer` is not used: its copy of each document is slow and splits lines wrongly, and it leaves a
malformed request unanswered. `$/cancelRequest` is ignored, as LSP allows: half an apply is worse than a late one.
"""

import asyncio
import contextlib
import json
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import msgspec
from lsprotocol import converters
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest, JsonRpcParseError
from pygls.io_ import run_async
from pygls.protocol import JsonRPCProtocol, JsonRPCRequestMessage, JsonRPCResponseMessage
from pygls.server import JsonRPCServer

from galley.errors import GalleyError, UsageError, what_is_invalid
from galley.text.display import visible

log = logging.getLogger(__name__)

P = TypeVar("P")


class Connection(JsonRPCProtocol):
    def __init__(self) -> None:
        self.converter = converters.get_converter()
        # A client may know values of these that are newer than lsprotocol.
        for enumeration in (lsp.DiagnosticSeverity, lsp.DiagnosticTag, lsp.CodeActionTriggerKind):
            self.converter.register_structure_hook(enumeration, lambda value, _: value)
        super().__init__(JsonRPCServer(JsonRPCProtocol, lambda: self.converter), self.converter)
        self.refusal: Callable[[str], JsonRpcException | None] = lambda _: None
        """Gets the method of each request first, and returns the error for one that is not allowed now."""
        self.stopped = asyncio.Event()
        self._notifications: dict[str, Callable[[object], None]] = {}
        self._tasks: set[asyncio.Task[object]] = set()

    def on_request(self, method: str, kind: type[P], handler: Callable[[P], Awaitable[object]]) -> None:
        # pygls would pass itself to a parameter that is annotated `object`.
        async def answer(params: Any) -> object:
            try:
                return await handler(self._structure(method, params, kind))
            except Exception as error:
                usage = isinstance(error, UsageError)
                code = lsp.ErrorCodes.InvalidParams if usage else lsp.LSPErrorCodes.RequestFailed
                raise JsonRpcException(_sentence(error), code.value) from error

        self.fm.feature(method)(answer)

    def on_notification(self, method: str, kind: type[P], handler: Callable[[P], None]) -> None:
        self._notifications[method] = lambda params: handler(self._structure(method, params, kind))

    async def listen(self, reader: asyncio.StreamReader) -> None:
        """Handle messages until the input ends or `stopped` is set."""

        async def read() -> None:
            try:
                await run_async(threading.Event(), reader, self, None, self._unhandled)
            except (EOFError, ValueError) as error:
                log.error("The input is not LSP: %s", error)
            self.stopped.set()

        self.spawn(read())
        await self.stopped.wait()
        for task in self._tasks:
            task.cancel()

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Run `work` in the background. Nobody waits for it, so its failure is shown to the user."""

        def done(task: asyncio.Task[object]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.show(_sentence(error), lsp.MessageType.Error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)

    async def request(self, method: str, params: object, seconds: float | None) -> dict[str, Any]:
        """A result that is no object counts as `{}`. An error or a timeout is raised."""
        try:
            async with asyncio.timeout(seconds):
                answer = await self.send_request_async(method, params)
        except JsonRpcException as error:
            raise GalleyError(f"The editor refused: {error.message.rstrip('.')}.") from error
        except TimeoutError:
            raise GalleyError(f"The editor did not answer within {seconds:g} seconds.") from None
        return answer if isinstance(answer, dict) else {}

    async def try_request(self, method: str, params: object, seconds: float | None) -> dict[str, Any] | None:
        """Send a request that is not essential. Returns None if the editor refuses or does not answer."""
        with contextlib.suppress(GalleyError):
            return await self.request(method, params, seconds)
        return None

    def show(self, text: str, kind: lsp.MessageType = lsp.MessageType.Info) -> None:
        self.notify(lsp.WINDOW_SHOW_MESSAGE, lsp.ShowMessageParams(type=kind, message=visible(text)))

    def structure_message(self, data: dict[str, Any]) -> dict[str, Any]:
        """Leave the JSON as it is. pygls would take any nested object with a key `jsonrpc` for a message."""
        return data

    def handle_message(self, message: Any) -> None:
        match message:
            case {"jsonrpc": "2.0", "method": str(method)} if "id" not in message:
                if take := self._notifications.get(method):
                    take(message.get("params"))
            case {"jsonrpc": "2.0", "method": str(method), "id": int() | str() as number}:
                if refusal := self.refusal(method):
                    self._refuse(number, refusal)
                    return
                super().handle_message(JsonRPCRequestMessage(number, method, "2.0", message.get("params")))
            case {"id": number, "error": {"code": int(code), "message": str(text)}}:
                failure: Any = lsp.ResponseErrorMessage(number, lsp.ResponseError(code, text))
                super().handle_message(failure)
            case {"id": number} if "method" not in message:
                # Some clients leave out a null `result`.
                super().handle_message(JsonRPCResponseMessage(number, "2.0", message.get("result")))
            case _:
                number = message.get("id") if isinstance(message, dict) else None
                self._refuse(number, JsonRpcInvalidRequest("That is not a JSON-RPC 2.0 request."))

    def get_message_type(self, method: str) -> type[Any] | None:
        """Give the one request without parameters its own type. The default would send `"params": null`."""
        return lsp.CodeLensRefreshRequest if method == lsp.WORKSPACE_CODE_LENS_REFRESH else None

    def _unhandled(self, error: Exception, _: object) -> None:
        if isinstance(error, json.JSONDecodeError | UnicodeDecodeError | RecursionError):
            self._refuse(None, JsonRpcParseError(f"That is not JSON: {error}."))
        else:
            self.show(_sentence(error), lsp.MessageType.Error)

    def _refuse(self, number: object, refusal: JsonRpcException) -> None:
        """Send an error reply. pygls' own would leave out an id that is null."""
        assert self.writer, "The writer is set before anything is read."
        error = {"code": refusal.code, "message": refusal.message}
        body = json.dumps({"jsonrpc": "2.0", "id": number, "error": error}).encode()
        self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _structure(self, method: str, params: Any, kind: type[P]) -> P:
        try:
            if kind is object or issubclass(kind, msgspec.Struct):
                return msgspec.convert(params, kind)
            return self.converter.structure(params, kind)
        except msgspec.ValidationError as error:
            raise UsageError(f"Fix the parameters of {method}: {what_is_invalid(error)}.") from error
        except Exception as error:
            raise UsageError(f"The parameters of {method} are not as LSP specifies them.") from error


def _sentence(error: BaseException) -> str:
    if isinstance(error, GalleyError):
        return visible(str(error))
    log.error("Internal error", exc_info=error)
    return visible(f"Galley hit an internal error, and the draft is kept: {error!r}")
