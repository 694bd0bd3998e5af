"""Starts the confined command, answers the calls that its filter hands over, and ends all that it started.

The arguments are settings such as `writable=/a/folder`, then `--`, then the command. The command's variables
arrive with a prefix, so that none of them, such as `LD_LIBRARY_PATH`, affects this unconfined process.
"""

import contextlib
import errno
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable

assert sys.platform == "linux"

from galley.sandbox.confine.supervisor import FAILURE_STATUS, VARIABLE_PREFIX, kernel
from galley.sandbox.confine.supervisor.seccomp import Call, install_filter
from galley.sandbox.confine.supervisor.sockets import Sockets

_CURRENT_FOLDER = -100
_SHARED_MEMORY = "/dev/shm"
"""The locks of process pools are files there."""


def main() -> None:
    end = sys.argv.index("--")
    pairs = [each.partition("=") for each in sys.argv[1:end]]

    def setting(name: str) -> list[str]:
        return [value for each, _, value in pairs if each == name]

    kernel.drop_privileges()
    kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
    kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        _become(sys.argv[end + 1 :], setting, theirs)
    try:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        theirs.close()
        ports = [*map(int, setting("port"))]
        reachable, (registry,), (refusals,) = (
            setting("writable") + setting("socket"),
            setting("registry"),
            setting("refusals"),
        )
        sockets = Sockets(reachable, registry, ports, bool(setting("network")), refusals)
        for listener in socket.recv_fds(ours, 1, 1)[1]:
            folders = [*setting("writable"), _SHARED_MEMORY]
            threading.Thread(target=_serve, args=(listener, sockets, folders), daemon=True).start()
        # Orphans become this process's children, and are reaped here too.
        while (ended := os.wait())[0] != child:
            pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _kill_descendants()
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(128 - code if code < 0 else code)


def _become(argv: list[str], setting: Callable[[str], list[str]], supervisor: socket.socket) -> None:
    """Confine this process, and replace it with the command."""
    try:
        writable = [*setting("writable"), _SHARED_MEMORY]
        kernel.restrict_files(int(*setting("abi")), writable, setting("readable"), setting("hidden"))
        socket.send_fds(supervisor, [b"."], [install_filter()])
        os.chdir(*setting("cwd"))
        variables = {
            name.removeprefix(VARIABLE_PREFIX): value
            for name, value in os.environ.items()
            if name.startswith(VARIABLE_PREFIX) or name in setting("inherit")
        }
        # Python ignores these two, and a program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(argv[0], argv, variables)
    except OSError as error:
        print(f"Galley could not start the command confined: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(FAILURE_STATUS)


def _serve(listener: int, sockets: Sockets, writable: list[str]) -> None:
    handlers: dict[str, Callable[[Call], None]] = {
        "socket": sockets.create,
        "bind": sockets.bind,
        "listen": sockets.listen,
        "connect": lambda call: threading.Thread(
            target=_answer, args=(sockets.connect, call), daemon=True
        ).start(),
        "kill": _signal,
        "ioctl": _open_terminal,
        **dict.fromkeys(("chmod", "fchmod", "fchmodat"), lambda call: _change_mode(call, writable)),
    }
    while True:
        # A thread may be killed or interrupted before its call is received.
        with contextlib.suppress(FileNotFoundError, InterruptedError):
            call = Call(listener)
            _answer(handlers[call.name], call)


def _answer(handler: Callable[[Call], None], call: Call) -> None:
    try:
        handler(call)
    except Exception as error:  # noqa: BLE001 - whatever went wrong, the call fails and the next is served
        with contextlib.suppress(OSError):
            call.finish(getattr(error, "errno", None) or errno.EINVAL)


def _change_mode(call: Call, writable: list[str]) -> None:
    """Landlock does not cover modes, so `chmod` is made here, for the files that the command may write."""
    start, name, mode = f"{call.proc}/cwd", b"", call.integer(2 if call.name == "fchmodat" else 1)
    if call.name == "fchmod" or (call.name == "fchmodat" and call.integer(0) != _CURRENT_FOLDER):
        start = call.descriptor()
    if call.name != "fchmod":
        name = call.memory(int(call.name == "fchmodat"), 4096).partition(b"\0")[0]
        if not name:
            raise OSError(errno.ENOENT, "empty path")
    descriptor = call.open_within(writable, start, name)
    try:
        os.chmod(f"/proc/self/fd/{descriptor}", mode & 0o7777)
    finally:
        os.close(descriptor)
    call.finish()


def _signal(call: Call) -> None:
    """Keep `kill` to the command's own processes, which Landlock does only from Linux 6.12."""
    target, own = call.integer(0), {0}
    for pid in _descendants():
        with contextlib.suppress(ProcessLookupError):
            own |= {pid, -os.getpgid(pid)}
    if target in own or not call.integer(1):
        call.proceed()
    else:
        os.kill(target, 0)  # This raises the right error if there is no such process.
        call.finish(errno.EPERM)


def _open_terminal(call: Call) -> None:
    """Open the other end of a pseudo-terminal that the command made. /dev/pts is closed: the user's are there."""
    with open(f"{call.proc}/fdinfo/{call.integer(0)}") as facts:
        number = int(facts.read().partition("tty-index:")[2])
    descriptor = os.open(f"/dev/pts/{number}", os.O_RDWR | os.O_NOCTTY)
    try:
        call.give(descriptor, call.integer(2))
    finally:
        os.close(descriptor)


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children") as children:
                found += map(int, children.read().split())
    return found


def _descendants() -> list[int]:
    found = _children(os.getpid())
    for pid in found:
        found += _children(pid)
    return found


def _kill_descendants() -> None:
    """Each child that dies hands its own children to this process, so none is missed."""
    while children := _children(os.getpid()):
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)
