"""JSON-RPC with the editor, on pygls. A failure in either direction becomes one sentence for the user.

pygls' `LanguageServer` is not used: its copy of each document is slow and splits lines wrongly, and it
leaves a request with bad parameters unanswered.
"""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar, cast

import msgspec
from lsprotocol import converters
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.server import JsonRPCServer

from galley.errors import GalleyError, UsageError, what_is_invalid
from galley.lsp.rpc import Rpc
from galley.lsp.stdio import Reader, Writer
from galley.text.display import visible

log = logging.getLogger(__name__)

P = TypeVar("P")

# A client may know values of these that are newer than lsprotocol.
_OPEN_ENDED = (lsp.DiagnosticSeverity, lsp.DiagnosticTag, lsp.CodeActionTriggerKind)


class Connection:
    def __init__(self, writer: Writer) -> None:
        self._converter = converters.get_converter()
        for enumeration in _OPEN_ENDED:
            self._converter.register_structure_hook(enumeration, lambda value, _: value)
        self._server = JsonRPCServer(Rpc, lambda: self._converter)
        self._rpc = cast(Rpc, self._server.protocol)
        self._rpc.set_writer(writer)
        self._stopped = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    def guard(self, refusal: Callable[[str], JsonRpcException | None]) -> None:
        """Check each request first: `refusal` gets its method, and may return the error that answers it."""
        self._rpc.refusal = refusal

    def on_request(self, method: str, kind: type[P], handler: Callable[[P], Awaitable[object]]) -> None:
        # pygls would pass itself to a parameter that is annotated `object`.
        async def answer(params: Any) -> object:
            try:
                return await handler(self._structure(method, params, kind))
            except JsonRpcException:
                raise
            except Exception as error:
                usage = isinstance(error, UsageError)
                code = lsp.ErrorCodes.InvalidParams if usage else lsp.LSPErrorCodes.RequestFailed
                raise JsonRpcException(_sentence(error), code.value) from error

        self._server.feature(method)(answer)

    def on_notification(self, method: str, kind: type[P], handler: Callable[[P], None]) -> None:
        def take(params: object) -> None:
            try:
                handler(self._structure(method, params, kind))
            except Exception as error:  # noqa: BLE001 - the boundary
                self.show(_sentence(error), lsp.MessageType.Error)

        self._rpc.notifications[method] = take

    async def listen(self, reader: Reader) -> None:
        """Handle messages until the input ends or `stop` is called."""

        async def read() -> None:
            try:
                await run_async(threading.Event(), reader, self._rpc, None, self._rpc.unreadable)
            except (EOFError, ValueError) as error:
                log.error("The input is not LSP: %s", error)
            self.stop()

        self.spawn(read())
        await self._stopped.wait()
        for task in self._tasks:
            task.cancel()

    def stop(self) -> None:
        self._stopped.set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        """Run `work` in the background. Nobody waits for it, so its failure is shown to the user."""

        async def reported() -> None:
            try:
                await work
            except Exception as error:  # noqa: BLE001 - the boundary
                self.show(_sentence(error), lsp.MessageType.Error)

        task = asyncio.create_task(reported())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        # Work that is cancelled before its first line would be reported as never awaited.
        task.add_done_callback(lambda _: work.close())
        return task

    def notify(self, method: str, params: object) -> None:
        self._rpc.notify(method, params)

    def request(self, method: str, params: object, seconds: float | None) -> Awaitable[dict[str, Any]]:
        """Send a request at once. A result that is no object counts as `{}`; an error or a timeout is raised."""
        future = self._rpc.send_request_async(method, params)

        async def result() -> dict[str, Any]:
            try:
                async with asyncio.timeout(seconds):
                    answer = await future
            except JsonRpcException as error:
                raise GalleyError(f"The editor refused: {error.message.rstrip('.')}.") from error
            except TimeoutError:
                raise GalleyError(f"The editor did not answer within {seconds:g} seconds.") from None
            return answer if isinstance(answer, dict) else {}

        return result()

    async def try_request(self, method: str, params: object, seconds: float | None) -> dict[str, Any] | None:
        """Send a request that is not essential. Returns None if the editor refuses or does not answer."""
        with contextlib.suppress(GalleyError):
            return await self.request(method, params, seconds)
        return None

    def show(self, text: str, kind: lsp.MessageType = lsp.MessageType.Info) -> None:
        self.notify(lsp.WINDOW_SHOW_MESSAGE, lsp.ShowMessageParams(type=kind, message=visible(text)))

    def _structure(self, method: str, params: object, kind: type[P]) -> P:
        if kind is object:
            return params  # type: ignore[return-value]
        try:
            if issubclass(kind, msgspec.Struct):
                return msgspec.convert(params, kind)
            return self._converter.structure(params, kind)
        except msgspec.ValidationError as error:
            raise UsageError(f"Fix the parameters of {method}: {what_is_invalid(error)}.") from error
        except Exception as error:
            raise UsageError(f"The parameters of {method} are not as LSP specifies them.") from error


def _sentence(error: Exception) -> str:
    if isinstance(error, GalleyError):
        return visible(str(error))
    log.error("Internal error", exc_info=error)
    return visible(f"Galley hit an internal error, and the draft is kept: {error!r}")
