"""Finds the programs that Galley starts by itself, without ever taking one from the current folder."""

import os
import sys
from collections.abc import Iterable

from galley.workspace.environ import environ


def find_program(name: str, folders: Iterable[str] | None = None) -> str | None:
    """The absolute path of a program in `folders`, by default those of PATH. `name` may be an absolute path.

    The current folder is the untrusted project. `shutil.which` looks there first on Windows, and everywhere
    if PATH has an empty or relative entry.
    """
    endings = [""]
    if sys.platform == "win32":
        known = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(os.pathsep)
        endings = [""] if os.path.splitext(name)[1].lower() in filter(None, known) else [*filter(None, known)]
    for folder in filter(os.path.isabs, os.get_exec_path(environ()) if folders is None else folders):
        for ending in endings:
            if os.path.isfile(path := os.path.join(folder, name + ending)) and os.access(path, os.X_OK):
                return path
    return None


def windows_shell() -> str:
    return os.environ.get("COMSPEC") or os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
