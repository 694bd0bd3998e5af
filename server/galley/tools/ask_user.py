"""The `ask_user` tool."""

from galley.errors import GalleyError
from galley.tools.context import Context
from galley.tools.registry import tool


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
