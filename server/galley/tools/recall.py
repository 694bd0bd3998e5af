"""The `recall` tool."""

import asyncio
import time

from galley.tools.context import Context
from galley.tools.registry import tool

MAX_FACTS = 10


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
