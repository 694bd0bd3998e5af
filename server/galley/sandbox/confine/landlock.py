"""Confinement by Landlock and seccomp, for Linux without user namespaces. `supervisor/` does the work.

The libraries for Landlock cover only the rules for files, which are the small part of it.
"""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import galley
from galley.process.reaper import MARK
from galley.sandbox.confine.none import Unconfined
from galley.sandbox.confine.policy import Policy
from galley.sandbox.confine.supervisor import VARIABLE_PREFIX
from galley.sandbox.ports import refusals_file
from galley.sandbox.types import Launch

MIN_ABI = 3
"""Before it, any file can be truncated."""

_START = "import sys; sys.path.append(sys.argv.pop(1)); from galley.sandbox.confine.supervisor.main import main; main()"
# Some installations of Python need these to start.
_FOR_PYTHON = ("LD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE")


@dataclass(frozen=True)
class Landlock(Unconfined):
    abi: int
    """The version of Landlock whose rights are used."""

    def confine(self, launch: Launch, policy: Policy) -> Launch:
        registry = os.path.join(policy.group, "listeners")
        os.makedirs(registry, exist_ok=True)
        settings: dict[str, Sequence[object]] = {
            "abi": [self.abi],
            "cwd": [launch.cwd],
            "writable": policy.writable,
            "readable": policy.readable,
            "hidden": policy.hidden,
            "port": policy.ports,
            "socket": policy.sockets,
            "refusals": [refusals_file(policy.folder)],
            "network": ["yes"] * policy.network,
            "registry": [registry],
            "inherit": [MARK],
        }
        words = [f"{name}={value}" for name, values in settings.items() for value in values]
        python = [sys.executable, "-I", "-S", "-c", _START, str(Path(galley.__file__).parents[1])]
        variables = {name: os.environ[name] for name in _FOR_PYTHON if name in os.environ}
        variables |= {VARIABLE_PREFIX + name: value for name, value in launch.env.items() if name != MARK}
        return Launch([*python, *words, "--", *launch.argv], variables, "/")


def find_landlock() -> Landlock | str:
    """Landlock as this kernel has it, or why it cannot be used."""
    if sys.platform != "linux":
        return "Landlock needs Linux."
    from galley.sandbox.confine.supervisor import kernel, seccomp

    if os.uname().machine not in seccomp.ARCHITECTURES:
        return "Landlock is used only on x86-64 and 64-bit Arm."
    if (abi := kernel.landlock_abi()) < MIN_ABI:
        return "Landlock needs Linux 6.2 or later, with `landlock` among the kernel's security modules."
    return Landlock(abi)
