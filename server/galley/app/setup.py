"""Runs an accepted proposal's set-up on the real workspace, and then the checks on the result."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from galley.checks.run import Checks
from galley.errors import GalleyError
from galley.events import Emit, Notice, SetupFinished, SetupStarted
from galley.sandbox.types import Command, listed
from galley.settings import Check
from galley.tools.commands import Commands

COMMAND_SECONDS = 3600
OUTPUT_CHARACTERS = 6000
SAVE_SECONDS = 600
POLL_SECONDS = 0.1


@dataclass
class Setup:
    """One go at a set-up. Nothing ever starts it again by itself, also not after a crash."""

    lines: list[str]
    """The commands that have not succeeded yet."""
    checks: Sequence[Check]
    paths: Sequence[str]
    """The applied files. Commands read the disk, so these must have been saved."""
    outcome: str = "The set-up was stopped."
    succeeded: bool = False

    async def run(self, commands: Commands, checks: Checks, emit: Emit) -> None:
        if not await self._saved(commands, emit):
            self.outcome = "The set-up did not start, because the files were not saved."
            return
        while self.lines:
            if await _run_on_host(self.lines[0], commands, emit) != 0:
                self.outcome = "The set-up failed."
                return
            del self.lines[0]
        self.outcome = "The set-up is done, but the checks were stopped."
        failed = [
            f"`{each.command}`" for each in await checks.run_on_workspace(self.checks) if each.exit_code != 0
        ]
        self.succeeded = not failed
        if failed:
            self.outcome = f"The set-up is done, but {listed(failed)} does not pass on your files."
        else:
            self.outcome = f"The set-up is done{', and the checks pass on your files' * bool(self.checks)}."

    async def _saved(self, commands: Commands, emit: Emit) -> bool:
        workspace = commands.workspace
        if unsaved := [*filter(workspace.is_unsaved, self.paths)]:
            names = listed([*map(workspace.policy.display, unsaved)])
            emit(Notice(text=f"The set-up starts once you have saved {names}.", level="warning"))
        for _ in range(int(SAVE_SECONDS / POLL_SECONDS)):
            if not (unsaved := [*filter(workspace.is_unsaved, unsaved)]):
                return True
            await asyncio.sleep(POLL_SECONDS)
        return False


async def _run_on_host(line: str, commands: Commands, emit: Emit) -> int | None:
    emit(started := SetupStarted(id=f"setup-{os.urandom(4).hex()}", command=line))
    finished = SetupFinished(id=started.id, command=line, exit_code=None, output="", cancelled=True)
    try:
        root = commands.workspace.policy.roots[0]
        result = await commands.run(
            Command(line, root, COMMAND_SECONDS, "host", OUTPUT_CHARACTERS, is_setup=True),
            {},
            emit,
            started.id,
        )
        finished = replace(finished, exit_code=result.check_status, output=result.tail, cancelled=False)
    except GalleyError as error:
        finished = replace(finished, output=str(error), cancelled=False)
    finally:
        emit(finished)
    return finished.exit_code
