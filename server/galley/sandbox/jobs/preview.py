"""Finding the ports on which a job listens, and letting the user's browser reach those in a private namespace."""

import asyncio
import contextlib
import ipaddress
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from galley.sandbox.confine.loopback import copy_stream, sockets_in

MAX_CONNECTIONS = 100
_LISTENING = "0A"


def ports_of(leader: int) -> dict[int, str]:
    """The TCP ports of a process and its descendants, each with the loopback address at which it answers."""
    found: dict[int, str] = {}
    with contextlib.suppress(psutil.Error):
        top = psutil.Process(leader)
        for process in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.Error, OSError):
                for host, port in _listeners(process):
                    address = ipaddress.ip_address(host)
                    if address.is_loopback or address.is_unspecified:
                        anywhere = "127.0.0.1" if address.version == 4 else "::1"
                        found[port] = min(found.get(port, "~"), host if address.is_loopback else anywhere)
    return dict(sorted(found.items()))


def _listeners(process: psutil.Process) -> Iterator[tuple[str, int]]:
    if sys.platform != "linux":
        yield from (
            each.laddr[:2] for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN
        )
    else:
        # psutil would read the tables of Galley's own network namespace.
        held = set()
        for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                held.add(os.readlink(descriptor))
        for table in Path(f"/proc/{process.pid}/net").glob("tcp*"):
            for row in map(str.split, table.read_text().splitlines()[1:]):
                if row[3] == _LISTENING and f"socket:[{row[9]}]" in held:
                    host, port = row[1].split(":")
                    words = (
                        int(host[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(host), 8)
                    )
                    yield str(ipaddress.ip_address(b"".join(words))), int(port, 16)


class Relay:
    """Listens on a free loopback port of the machine, and passes bytes to and from one port in a namespace.

    It knows nothing of HTTP, so it carries WebSockets too.
    """

    def __init__(self, holder: int) -> None:
        """`holder` is a process in that namespace."""
        self.port = 0
        self.address = "", 0
        """Where the job listens, inside the namespace."""
        self._holder = holder
        self._connections: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None

    async def open(self) -> None:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]

    def close(self) -> None:
        if self._server:
            self._server.close()
        for connection in self._connections:
            connection.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            writer.close()
            return
        self._connections.add(task := asyncio.create_task(self._connect(reader, writer)))
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            family = socket.AF_INET6 if ":" in self.address[0] else socket.AF_INET
            (inner,) = await sockets_in(self._holder, [(family, socket.SOCK_STREAM, 0)])
            if inner is None:
                return
            stack.enter_context(inner)
            await asyncio.get_running_loop().sock_connect(inner, self.address)
            from_job, to_job = await asyncio.open_connection(sock=inner)
            stack.pop_all()
            stack.callback(to_job.close)
            await asyncio.gather(copy_stream(reader, to_job), copy_stream(from_job, writer))
