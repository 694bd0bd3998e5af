"""JSON-RPC with a language server's process.

pygls' client assumes a well-behaved server. It never resolves a request whose answer is malformed, does not
answer a malformed request, and has no public way to kill a server that hangs.
"""

import asyncio
import contextlib
import itertools
import logging
import re
from asyncio.subprocess import PIPE
from collections.abc import Callable
from typing import Any, Self

import msgspec

from galley.errors import GalleyError
from galley.intel.source import one_line
from galley.process.reaper import signal_group
from galley.sandbox.types import Launch

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 32 << 20
RETRY_SECONDS = 0.05
# "Content modified" and "server cancelled" both mean: ask again.
_TRANSIENT_CODES = (-32801, -32802)
_METHOD_NOT_FOUND, _INVALID_PARAMS = -32601, -32602
_NULL = msgspec.Raw(b"null")
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)

Handler = Callable[[str, msgspec.Raw], object]


class ServerError(GalleyError):
    """A server has failed. The message continues a sentence that starts with its name: "has stopped"."""


class RefusalError(ServerError):
    """A working server has answered a request with an error."""


class _Failure(msgspec.Struct):
    code: int = 0
    message: str = ""
    data: object = None

    @property
    def is_transient(self) -> bool:
        is_final = isinstance(self.data, dict) and self.data.get("retriggerRequest") is False
        return self.code in _TRANSIENT_CODES and not is_final


class _Message(msgspec.Struct):
    id: int | str | None = None
    method: str = ""
    params: msgspec.Raw = _NULL
    result: msgspec.Raw = _NULL
    error: _Failure | None = None


class JsonRpc:
    """`handle` gets the server's notifications and requests. It returns a result, or raises NotImplementedError."""

    def __init__(self, process: asyncio.subprocess.Process, handle: Handler) -> None:
        self._process = process
        self._handle = handle
        self._ids = itertools.count(1)
        self._waiting: dict[int | str | None, asyncio.Future[_Message]] = {}
        self.ended = asyncio.create_task(self._read())
        """Finishes when the server's output ends, or stops being LSP."""
        self._drain = asyncio.create_task(self._log_stderr())

    @classmethod
    async def open(cls, launch: Launch, handle: Handler) -> Self:
        try:
            process = await asyncio.create_subprocess_exec(
                *launch.argv,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=launch.env,
                cwd=launch.cwd,
                start_new_session=True,
            )
        except OSError as error:
            raise ServerError(f"could not start ({error.strerror})") from error
        return cls(process, handle)

    def notify(self, method: str, params: object) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: object, shape: Any) -> Any:
        while (reply := await self._ask(method, params)).error:
            if not reply.error.is_transient:
                raise RefusalError(f"refused: {one_line(reply.error.message)}")
            await asyncio.sleep(RETRY_SECONDS)
        try:
            return msgspec.json.decode(reply.result, type=shape)
        except ValueError as error:
            raise ServerError("gave an answer that is not LSP") from error

    async def close(self) -> None:
        """Kill the server. It holds nothing worth saving, so there is no `shutdown` request."""
        signal_group(self._process.pid)
        if self._process.stdin:
            self._process.stdin.close()
        self.ended.cancel()
        await asyncio.wait([self.ended])
        # A process counts as ended once its pipes are empty, unless a stray child holds them open.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                while self._process.stdout and await self._process.stdout.read(1 << 20):
                    pass
                await self._process.wait()
        self._drain.cancel()

    async def _ask(self, method: str, params: object) -> _Message:
        number = next(self._ids)
        reply = self._waiting[number] = asyncio.Future[_Message]()
        self._send({"id": number, "method": method, "params": params})
        outcomes: list[asyncio.Future[Any]] = [reply, self.ended]
        try:
            await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
            if not reply.done():
                self.notify("$/cancelRequest", {"id": number})
        if not reply.done():
            raise ServerError("has stopped")
        return reply.result()

    def _send(self, message: dict[str, object]) -> None:
        stream = self._process.stdin
        if stream and not (stream.is_closing() or self.ended.done()):
            body = msgspec.json.encode({"jsonrpc": "2.0", **message})
            stream.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _read(self) -> None:
        stream = self._process.stdout
        assert stream
        try:
            while True:
                length = re.search(rb"(?i)content-length: *(\d+)", await stream.readuntil(b"\r\n\r\n"))
                if not length or int(length[1]) > MAX_MESSAGE_BYTES:
                    return
                self._receive(_message(await stream.readexactly(int(length[1]))))
                # Reading from a full buffer never suspends, so a flood of messages would starve other tasks.
                await asyncio.sleep(0)
        except (EOFError, OSError, ValueError, RecursionError, asyncio.LimitOverrunError):
            log.debug("A language server's output has ended, or is not LSP", exc_info=True)

    def _receive(self, message: _Message) -> None:
        if not message.method:
            if (reply := self._waiting.get(message.id)) and not reply.done():
                reply.set_result(message)
            return
        try:
            answer = {"result": self._handle(message.method, message.params)}
        except NotImplementedError:
            answer = {"error": {"code": _METHOD_NOT_FOUND, "message": "Galley does not offer that."}}
        except msgspec.ValidationError as error:
            answer = {"error": {"code": _INVALID_PARAMS, "message": str(error)}}
        if message.id is not None:
            self._send({"id": message.id, **answer})

    async def _log_stderr(self) -> None:
        while self._process.stderr and (chunk := await self._process.stderr.read(1 << 16)):
            log.debug("A language server says: %r", chunk)


def _message(body: bytes) -> _Message:
    try:
        return msgspec.json.decode(body, type=_Message)
    except msgspec.DecodeError:
        # A server in JavaScript may cut a text in the middle of an emoji. JSON allows that, and msgspec does not.
        mended = _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], body)
        return msgspec.json.decode(mended, type=_Message)
