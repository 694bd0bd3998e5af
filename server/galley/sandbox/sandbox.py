"""A session's way to run commands on a snapshot of its draft."""

import contextlib
from collections.abc import Callable, Sequence

from galley.errors import GalleyError
from galley.sandbox.environment import (
    environment,
)
from galley.sandbox.executor import Executor
from galley.sandbox.types import Capabilities, Command, Launch, Result, Snapshot
from galley.settings import Settings
from galley.workspace.policy import require_passable
from galley.workspace.workspace import Workspace

MAX_LINE_BYTES = 100_000


class Sandbox:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._settings = settings
        self._working = Executor(workspace, settings)

    async def backend(self) -> Capabilities:
        return await self._working.capabilities()

    def warm_up(self) -> None:
        """Get ready behind the model's first reply."""
        self._working.prepare(costly=False)

    def expect_command(self) -> None:
        """Get ready while the user reads a question."""
        self._working.prepare(costly=True)

    async def run(self, command: Command, snapshot: Snapshot, on_output: Callable[[str], None]) -> Result:
        require_passable(command.line, "A command")
        if len(command.line.encode()) > MAX_LINE_BYTES:
            raise GalleyError(
                f"A command cannot hold more than {MAX_LINE_BYTES:,} bytes. Write a script to a file, and run that."
            )
        return await self._working.run(command, snapshot, on_output)

    def confined(
        self, argv: Sequence[str], cwd: str
    ) -> contextlib.AbstractAsyncContextManager[Launch | None]:
        """How to start a long-lived program confined, on the real files; None where nothing confines."""
        variables = environment(self._settings.expose) | {"CARGO_TARGET_DIR": "/tmp/galley-target"}
        return self._working.live(Launch([*argv], variables, cwd))

    async def close(self) -> None:
        await self._working.close()
