"""The socket at which terminals join an editor's server.

It must not become a way for the model to approve itself. So a terminal needs the token in the address, which
is withheld from commands, and must be a process of this user that no Galley started.
"""

import asyncio
import contextlib
import hmac
import json
import logging
import os
import secrets
import shutil
import socket
import struct
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import psutil

from galley import __version__
from galley.app.address import Address, address_folder, encode
from galley.app.client import Client
from galley.app.configuration import Configuration, load_configuration
from galley.app.items import Update
from galley.app.link import MAX_LINE_BYTES, OPENING_CALL, call_by_name
from galley.app.service import Host, Opened, Service
from galley.app.session import Session
from galley.errors import GalleyError, UsageError
from galley.model.credentials import unshared_variables
from galley.process.reaper import MARK
from galley.settings import Permission
from galley.task import Task
from galley.workspace.environ import OF_CLIENT
from galley.workspace.folders import make_private

log = logging.getLogger(__name__)

GREETING_SECONDS = 10
MAX_SOCKET_PATH_BYTES = 100
MAX_UNREAD_BYTES = 1 << 27
"""A terminal that falls this far behind, as a suspended one can, is disconnected."""


class Greeting(msgspec.Struct):
    token: str
    environment: dict[str, str]
    flags: dict[str, Any]
    allowed: list[Permission]
    can_ask: bool
    opening: dict[str, Any]


class Door:
    def __init__(
        self, owner: Client, editor: str, refresh: Callable[[], None], add_focus: Callable[[Task], Task]
    ) -> None:
        """`owner` is the editor's client, and `refresh` reads its settings again."""
        self._owner = owner
        self._editor = editor
        self._refresh = refresh
        self._add_focus = add_focus
        self._token = secrets.token_hex(32)
        self._file = address_folder() / f"{secrets.token_hex(4)}.json"
        self._guests: set[asyncio.Task[Any]] = set()
        self._serving = asyncio.create_task(self._serve())

    def touch(self) -> None:
        """Mark this editor as the one that was typed in last."""
        with contextlib.suppress(OSError):
            os.utime(self._file)

    async def close(self) -> None:
        tasks = [self._serving, *self._guests]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    async def _serve(self) -> None:
        if sys.platform == "win32":
            return
        try:
            with contextlib.ExitStack() as stack:
                path = make_private(self._file.parent) / f"{self._file.stem}.sock"
                if len(os.fsencode(path)) > MAX_SOCKET_PATH_BYTES:
                    path = Path(tempfile.mkdtemp(prefix="galley-"), path.name)
                    stack.callback(shutil.rmtree, path.parent, ignore_errors=True)
                stack.callback(path.unlink, missing_ok=True)
                stack.callback(
                    (await asyncio.start_unix_server(self._admit, path, limit=MAX_LINE_BYTES)).close
                )
                root = self._owner.app.workspace.policy.roots[0]
                address = Address(root, self._editor, __version__, str(path), self._token)
                stack.callback(self._file.unlink, missing_ok=True)
                self._file.touch(0o600)
                self._file.write_bytes(encode(address._asdict()))
                await asyncio.Future()
        except OSError as error:
            log.warning("Terminals cannot join this editor: %s", error)

    def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._guests.add(guest := asyncio.create_task(self._host(reader, writer)))
        guest.add_done_callback(self._guests.discard)

    async def _host(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serve one terminal until it leaves. Each of its calls is a task, since some wait for a run."""
        guest, calls = _Guest(writer), set[asyncio.Task[None]]()
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(writer.close)
            stack.enter_context(contextlib.suppress(OSError, ValueError, msgspec.ValidationError))
            async with asyncio.timeout(GREETING_SECONDS):
                greeting = msgspec.convert(json.loads(await reader.readline()), Greeting)
            try:
                if not (hmac.compare_digest(ascii(greeting.token), ascii(self._token)) and _is_user(writer)):
                    raise GalleyError("The editor's server refused: a command of the agent's cannot join it.")
                service = self._service(greeting, guest)
            except GalleyError as error:
                guest.fail(OPENING_CALL, error)
                return
            stack.push_async_callback(service.close)
            stack.callback(lambda: [call.cancel() for call in calls])
            message = {"id": OPENING_CALL, "method": "open", "arguments": [greeting.opening]}
            while True:
                calls.add(call := asyncio.create_task(guest.answer(service, message)))
                call.add_done_callback(calls.discard)
                message = json.loads(await reader.readline())

    def _service(self, greeting: Greeting, guest: "_Guest") -> Service:
        owner, app = self._owner, self._owner.app

        def load() -> Configuration:
            self._refresh()
            configuration = load_configuration(app.workspace.policy.roots[0], flags=greeting.flags)
            settings = configuration.settings
            if not {*settings.secret_paths} <= {*owner.settings.secret_paths}:
                raise GalleyError(f"{self._editor} has other `secret_paths` than this terminal.")
            if names := unshared_variables(settings.provider, greeting.environment):
                raise GalleyError(f"{self._editor} has another {names[0]} than this terminal.")
            return configuration

        def prepare(session: Session, task: Task) -> Task:
            if not (owner.current and owner.current.runner.busy):
                owner.current = session
            return task if task.path else self._add_focus(task)

        # This terminal's calls, and the runs that they start, inherit it.
        OF_CLIENT.set(greeting.environment)
        client = Client(app, load(), editor=owner.editor, can_ask=greeting.can_ask, allowed=greeting.allowed)
        app.watcher.start()
        return Service(
            client, guest, Host(lambda: setattr(client, "configuration", load()), prepare, self._editor)
        )


class _Guest:
    """The server's end of one terminal's connection, and so that terminal's `Listener`."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer

    def opened(self, opened: Opened) -> None:
        self._send({"method": "opened", "arguments": [opened]})

    def update(self, update: Update) -> None:
        self._send({"method": "update", "arguments": [update]})

    def event(self, event: dict[str, Any]) -> None:
        self._send({"method": "event", "arguments": [event]})

    def proposal_changed(self) -> None:
        self._send({"method": "proposal_changed", "arguments": []})

    async def answer(self, service: Service, call: Mapping[str, Any]) -> None:
        try:
            self._send({"id": call["id"], "result": await call_by_name(service, Service, dict(call))})
        except GalleyError as error:
            self.fail(call["id"], error)
        except Exception as error:
            log.exception("A terminal's call failed.")
            self.fail(call["id"], GalleyError(f"Galley hit an internal error: {error!r}"))

    def fail(self, call: int, error: GalleyError) -> None:
        self._send({"id": call, "error": str(error), "usage": isinstance(error, UsageError)})

    def _send(self, message: Mapping[str, Any]) -> None:
        if self._writer.transport.get_write_buffer_size() > MAX_UNREAD_BYTES:
            self._writer.transport.abort()
        elif not self._writer.is_closing():
            self._writer.write(encode(msgspec.to_builtins(message)))


def _is_user(writer: asyncio.StreamWriter) -> bool:
    """Whether the peer is a process of this user's that descends from no command of any Galley's."""
    peer = writer.get_extra_info("socket")
    if sys.platform == "linux":
        pid = struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    else:
        pid = peer.getsockopt(0, 2)  # SOL_LOCAL and LOCAL_PEERPID, which Python does not name.
    try:
        process, server = psutil.Process(pid), psutil.Process()
        family = [process, *process.parents()]
        marks = {_mark_of(each) for each in family} - {_mark_of(each) for each in (server, *server.parents())}
        return process.username() == server.username() and server not in family and not any(marks)
    except psutil.Error:
        return False


def _mark_of(process: psutil.Process) -> str | None:
    with contextlib.suppress(psutil.Error):
        return process.environ().get(MARK)
    return None
