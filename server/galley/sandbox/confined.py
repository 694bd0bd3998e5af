"""One start of bubblewrap, to the end of all that ran in it."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from galley.sandbox.process import Process
from galley.sandbox.types import Launch


class Confined:
    def __init__(self, bubblewrap: str) -> None:
        self._bubblewrap = bubblewrap
        self._early: list[bytes] = []
        self._on_data: Callable[[bytes], None] = self._early.append
        self._process = Process(lambda data: self._on_data(data))
        self._open = contextlib.ExitStack()

    @property
    def is_running(self) -> bool:
        return self._process.transport.get_returncode() is None

    async def start(self, launch: Launch, pass_fds: Sequence[int] = ()) -> None:
        """Unless this raises, `finish` must follow."""
        reading, writing = os.pipe()
        at = launch.argv.index(self._bubblewrap) + 1
        argv = [*launch.argv[:at], "--info-fd", str(writing), *launch.argv[at:]]
        with open(writing, "wb"), contextlib.ExitStack() as opened:
            self._report = opened.enter_context(open(reading, "rb", buffering=0))
            await self._process.start(replace(launch, argv=argv), pass_fds=[writing, *pass_fds])
            self._open = opened.pop_all()

    async def finish(self, seconds: float, on_data: Callable[[bytes], None]) -> int | None:
        """Its exit status; None if it had to be killed."""
        self._on_data, code = on_data, None
        try:
            for data in self._early:
                on_data(data)
            code = await self._process.wait(seconds)
            return code
        finally:
            with self._open:
                if code is None:
                    await self._process.kill()
                if sys.platform == "linux":
                    os.set_blocking(self._report.fileno(), False)
                await _emptied(self._report.read(4096) or b"")
                await self._process.close()


async def _emptied(report: bytes) -> None:
    """Wait until the sandbox's first process has no children, so that nothing writes while its files are read.

    That process itself takes longer, since unmounting an overlay flushes the disk.
    """
    with contextlib.suppress(ValueError, FileNotFoundError, ProcessLookupError):
        first = json.loads(report)["child-pid"]
        for _ in range(400):
            with open(f"/proc/{first}/task/{first}/children") as children:
                if not children.read():
                    return
            await asyncio.sleep(0.001)
