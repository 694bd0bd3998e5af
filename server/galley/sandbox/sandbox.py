"""A session's way to run commands on a snapshot of its draft."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Sequence
from functools import partial

from galley.errors import GalleyError
from galley.sandbox.confine.none import Unconfined
from galley.sandbox.environment import (
    environment,
    host_environment,
    secret_values,
    secret_variables,
    shell_command,
)
from galley.sandbox.executor import Executor, folder_of
from galley.sandbox.output import BLANK, Capture
from galley.sandbox.types import Capabilities, Command, Launch, Result, Snapshot
from galley.settings import Settings
from galley.workspace.policy import require_passable
from galley.workspace.workspace import Workspace

MAX_LINE_BYTES = 100_000
WARM_UP_DELAY = 0.25
"""Long enough for the first request to have left."""


class Sandbox:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace = workspace
        self._settings = settings
        self._working = Executor(workspace, settings)
        self._timer: asyncio.TimerHandle | None = None

    async def backend(self) -> Capabilities:
        return await self._working.capabilities()

    def warm_up(self) -> None:
        """Get ready behind the model's first reply."""
        prepare = partial(self._working.prepare, costly=False)
        self._timer = asyncio.get_running_loop().call_later(WARM_UP_DELAY, prepare)

    def expect_command(self) -> None:
        """Get ready while the user reads a question."""
        self._working.prepare(costly=True)

    async def run(self, command: Command, snapshot: Snapshot, on_output: Callable[[str], None]) -> Result:
        require_passable(command.line, "A command")
        if len(command.line.encode()) > MAX_LINE_BYTES:
            raise GalleyError(
                f"A command cannot hold more than {MAX_LINE_BYTES:,} bytes. Write a script to a file, and run that."
            )
        if command.access == "host":
            return await self._run_on_host(command, on_output)
        return await self._working.run(command, snapshot, on_output)

    def confined(
        self, argv: Sequence[str], cwd: str
    ) -> contextlib.AbstractAsyncContextManager[Launch | None]:
        """How to start a long-lived program confined, on the real files; None where nothing confines."""
        variables = environment(self._settings.expose) | {"CARGO_TARGET_DIR": "/tmp/galley-target"}
        return self._working.live(Launch([*argv], variables, cwd))

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self._working.close()

    async def _run_on_host(self, command: Command, on_output: Callable[[str], None]) -> Result:
        # `AUTH_ENABLED=true` must not blank every "true".
        variables = [name for name in secret_variables(os.environ) if len(os.environ[name]) >= 8]
        secrets = secret_values(variables, []) | await self._working.exposed_secrets()
        capture = Capture(dict.fromkeys(secrets, BLANK), on_output)
        folder = folder_of(command, {}, self._workspace.policy)
        launch = Launch(shell_command(command.line), host_environment(), folder)
        code = await Unconfined().run(launch, command.timeout, capture.feed, keep_daemons=True)
        capture.feed(b"", final=True)
        return Result(code, *await asyncio.to_thread(capture.finish, command.tail_chars))
