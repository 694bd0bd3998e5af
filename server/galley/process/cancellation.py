"""Cancels tasks and waits for them, so that none outlives its run."""

import asyncio
from collections.abc import Sequence
from typing import Any


async def stop(tasks: Sequence[asyncio.Task[Any]]) -> None:
    """Cancel each once, and wait for its clean-up. A cancel that comes meanwhile is raised afterwards."""
    for task in tasks:
        task.cancel()
    interruption = None
    while unfinished := [task for task in tasks if not task.done()]:
        try:
            await asyncio.wait(unfinished)
        except asyncio.CancelledError as cancel:
            interruption = cancel
    if interruption:
        raise interruption
