"""The shell that runs command lines, and what the model is told about it."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from galley.workspace.environ import environ
from galley.workspace.programs import find_program, windows_shell


def shell() -> list[str]:
    """What a command line is given to: bash, since models write bash."""
    if sys.platform == "win32":
        # The `bash` on the PATH of Windows starts WSL, which is another machine.
        git = find_program("git")
        folders = [str(each / "bin") for each in Path(git).parents[:3]] if git else []
        bash = find_program("bash", folders)
        return [bash, "-c"] if bash else [windows_shell(), "/d", "/s", "/c"]
    # The bash that comes with macOS is from 2007, so one from Homebrew or MacPorts is preferred.
    newer = ["/opt/homebrew/bin", "/usr/local/bin", "/opt/local/bin"] if sys.platform == "darwin" else []
    return [
        find_program("bash", [*newer, *os.defpath.split(os.pathsep), *os.get_exec_path(environ())])
        or "/bin/sh",
        "-c",
    ]


def describe_shell() -> str:
    """The shell and tools that commands really have, such as "bash 3.2, with BSD tools (not GNU's)"."""
    program, *_, option = shell()
    if option == "/c":
        return "cmd.exe, with no bash or Unix tools"
    name = (
        f"bash {_bash_version(program)}".strip()
        if "bash" in os.path.basename(program)
        else "POSIX sh, no bash"
    )
    if sys.platform == "win32":
        return f"Git's {name}, on Windows"
    if sys.platform != "linux":
        return f"{name}, with BSD tools (not GNU's)"
    is_busybox = os.path.realpath(find_program("sed") or "").endswith("busybox")
    return f"{name}, with BusyBox tools" if is_busybox else name


@functools.cache
def _bash_version(program: str) -> str:
    argv = [program, "-c", "echo ${BASH_VERSINFO[0]}.${BASH_VERSINFO[1]}"]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace").strip()
