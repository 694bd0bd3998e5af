"""The `update_plan` tool."""

from galley.errors import GalleyError
from galley.events import PlanStep, PlanUpdated
from galley.tools.context import Context
from galley.tools.registry import tool

MAX_STEPS = 50


@tool("Update the plan")
async def update_plan(context: Context, steps: list[PlanStep]) -> str:
    """Show the user your plan for a task of several parts. Send all steps each time, beside your other calls."""
    if len(steps) > MAX_STEPS:
        raise GalleyError(f"A plan has at most {MAX_STEPS} steps. Group them.")
    await context.reply_confirmed()
    context.emit(PlanUpdated(steps=steps))
    return "Shown."
