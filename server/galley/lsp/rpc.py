"""pygls' JSON-RPC protocol, corrected so that every request is answered, even a malformed one."""

import json
import logging
from collections.abc import Callable
from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest, JsonRpcParseError
from pygls.protocol import JsonRPCProtocol, JsonRPCRequestMessage, JsonRPCResponseMessage

log = logging.getLogger(__name__)


class Rpc(JsonRPCProtocol):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.refusal: Callable[[str], JsonRpcException | None] = lambda _: None
        """Returns the error for a request that is not allowed now. It sees unknown methods too."""
        self.notifications: dict[str, Callable[[object], None]] = {}
        """The handlers, by method. `$/cancelRequest` has none, as LSP allows: half an apply is worse than none."""

    def structure_message(self, data: dict[str, Any]) -> dict[str, Any]:
        """Leave the JSON as it is. pygls would take any nested object with a key `jsonrpc` for a message."""
        return data

    def handle_message(self, message: Any) -> None:
        match message:
            case {"jsonrpc": "2.0", "method": str(method)} if "id" not in message:
                if take := self.notifications.get(method):
                    take(message.get("params"))
            case {"jsonrpc": "2.0", "method": str(method), "id": int() | str() as number}:
                if refusal := self.refusal(method):
                    self._refuse(number, refusal)
                else:
                    super().handle_message(
                        JsonRPCRequestMessage(number, method, "2.0", message.get("params"))
                    )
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

    def unreadable(self, error: Exception, _: object) -> None:
        if isinstance(error, json.JSONDecodeError | UnicodeDecodeError | RecursionError):
            self._refuse(None, JsonRpcParseError(f"That is not JSON: {error}."))
        else:
            log.error("Ignored a message: %r", error)

    def _refuse(self, number: object, refusal: JsonRpcException) -> None:
        """Send an error reply. pygls' own would leave out an id that is null."""
        assert self.writer, "The writer is set before anything is read."
        error = {"code": refusal.code, "message": refusal.message}
        body = json.dumps({"jsonrpc": "2.0", "id": number, "error": error}).encode()
        self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
