"""A program that makes sockets inside another process's network namespace, and hands them to its parent.

Only a process with one thread can enter a user namespace, so Galley cannot do this itself.
Its arguments are a process id and, for each socket, FAMILY,TYPE,PROTOCOL. Its standard input is a Unix socket.
"""

import _socket
import ctypes
import os
import sys

_NS_GET_USERNS = 0xB701

if sys.platform == "linux" and __name__ == "__main__":
    libc = ctypes.CDLL(None)
    network = os.open(f"/proc/{sys.argv[1]}/ns/net", os.O_RDONLY)
    if libc.setns(libc.ioctl(network, _NS_GET_USERNS), 0) or libc.setns(network, 0):
        sys.exit(1)
    parent = _socket.socket(fileno=0)
    for kind in sys.argv[2:]:
        made = libc.socket(*map(int, kind.split(",")))
        rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, made.to_bytes(4, sys.byteorder, signed=True))]
        parent.sendmsg([b"."], rights if made >= 0 else [])
