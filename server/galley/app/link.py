"""Calls on a `Service` in another process, as lines of JSON on a socket.

A call is `{id, method, arguments}`. Its reply is `{id, result}` or `{id, error, usage}`. A message without an
id is a call on the terminal's `Listener`. The methods' annotations give the types.
"""

import asyncio
import contextlib
import inspect
import itertools
import json
import socket
from collections.abc import Awaitable, Callable
from typing import Any, cast, get_type_hints

import msgspec

from galley.app.address import encode
from galley.app.service import Listener, Service
from galley.errors import GalleyError, UsageError

MAX_LINE_BYTES = 1 << 28
OPENING_CALL = 0
"""The id of the call of `open` that is part of the greeting."""


class EditorGoneError(GalleyError):
    def __init__(self) -> None:
        super().__init__("The editor's server has stopped. The draft is kept.")


def call_by_name(target: object, kind: type, message: dict[str, Any]) -> Any:
    """Call the public method of `kind` that a message names."""
    name = message["method"]
    if name.startswith("_") or not inspect.isfunction(method := getattr(kind, name, None)):
        raise UsageError(f"There is no call {name!r}.")
    types = [hint for each, hint in get_type_hints(method).items() if each != "return"]
    return getattr(target, name)(*map(msgspec.convert, message["arguments"], types))


class Link:
    """The terminal's end."""

    def __init__(self, connection: socket.socket, listener: Listener) -> None:
        self._connection = connection
        self._listener = listener
        self._numbers = itertools.count(OPENING_CALL + 1)
        self._replies: dict[int, asyncio.Future[Any]] = {}

    async def open(self) -> Service:
        """Start reading, and wait for the reply to the greeting. The result stands for the server's service."""
        reader, self._writer = await asyncio.open_connection(sock=self._connection, limit=MAX_LINE_BYTES)
        self._reading = asyncio.create_task(self._read(reader))
        try:
            await self._reply(OPENING_CALL)
        except BaseException:
            await self._call("close")
            raise
        return cast(Service, _Remote(self._call))

    async def _call(self, name: str, *arguments: object) -> object:
        if name == "close":
            self._writer.close()
            await self._reading
            return None
        if self._reading.done():
            raise EditorGoneError
        if name == "lost":
            await asyncio.shield(self._reading)
            raise EditorGoneError
        number = next(self._numbers)
        self._writer.write(
            encode({"id": number, "method": name, "arguments": msgspec.to_builtins(arguments)})
        )
        return msgspec.convert(await self._reply(number), get_type_hints(getattr(Service, name))["return"])

    def _reply(self, number: int) -> asyncio.Future[Any]:
        self._replies[number] = asyncio.get_running_loop().create_future()
        return self._replies[number]

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with contextlib.suppress(ConnectionError):
                while (line := await reader.readline()).endswith(b"\n"):
                    self._take(json.loads(line))
        finally:
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_exception(EditorGoneError())

    def _take(self, message: dict[str, Any]) -> None:
        if "id" not in message:
            call_by_name(self._listener, Listener, message)
        elif not (reply := self._replies.pop(message["id"])).done():
            if "error" in message:
                reply.set_exception((UsageError if message["usage"] else GalleyError)(message["error"]))
            else:
                reply.set_result(message["result"])


class _Remote:
    def __init__(self, call: Callable[..., Awaitable[object]]) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Callable[..., Awaitable[object]]:
        return lambda *arguments: self._call(name, *arguments)
