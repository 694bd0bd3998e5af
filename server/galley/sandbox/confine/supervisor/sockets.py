"""Lets a command reach its own servers and nothing else, on a loopback that it shares with the user's.

Landlock cannot say that: its rule for a port holds for every host. So the supervisor makes each socket, keeps a
copy, and connects that copy itself once it has checked the address. Containers forbid the simpler way of
fetching the command's socket with `pidfd_getfd`.
"""

import contextlib
import errno
import os
import socket
import struct
import sys

assert sys.platform == "linux"

from galley.sandbox.confine.supervisor.kernel import checked, libc
from galley.sandbox.confine.supervisor.seccomp import Call

MAX_HELD = 512
"""Of sockets that are neither connected nor listening. Past that, the oldest can no longer connect."""

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_IPV6_LOOPBACK = bytes(15) + b"\1"
_LISTENING = b"0A"


class Sockets:
    def __init__(
        self, reachable: list[str], registry: str, ports: list[int], network: bool, refusals: str
    ) -> None:
        """`registry` is a folder with a file for each listening socket of the session, named by its inode.

        Unix sockets must lie within `reachable`. Each port of the user's that is refused is added to `refusals`.
        """
        self._reachable = reachable
        self._refusals = refusals
        self._registry = registry
        self._ports = ports
        self._network = network
        self._held: dict[int, socket.socket] = {}
        self._bound: dict[int, str] = {}
        """Where the command has each held socket that it has bound."""

    def create(self, call: Call) -> None:
        family, flags, protocol = map(call.integer, range(3))
        kind = flags & 0xF
        if (family, protocol) == (socket.AF_NETLINK, socket.NETLINK_ROUTE):
            call.proceed()  # It lists the machine's interfaces.
            return
        if family in _INTERNET and kind == socket.SOCK_DGRAM and not self._network:
            # Java and others open one only to ask about the interfaces. A TCP socket answers that, and sends nothing.
            flags, kind, protocol = flags - kind + socket.SOCK_STREAM, socket.SOCK_STREAM, 0
        is_local = family == socket.AF_UNIX and kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
        is_tcp = kind == socket.SOCK_STREAM and protocol in (0, socket.IPPROTO_TCP)
        if not (is_local or (family in _INTERNET and (is_tcp or self._network))):
            raise OSError(errno.EPROTONOSUPPORT, "refused")
        made = socket.socket(family, flags, protocol)
        if family in _INTERNET and not self._network:
            # Only a capability could undo this. It also hides a server on 0.0.0.0 from other machines.
            made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        if len(self._held) >= MAX_HELD:
            self._release(next(iter(self._held.copy())))
        self._held[os.fstat(made.fileno()).st_ino] = made
        call.give(made.fileno(), flags)

    def bind(self, call: Call) -> None:
        """Programs find a free port by binding a socket and closing it. Our copy must not keep that port taken."""
        for inode, descriptor in self._bound.copy().items():
            if _inode(descriptor) != inode:
                self._release(inode)
        self._bound[_inode(call.descriptor())] = call.descriptor()
        call.proceed()

    def listen(self, call: Call) -> None:
        if inode := _inode(call.descriptor()):
            self._release(inode)
            open(f"{self._registry}/{inode}", "w").close()
        call.proceed()

    def connect(self, call: Call) -> None:
        """It blocks for as long as the command's own call would."""
        inode = _inode(call.descriptor())
        if not (held := self._held.get(inode)):
            raise OSError(errno.EISCONN if inode else errno.ENOTSOCK, "not held")
        address = call.memory(1, min(max(call.integer(2), 0), 128))
        with contextlib.ExitStack() as stack:
            if held.family == socket.AF_UNIX:
                address = self._unix_address(call, address, stack)
            elif not self._network:
                self._check_tcp_address(held.family, address)
            try:
                checked(libc.connect(held.fileno(), address, len(address)))
            except BlockingIOError as error:
                if error.errno == errno.EINPROGRESS:
                    self._release(inode)
                raise
        # A connection must end when the command closes it. A datagram socket has none, and may connect again.
        if held.type != socket.SOCK_DGRAM:
            self._release(inode)
        del held
        call.finish()

    def _release(self, inode: int) -> None:
        """Drop our copy. It closes once no thread is connecting it, so that its number cannot be reused early."""
        self._held.pop(inode, None)
        self._bound.pop(inode, None)

    def _unix_address(self, call: Call, address: bytes, stack: contextlib.ExitStack) -> bytes:
        family, name = address[:2], address[2:]
        if name.startswith(b"\0"):
            self._require_own(_abstract_sockets(name))
            return address
        descriptor = call.open_within(self._reachable, f"{call.proc}/cwd", name.partition(b"\0")[0])
        stack.callback(os.close, descriptor)
        return family + b"/proc/self/fd/%d" % descriptor

    def _check_tcp_address(self, family: int, address: bytes) -> None:
        if address[:2] != struct.pack("H", family):
            raise OSError(errno.EAFNOSUPPORT, "wrong family")
        host = address[4:8] if family == socket.AF_INET else address[8:24].removeprefix(_IPV4_IN_IPV6)
        if not any(host):
            host = b"\x7f\0\0\1" if len(host) == 4 else _IPV6_LOOPBACK
        if not (host == _IPV6_LOOPBACK or (len(host) == 4 and host[0] == 127)):
            raise OSError(errno.ENETUNREACH, "not loopback")
        if (port := int.from_bytes(address[2:4])) not in self._ports:
            listeners = _tcp_listeners(host, port)
            if listeners and not self._are_own(listeners):
                with open(self._refusals, "a") as file:
                    print(port, file=file)
            self._require_own(listeners)

    def _are_own(self, inodes: list[int]) -> bool:
        return all(os.path.exists(f"{self._registry}/{each}") for each in inodes)

    def _require_own(self, inodes: list[int]) -> None:
        if not (inodes and self._are_own(inodes)):
            raise OSError(errno.ECONNREFUSED, "not the session's")


def _inode(descriptor: str) -> int:
    """The inode of the socket at a path under /proc; 0 if there is none."""
    try:
        kind, _, number = os.readlink(descriptor).partition(":[")
    except OSError:
        return 0
    return int(number[:-1]) if kind == "socket" else 0


def _tcp_listeners(host: bytes, port: int) -> list[int]:
    """The inodes of all the listening sockets that might take a connection to this address."""
    found = []
    for name in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/net/{name}", "rb") as table:
            next(table)
            for row in map(bytes.split, table):
                if row[3] != _LISTENING:
                    break  # Those come first.
                words, _, number = row[1].partition(b":")
                bound = b"".join(
                    struct.pack("I", int(words[at : at + 8], 16)) for at in range(0, len(words), 8)
                )
                bound = bound.removeprefix(_IPV4_IN_IPV6)
                if int(number, 16) == port and (bound == host or not any(bound)):
                    found.append(int(row[9]))
    return found


def _abstract_sockets(name: bytes) -> list[int]:
    """The inodes of the listening Unix sockets that have this name, which is no path."""
    with open("/proc/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, 7) for line in table]
    return [int(row[6]) for row in rows if row[7:] == [name.replace(b"\0", b"@")] and row[3] == b"00010000"]
