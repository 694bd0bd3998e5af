"""The variables that make a command use the project's own tools, as the user's terminal would."""

import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from galley.sandbox.scratch import is_direct, remove
from galley.workspace.folders import home_folder
from galley.workspace.git import text_of
from galley.workspace.policy import folders_above, is_within

PNPM_RECORD = os.path.join("node_modules", ".modules.yaml")
_STORE = re.compile(r"""^(\s*"?storeDir"?: ['"]?)(.+?)(?=[/\\]+v\d+['"]?,?$)""", re.MULTILINE)
_ENVIRONMENTS = (".venv", "venv", "env")
_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"


def with_project_tools(
    variables: Mapping[str, str], cwd: str, tops: Sequence[str], distrusted: Collection[str] = ()
) -> dict[str, str]:
    """Put the nearest virtual environment, unless one is active, and each `node_modules/.bin` first on the PATH.

    An editor that was started from the desktop has neither. They are looked for from `cwd` up to `tops`.
    A folder that holds a `distrusted` path is left out: with no confinement, the model could otherwise write a
    program there under a name that the user has approved.
    """
    folders = [each for each in (cwd, *folders_above(cwd)) if any(is_within(each, top) for top in tops)]
    added = _pnpm_store(variables, folders)
    programs = [os.path.join(folder, "node_modules", ".bin") for folder in folders]
    if not variables.get("VIRTUAL_ENV") and variables.get("CONDA_DEFAULT_ENV", "base") == "base":
        places = (os.path.join(folder, name) for folder in folders for name in _ENVIRONMENTS)
        if found := next((each for each in places if os.path.isfile(f"{each}/pyvenv.cfg")), None):
            added["VIRTUAL_ENV"] = found
            programs.insert(0, os.path.join(found, _PROGRAMS))
    programs = [each for each in programs if not any(is_within(path, each) for path in distrusted)]
    path = os.pathsep.join([*filter(os.path.isdir, programs), variables.get("PATH", os.defpath)])
    return {**variables, **added, "PATH": path}


def _pnpm_store(variables: Mapping[str, str], folders: Sequence[str]) -> dict[str, str]:
    """pnpm takes the draft for another disk, and would start a second store inside the project."""
    if "pnpm_config_store_dir" in map(str.lower, variables):
        return {}
    for folder in folders:
        if found := _STORE.search(text_of(os.path.join(folder, PNPM_RECORD))):
            return {"pnpm_config_store_dir": found[2].replace("\\\\", "\\")}
    if sys.platform != "linux":
        return {}
    data = variables.get("XDG_DATA_HOME") or os.path.join(home_folder(), ".local", "share")
    return {"pnpm_config_store_dir": os.path.join(variables.get("PNPM_HOME") or f"{data}/pnpm", "store")}


def move_pnpm_store(record: str, store: str) -> bool:
    """Make the copy of an install name another store, and say whether it had to be changed.

    A confined copy cannot write to the user's store, and pnpm refuses any other than the one on record.
    """
    text = text_of(record) if is_direct(record) and not os.path.islink(record) else ""
    if (moved := _STORE.sub(lambda found: found[1] + store, text)) != text:
        remove(record)
        Path(record).write_bytes(os.fsencode(moved))
    return moved != text
