"""Proves a confinement on this machine before it is trusted, on scratch files and loopback servers of its own."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

from galley.sandbox.confine.policy import Confinement, Policy
from galley.sandbox.environment import environment
from galley.sandbox.types import Launch

SECONDS = 30
_PROGRAM = str(Path(__file__).with_name("trial_main.py"))


def trial_failure(confinement: Confinement, folder: str) -> str:
    """What came out wrong, as the end of a sentence; empty if nothing did. `folder` is empty, with a short path."""
    inside, secret = os.path.join(folder, "in"), os.path.join(folder, "secret")
    os.mkdir(inside)
    os.mkdir(empty := os.path.join(folder, "empty"))
    for name in ("secret", "plain"):
        Path(folder, name).write_text(name)
    try:
        with contextlib.ExitStack() as stack:
            service, granted = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
            datagrams = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            datagrams.bind(("127.0.0.1", 0))
            if sys.platform != "win32":
                stack.enter_context(socket.create_server(f"{folder}/service", family=socket.AF_UNIX))
            ports = [each.getsockname()[1] for each in (service, granted, datagrams)]
            policy = Policy(folder, writable=(inside, empty), hidden=(secret,), ports=(ports[1],))
            argv = [sys.executable, "-I", "-S", _PROGRAM, *map(str, ports)]
            launch = confinement.confine(Launch(argv, environment(), inside), policy)
            done = subprocess.run(
                launch.argv,
                env=launch.env,
                cwd=launch.cwd,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SECONDS,
                start_new_session=True,
            )
    except subprocess.TimeoutExpired:
        return "a command did not finish"
    except OSError as error:
        return f"a command could not start ({error})"
    *wrong, last = done.stdout.decode(errors="replace").splitlines() or [""]
    if last != "finished":
        reason = (
            done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
        )
        return f"a command could not run ({reason})"
    return f"a command {', and '.join(wrong)}" if wrong else ""
