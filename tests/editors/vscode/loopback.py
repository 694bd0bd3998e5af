"""Keeping the browser and the editor, which both call home, off every network but loopback."""

import contextlib
import ctypes
import os
import socket
import struct
import sys

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


@contextlib.contextmanager
def only_loopback():
    """This thread, and the threads and processes that it starts, get a network namespace of their own.

    That takes root on Linux, as in CI. Elsewhere the servers still listen on loopback only.
    """
    if sys.platform != "linux":
        yield
        return
    import fcntl

    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as original:
        if libc.unshare(CLONE_NEWNET):
            yield
            return
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
