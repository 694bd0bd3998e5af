"""A confined command's private loopback, from outside: forwarding exposed ports, and noting refused ones."""

import array
import asyncio
import contextlib
import os
import socket
import struct
import sys
from collections.abc import Sequence

from galley.sandbox.confine.policy import Policy
from galley.sandbox.ports import listening_ports, refusals_file

Kind = tuple[int, int, int]
"""A socket's family, type and protocol."""

_HELPER = os.path.join(os.path.dirname(__file__), "loopback_helper.py")
_FAMILIES = (socket.AF_INET, socket.AF_INET6)
_SO_ATTACH_FILTER = 26
# Classic BPF that lets through only the kernel's answer to a closed port: RST and ACK, with sequence number 0.
_SKIP_IPV4_HEADER = [(0xB1, 0, 0, 0)]
_ONLY_REFUSALS = [
    (0x50, 0, 0, 13), (0x15, 0, 3, 0x14), (0x40, 0, 0, 4), (0x15, 0, 1, 0), (0x06, 0, 0, 128), (0x06, 0, 0, 0),
]  # fmt: skip


async def sockets_in(pid: int, kinds: Sequence[Kind]) -> list[socket.socket | None]:
    """New sockets in the network namespace of that process. None for each that the system refuses."""
    if sys.platform != "linux":
        return [None] * len(kinds)
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, contextlib.suppress(OSError):
            arguments = [str(pid), *(",".join(f"{number:d}" for number in kind) for kind in kinds)]
            quiet = asyncio.subprocess.DEVNULL
            helper = await asyncio.create_subprocess_exec(
                sys.executable, "-IS", _HELPER, *arguments, stdin=theirs.fileno(), stdout=quiet, stderr=quiet
            )
            await helper.wait()
        received = [socket.recv_fds(ours, 1, 1)[1] for _ in kinds]
    sockets = [socket.socket(fileno=each[0]) if each else None for each in received]
    for each in filter(None, sockets):
        each.set_inheritable(False)
        each.setblocking(False)
    return sockets


class Loopback:
    """One for each command. `attach` must finish before the command starts, and `close` follows its end."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._refused: set[int] = set()
        self._cleanup = contextlib.ExitStack()
        self._connections: set[asyncio.Task[None]] = set()

    async def attach(self, pid: int) -> None:
        exposed = set(self._policy.ports)
        # Where the user's service is not running, the command may want the port for a server of its own.
        ports = (await asyncio.to_thread(listening_ports)).keys() & exposed if exposed else set()
        wanted = [(family, port) for port in (0, *ports) for family in _FAMILIES]
        kinds = [
            (each, socket.SOCK_STREAM if port else socket.SOCK_RAW, socket.IPPROTO_TCP)
            for each, port in wanted
        ]
        for (_, port), made in zip(wanted, await sockets_in(pid, kinds), strict=True):
            if made:
                self._cleanup.enter_context(made)
                with contextlib.suppress(OSError):
                    await self._forward(made, port) if port else self._note_refusals(made)

    def close(self) -> None:
        for connection in self._connections:
            connection.cancel()
        self._cleanup.close()

    def _note_refusals(self, raw: socket.socket) -> None:
        is_ipv4 = raw.family == socket.AF_INET
        steps = [*_SKIP_IPV4_HEADER, *_ONLY_REFUSALS] if is_ipv4 else _ONLY_REFUSALS
        program = array.array("B", b"".join(struct.pack("HBBI", *step) for step in steps))
        raw.setsockopt(
            socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(steps), program.buffer_info()[0])
        )
        refused = self._cleanup.enter_context(open(refusals_file(self._policy.folder), "a"))  # noqa: SIM115

        def read() -> None:
            with contextlib.suppress(OSError):
                while packet := raw.recv(128):
                    start = 4 * (packet[0] & 15) if is_ipv4 else 0
                    if (port := int.from_bytes(packet[start : start + 2])) not in self._refused:
                        self._refused.add(port)
                        print(port, file=refused)

        loop = asyncio.get_running_loop()
        loop.add_reader(raw, read)
        self._cleanup.callback(loop.remove_reader, raw)
        self._cleanup.callback(read)

    async def _forward(self, listener: socket.socket, port: int) -> None:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if listener.family == socket.AF_INET6:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        # The namespace has no other interface, and its loopback may not be up yet.
        listener.bind(("", port))

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections.add(task := asyncio.create_task(_relay(reader, writer, port)))
            task.add_done_callback(self._connections.discard)

        self._cleanup.callback((await asyncio.start_server(accept, sock=listener)).close)


async def _relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, port: int) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        from_service, to_service = await asyncio.open_connection("localhost", port)
        with contextlib.closing(to_service):
            await asyncio.gather(copy_stream(reader, to_service), copy_stream(from_service, writer))


async def copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.close()
