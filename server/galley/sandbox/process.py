"""A command's process, and the guard that keeps it from filling the disk."""

import asyncio
import contextlib
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from galley.errors import GalleyError
from galley.process.reaper import START_FLAGS, signal_group
from galley.sandbox.types import Launch

GRACE_SECONDS = 0.25
MIN_FREE_BYTES = 1 << 30


class Process(asyncio.SubprocessProtocol):
    """A child with no input and no terminal, so it can neither wait for a person nor read the protocol."""

    transport: asyncio.SubprocessTransport

    def __init__(self, on_data: Callable[[bytes], None]) -> None:
        self._on_data = on_data
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()

    async def start(self, launch: Launch, pass_fds: Sequence[int] = ()) -> int:
        """Start it and give its id. A cancel takes effect at the caller's next wait, so that it can clean up."""
        spawning = asyncio.create_task(self._spawn(launch, pass_fds))
        try:
            return await asyncio.shield(spawning)
        except asyncio.CancelledError:
            await asyncio.wait([spawning])
            task = asyncio.current_task()
            if not task or spawning.cancelled() or spawning.exception():
                raise
            task.uncancel()
            task.cancel()
            return spawning.result()

    async def _spawn(self, launch: Launch, pass_fds: Sequence[int]) -> int:
        loop = asyncio.get_running_loop()
        # cmd.exe reads its line by rules of its own, which quoting it as an argument would break.
        is_cmd = sys.platform == "win32" and launch.argv[-2:-1] == ["/c"]
        spawn: Callable[..., Awaitable[tuple[asyncio.SubprocessTransport, object]]] = (
            loop.subprocess_shell if is_cmd else loop.subprocess_exec
        )
        try:
            self.transport, _ = await spawn(
                lambda: self,
                *(launch.argv[-1:] if is_cmd else launch.argv),
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                env=launch.env,
                cwd=launch.cwd,
                pass_fds=pass_fds,
                start_new_session=True,
                creationflags=START_FLAGS,
            )
        except OSError as error:
            raise GalleyError(f"The command could not start: {error.strerror}: {error.filename}.") from error
        if launch.on_start:
            launch.on_start(self.transport.get_pid())
        return self.transport.get_pid()

    async def wait(self, seconds: float) -> int | None:
        """Its exit status as a shell reports it; None if it is still running."""
        await _within(seconds, self._exited)
        code = self.transport.get_returncode()
        return 128 - code if code and code < 0 else code

    async def kill(self, *, gently: bool = False) -> None:
        signal_group(self.transport.get_pid(), gently=gently)
        await self.wait(GRACE_SECONDS)

    async def close(self) -> None:
        """Take the rest of its output. A survivor that holds the pipe open is not waited for."""
        try:
            await _within(GRACE_SECONDS, self._drained)
        finally:
            self.transport.close()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._on_data(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()


async def _within(seconds: float, event: asyncio.Event) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


@contextlib.asynccontextmanager
async def disk_guard(folder: str) -> AsyncIterator[None]:
    """Stop the block before what it writes to `folder` has filled the disk, where the user could not save."""
    floor = min(MIN_FREE_BYTES, shutil.disk_usage(folder).free // 2)

    async def watch() -> None:
        while shutil.disk_usage(folder).free >= floor:
            await asyncio.sleep(GRACE_SECONDS)
        limit.reschedule(0)

    watching = asyncio.create_task(watch())
    try:
        async with asyncio.timeout(None) as limit:
            yield
    except TimeoutError as error:
        raise GalleyError(
            "The command was stopped, since the disk was nearly full. Have it write less."
        ) from error
    finally:
        watching.cancel()
