"""Running one command line to its end, and leaving nothing of it behind."""

import asyncio
import contextlib
import secrets
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace

from galley.errors import GalleyError
from galley.process import reaper
from galley.sandbox.types import Launch

GRACE_SECONDS = 0.25
MIN_FREE_BYTES = 1 << 30


class Process(asyncio.SubprocessProtocol):
    """It has no input and no terminal, so it can neither wait for a person nor reach the protocol's streams."""

    transport: asyncio.SubprocessTransport

    def __init__(self, on_data: Callable[[bytes], None]) -> None:
        self._on_data = on_data
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()

    async def start(self, launch: Launch, pass_fds: Sequence[int] = ()) -> int:
        """A cancel is put off until the caller's next wait, when it has a process to clean up after."""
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
        try:
            if sys.platform == "win32" and launch.argv[-2:-1] == ["/c"]:
                # cmd.exe reads its line by rules of its own, which quoting it as an argument would break.
                self.transport, _ = await loop.subprocess_shell(
                    lambda: self,
                    launch.argv[-1],
                    stdin=subprocess.DEVNULL,
                    stderr=subprocess.STDOUT,
                    env=launch.env,
                    cwd=launch.cwd,
                )
            else:
                self.transport, _ = await loop.subprocess_exec(
                    lambda: self,
                    *launch.argv,
                    stdin=subprocess.DEVNULL,
                    stderr=subprocess.STDOUT,
                    env=launch.env,
                    cwd=launch.cwd,
                    pass_fds=pass_fds,
                    start_new_session=True,
                )
        except OSError as error:
            raise GalleyError(f"The command could not start: {error.strerror}: {error.filename}.") from error
        return self.transport.get_pid()

    async def wait(self, seconds: float) -> int | None:
        """Its exit status as a shell reports it; None if it is still running."""
        await _within(seconds, self._exited)
        code = self.transport.get_returncode()
        return 128 - code if code and code < 0 else code

    async def kill(self) -> None:
        reaper.signal_group(self.transport.get_pid())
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


class Unconfined:
    """Runs commands that no namespace holds together. A guardian process ends them if Galley is killed."""

    def __init__(self) -> None:
        self._guardian: subprocess.Popen[bytes] | None = None

    async def run(
        self, launch: Launch, seconds: float, on_data: Callable[[bytes], None], *, keep_daemons: bool = False
    ) -> int | None:
        """`keep_daemons` spares those of a command that ends by itself, such as git's collector."""
        import psutil

        mark, older, code = secrets.token_hex(8), psutil.pids(), None
        process = Process(on_data)
        self._tell(mark)
        leader = await process.start(replace(launch, env=launch.env | {reaper.MARK: mark}))
        try:
            self._tell(f"{mark} {leader}")
            code = await process.wait(seconds)
            return code
        finally:
            try:
                if code is None:
                    # This gives git the time to remove its locks.
                    reaper.signal_group(leader, gently=True)
                    await process.wait(GRACE_SECONDS)
            finally:
                reaper.signal_group(leader)
                if code is None or not keep_daemons:
                    reaper.kill_marked(mark, older)
                self._tell("")
                await process.close()

    def close(self) -> None:
        if self._guardian:
            self._guardian.kill()
            self._guardian.communicate()
            self._guardian = None

    def _tell(self, line: str) -> None:
        if self._guardian is None or self._guardian.poll() is not None:
            self._guardian = subprocess.Popen(
                [sys.executable, "-P", reaper.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        if self._guardian.stdin:
            with contextlib.suppress(OSError):
                self._guardian.stdin.write(f"{line}\n".encode())
