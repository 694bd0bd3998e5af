"""The tools that address the user: `ask_user` and `update_plan`."""

from galley.errors import GalleyError
from galley.events import PlanStep, PlanUpdated
from galley.tools.context import Context
from galley.tools.registry import tool

MAX_STEPS = 50


@tool("Ask: {question}", seconds=None)
async def ask_user(context: Context, question: str, options: tuple[str, ...] = ()) -> str:
    """Ask the user something that only they can decide. They pick an option or answer freely."""
    await context.reply_confirmed()
    answer = await context.user.ask(question, options)
    if answer is None:
        raise GalleyError(
            "Nobody can answer now. Take the safest reasonable course, and say so in your report."
        )
    return answer


@tool("Update the plan")
async def update_plan(context: Context, steps: list[PlanStep]) -> str:
    """Show the user your plan for a task of several parts. Send all steps each time, beside your other calls."""
    if len(steps) > MAX_STEPS:
        raise GalleyError(f"A plan has at most {MAX_STEPS} steps. Group them.")
    await context.reply_confirmed()
    context.emit(PlanUpdated(steps=steps))
    return "Shown."
