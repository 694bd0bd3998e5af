"""One start of bubblewrap, to the end of all that ran in it."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Callable
from dataclasses import replace

from galley.sandbox.process import Process
from galley.sandbox.types import Launch


async def run_confined(
    bubblewrap: str, launch: Launch, seconds: float, on_data: Callable[[bytes], None]
) -> int | None:
    """Its exit status; None if it had to be killed."""
    process, code = Process(on_data), None
    reading, writing = os.pipe()
    at = launch.argv.index(bubblewrap) + 1
    argv = [*launch.argv[:at], "--info-fd", str(writing), *launch.argv[at:]]
    with open(reading, "rb", buffering=0) as report:
        with open(writing, "wb"):
            await process.start(replace(launch, argv=argv), pass_fds=[writing])
        try:
            code = await process.wait(seconds)
            return code
        finally:
            if code is None:
                await process.kill()
            if sys.platform == "linux":
                os.set_blocking(reading, False)
            await _emptied(report.read(4096) or b"")
            await process.close()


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
