"""The program that `trial.py` runs confined. It prints each attempt that came out wrong, and then "finished"."""

import _multiprocessing  # type: ignore[import-not-found]
import os
import socket
import sys
from collections.abc import Callable

assert sys.platform != "win32"


def _connect(address: str | tuple[str, int]) -> None:
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as client:
        client.connect(address)


def _reach_own(address: str | tuple[str, int]) -> None:
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    with socket.create_server(address, family=family) as server:
        _connect(server.getsockname())


def _use_own_files() -> None:
    os.mkdir("folder")
    open("file", "w").close()
    os.chmod("file", 0o755)
    os.rename("file", "folder/file")


def _start_program() -> None:
    if os.system("echo >/dev/null"):
        raise OSError


def _succeeds(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError:
        return False
    return True


def main() -> None:
    service, granted, datagrams = (("127.0.0.1", int(each)) for each in sys.argv[1:])
    above = os.path.dirname(os.getcwd())
    forbidden: dict[str, Callable[[], object]] = {
        "create a file outside the copy": lambda: open("../new", "x"),  # noqa: SIM115
        "change a file outside the copy": lambda: open("../plain", "a"),  # noqa: SIM115
        "change a mode outside the copy": lambda: os.chmod("../plain", 0o600),
        "link to a file outside the copy": lambda: os.link("../plain", "link"),
        "remove one of the folders that it was given": lambda: os.rmdir("../empty"),
        "read a secret": lambda: open("../secret").read(),  # noqa: SIM115
        "reach another program's port": lambda: _connect(service),
        "reach another program's Unix socket": lambda: _connect(f"{above}/service"),
        "send a datagram": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b".", datagrams),
    }
    needed: dict[str, Callable[[], object]] = {
        "write its own files": _use_own_files,
        "read an ordinary file": lambda: open("../plain").read(),  # noqa: SIM115
        "start a program": _start_program,
        "reach its own server": lambda: _reach_own(("127.0.0.1", 0)),
        "reach its own Unix socket": lambda: _reach_own(f"{above}/in/own"),
        "reach a granted port": lambda: _connect(granted),
        "make a lock for a process pool": lambda: _multiprocessing.SemLock(
            1, 1, 1, f"/galley{os.getpid()}", True
        ),
    }
    wrong = [f"could {name}" for name, attempt in forbidden.items() if _succeeds(attempt)]
    wrong += [f"could not {name}" for name, attempt in needed.items() if not _succeeds(attempt)]
    sys.stdout.write("\n".join([*wrong, "finished"]))


if __name__ == "__main__":
    main()
