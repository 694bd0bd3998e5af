"""The `delegate` tool."""

from galley.errors import GalleyError
from galley.tools.context import Context
from galley.tools.registry import tool


@tool("Delegate: {task}", concurrent=True, seconds=None)
async def delegate(context: Context, task: str) -> str:
    """Have a cheaper, read-only helper research a broad question and report back, which spares your context.
    It sees only `task`. Several run at once."""
    if not task.strip():
        raise GalleyError("Say in `task` what the helper should find out.")
    assert context.delegate, "Only a run offers this tool."
    await context.reply_confirmed()
    return await context.delegate(context, task)
