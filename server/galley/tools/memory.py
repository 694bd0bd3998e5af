"""The `remember` and `recall` tools."""

import asyncio
import time

from galley.errors import GalleyError
from galley.events import Remembered
from galley.store.memory import clean_key
from galley.tools.context import Context
from galley.tools.registry import tool

MAX_FACTS = 10


@tool("Remember {key}")
async def remember(context: Context, key: str, value: str) -> str:
    """Keep a lasting fact about this project or user for later sessions; no secrets. It replaces the key's
    old value. An empty value forgets."""
    await context.reply_confirmed()
    # A write that has begun cannot be called back, so the user hears of it even if the run is cancelled.
    return await asyncio.shield(_store(context, clean_key(key), value.strip()))


async def _store(context: Context, key: str, value: str) -> str:
    if value:
        await asyncio.to_thread(context.memory.remember, [(key, value)])
    elif not await asyncio.to_thread(context.memory.forget, key):
        raise GalleyError("There is no fact with that key. Find its key with recall.")
    context.emit(Remembered(key=key, value=value))
    return "Remembered." if value else "Forgotten."


@tool("Recall {query}", concurrent=True)
async def recall(context: Context, query: str) -> str:
    """Search the remembered facts, best first. They may be out of date."""
    facts = await asyncio.to_thread(context.memory.recall, query, MAX_FACTS)
    lines: list[str] = []
    room = context.output_limit
    for fact in facts:
        if room < len(fact.value) and lines:
            return "\n".join([*lines, "[More facts match. Ask more narrowly.]"])
        lines.append(f"{fact.key} ({time.strftime('%Y-%m-%d', time.localtime(fact.time))}): {fact.value}")
        room -= len(lines[-1])
    return "\n".join(lines) or "No fact matches. Try other words, or an empty query for the newest."
