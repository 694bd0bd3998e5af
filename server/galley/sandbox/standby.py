"""A confined shell that waits for the next command, since making its namespaces takes longer than most commands.

The snapshot is laid out after its overlay is mounted. That is sound only while nothing has been looked up in the
project, because an overlay remembers what it found. So the shell waits in `/`, and reads nothing.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import BinaryIO

from galley.sandbox.confined import Confined
from galley.sandbox.environment import shell, shell_command
from galley.sandbox.types import Command, Launch

MAX_ORDER_BYTES = 4096
"""What every pipe holds, so that writing never waits."""
DISMISSAL_SECONDS = 1.0

# The command gets a shell of its own, and so cannot tell that it was waited for.
_WAIT = (
    'IFS= LC_ALL=C read -rd "" -u "$1" galley_folder && IFS= LC_ALL=C read -rd "" -u "$1" galley_line && '
    'cd -- "$galley_folder" && unset OLDPWD && galley_pipe=$1 && exec "$0" -c "$galley_line" {galley_pipe}<&-'
)
_READ_AT_START = re.compile(r"LD_.*|LOCPATH|GCONV_PATH|NLSPATH|BASH_ENV")


def waiting_shell(variables: Iterable[str]) -> list[str] | None:
    """None without bash, or if one of its variables could make it look into the project as it starts."""
    program, *options = shell()
    is_usable = os.path.basename(program) == "bash" and not any(map(_READ_AT_START.fullmatch, variables))
    # Under SSH, many builds of bash read `.bashrc` even for `-c`.
    return [program, "--norc", *options, _WAIT, program] if is_usable else None


@dataclass(frozen=True)
class Plan:
    launch: Launch
    bubblewrap: str
    circumstances: object
    """All that `launch` was made from. It is good for a command only while these stay equal."""


class Standby:
    def __init__(self) -> None:
        self.circumstances: object = None
        self._waiting: tuple[Confined, BinaryIO] | None = None

    async def start(self, plan: Plan) -> None:
        confined, (reading, writing) = Confined(plan.bubblewrap), os.pipe()
        with open(reading, "rb"), contextlib.ExitStack() as opened:
            orders = opened.enter_context(open(writing, "wb", buffering=0))
            await confined.start(replace(plan.launch, argv=[*plan.launch.argv, str(reading)]), [reading])
            self._waiting, self.circumstances = (confined, orders), plan.circumstances
            opened.pop_all()

    @property
    def has_shell(self) -> bool:
        return self._waiting is not None

    def could_run(self, command: Command) -> bool:
        is_waiting = self._waiting is not None and self._waiting[0].is_running
        return is_waiting and command.access == "draft" and len(_order(command)) <= MAX_ORDER_BYTES

    async def run(self, command: Command, on_data: Callable[[bytes], None]) -> int | None:
        return await self._release(_order(command), command.timeout, on_data)

    async def dismiss(self) -> None:
        await self._release(b"", DISMISSAL_SECONDS, lambda data: None)

    async def _release(self, order: bytes, seconds: float, on_data: Callable[[bytes], None]) -> int | None:
        waiting, self._waiting = self._waiting, None
        if waiting is None:
            return None
        confined, orders = waiting
        # If it has just died, its output and status say why.
        with contextlib.suppress(BrokenPipeError), orders:
            orders.write(order)
        return await confined.finish(seconds, on_data)


def _order(command: Command) -> bytes:
    return os.fsencode(f"{command.cwd}\0{shell_command(command.line)[-1]}\0")
