"""`galley acp`: the Agent Client Protocol over standard input and output."""

import asyncio
import os
import signal
import stat
import sys
from collections.abc import Collection, Mapping
from typing import Any, cast

from galley.errors import UsageError
from galley.settings import Permission


def serve(flags: Mapping[str, Any], allowed: Collection[Permission]) -> int:
    """Until the client closes the connection."""
    for stream in (sys.stdin, sys.stdout):
        mode = os.fstat(stream.fileno()).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stream.isatty()):
            raise UsageError("`galley acp` talks through pipes. Have your editor start it.")
    asyncio.run(_serve(flags, allowed))
    return 0


async def _serve(flags: Mapping[str, Any], allowed: Collection[Permission]) -> None:
    import acp

    from galley.acp.agent import GalleyAgent

    agent = GalleyAgent(flags, allowed)
    # The library answers "method not found" for the parts of its interface that an agent leaves out.
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent)))
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    try:
        await asyncio.wait([serving])
    finally:
        await agent.close()
    if not serving.cancelled():
        serving.result()
