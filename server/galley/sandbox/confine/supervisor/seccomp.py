"""The seccomp filter. It refuses some system calls, and hands others to the supervisor to decide."""

import ctypes
import errno
import fcntl
import os
import struct
import sys

assert sys.platform == "linux"

from galley.sandbox.confine.supervisor.kernel import syscall

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Each call's number on those two, where -1 means that it does not exist.
_NUMBERS = {
    "socket": (41, 198), "socketpair": (53, 199), "bind": (49, 200), "listen": (50, 201), "connect": (42, 203),
    "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269), "kill": (62, 129), "ioctl": (16, 29),
    "chmod": (90, -1), "fchmod": (91, 52), "fchmodat": (268, 53), "seccomp": (317, 277),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219), "io_uring_setup": (425, 425),
}  # fmt: skip
_FIRST_UNKNOWN = 452
"""Calls from Linux 6.6 on are refused as missing. Some do what a filtered one does, and programs fall back."""

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _ASK, _FAIL, _KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_NEW_LISTENER, _WAIT_KILLABLE = 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_FAST_OPEN, _DATAGRAM, _OPEN_TERMINAL = 0x20000000, 2, 0x5441

_Instruction = tuple[int, int, int, int]


def _numbers() -> dict[str, int]:
    column = [*ARCHITECTURES].index(os.uname().machine)
    return {name: numbers[column] for name, numbers in _NUMBERS.items()}


def _always(action: int) -> list[_Instruction]:
    return [(_RETURN, 0, 0, action)]


def _when(argument: int, test: int, value: int, action: int) -> list[_Instruction]:
    return [(_LOAD, 0, 0, 16 + 8 * argument), (test, 0, 1, value), *_always(action), *_always(_ALLOW)]


def _rules() -> dict[str, list[_Instruction]]:
    refuse = _FAIL | errno.EACCES
    asked = ("socket", "bind", "listen", "connect", "kill", "chmod", "fchmod", "fchmodat")
    return {
        **dict.fromkeys(asked, _always(_ASK)),
        "ioctl": _when(1, _IF_EQUAL, _OPEN_TERMINAL, _ASK),
        # A datagram socket, and TCP Fast Open, reach an address with no call of `connect`.
        "socketpair": _when(1, _IF_ANY_BIT, _DATAGRAM, refuse),
        "sendto": _when(3, _IF_ANY_BIT, _FAST_OPEN, _FAIL | errno.EOPNOTSUPP),
        "sendmsg": _when(2, _IF_ANY_BIT, _FAST_OPEN, _FAIL | errno.EOPNOTSUPP),
        "sendmmsg": _when(3, _IF_ANY_BIT, _FAST_OPEN, _FAIL | errno.EOPNOTSUPP),
        # A command must not become its own supervisor.
        "seccomp": _when(1, _IF_ANY_BIT, _NEW_LISTENER, refuse),
        # An access control list is an extended attribute, and setting one changes the file's mode.
        **{name: _always(_FAIL | errno.EOPNOTSUPP) for name in _NUMBERS if name.endswith("xattr")},
        # The kernel's key rings hold secrets, and io_uring makes calls that no filter sees.
        **dict.fromkeys(
            ("add_key", "request_key", "keyctl", "io_uring_setup"), _always(_FAIL | errno.ENOSYS)
        ),
    }


def install_filter() -> int:
    """Filter this process and its children. Returns the descriptor on which their calls arrive."""
    numbers = _numbers()
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, ARCHITECTURES[os.uname().machine]), *_always(_KILL)]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _FIRST_UNKNOWN), *_always(_FAIL | errno.ENOSYS)]
    for name, body in _rules().items():
        if numbers[name] >= 0:
            program += [(_IF_EQUAL, 0, len(body), numbers[name]), *body]
    program += _always(_ALLOW)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return syscall(numbers["seccomp"], 1, _NEW_LISTENER | _WAIT_KILLABLE, header)


class Call:
    """One system call of a confined thread, which waits until it is answered.

    The thread's neighbours can change its memory and descriptors meanwhile. So `proceed` is only for a decision
    that rests on the plain numbers among the arguments. Otherwise the supervisor makes the call itself.
    """

    def __init__(self, listener: int) -> None:
        """Wait for the next call."""
        self._listener = listener
        fcntl.ioctl(listener, _RECEIVE, data := bytearray(80))
        self._id, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", data)
        self.name = next(name for name, each in _numbers().items() if each == number)
        self.proc = f"/proc/{thread}"
        self._arguments: list[int] = arguments

    def integer(self, argument: int) -> int:
        return ctypes.c_int(self._arguments[argument]).value

    def memory(self, argument: int, length: int) -> bytes:
        """What a pointer argument points to. It is shorter than `length` where the memory ends."""
        with open(f"{self.proc}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), length, self._arguments[argument])

    def descriptor(self, argument: int = 0) -> str:
        """The path under /proc of a descriptor argument."""
        return f"{self.proc}/fd/{self.integer(argument)}"

    def open_within(self, folders: list[str], start: str, name: bytes = b"") -> int:
        """Open what the thread means by `name`, relative to `start`, if it lies in one of `folders`.

        The descriptor stands for that very file from then on, whatever is renamed or linked.
        """
        path = os.fsdecode(name)
        if path.startswith("/proc/self/"):
            path = self.proc + path.removeprefix("/proc/self")
        descriptor = os.open(os.path.join(start, path) if path else start, os.O_PATH)
        real = os.readlink(f"/proc/self/fd/{descriptor}")
        has_name = real.startswith("/") and os.fstat(descriptor).st_nlink
        if has_name and not f"{real}/".startswith(tuple(f"{each}/" for each in folders)):
            os.close(descriptor)
            raise OSError(errno.EACCES, real)
        return descriptor

    def finish(self, error: int = 0) -> None:
        """Answer with success, or with an error number."""
        fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", self._id, 0, -error, 0))

    def proceed(self) -> None:
        """Let the kernel make the call."""
        fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", self._id, 0, 0, 1))

    def give(self, descriptor: int, flags: int) -> None:
        """Answer with a copy of one of the supervisor's descriptors."""
        request = struct.pack("QIIII", self._id, 2, descriptor, 0, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)
