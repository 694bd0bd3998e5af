"""What `delegate` runs: the same loop, with its own history and only the tools that read."""

import dataclasses

from galley.agent.agent import Agent, Hooks
from galley.agent.history import History
from galley.agent.limits import RunEnded
from galley.agent.loop import run_loop
from galley.agent.prompt import HELPER_SYSTEM
from galley.errors import GalleyError
from galley.events import Event, HistoryStarted
from galley.tools.context import Context

HELPER_TOOLS = ("read_file", "search", "code_info", "recall")


async def run_helper(parent: Agent, call: Context, task: str) -> str:
    history = History()

    def emit(event: Event) -> None:
        event.helper = call.call_id
        # The journal redacts the event, so it comes first.
        call.emit(event)
        history.observe(event)

    tools = {name: tool for name, tool in parent.tools.items() if name in HELPER_TOOLS}
    context = dataclasses.replace(call, mode="ask", files=call.files.fork(emit), emit=emit, sent=set())
    helper = Agent(parent.model, call.settings.small_model, tools, history, parent.budget, context, Hooks())
    emit(HistoryStarted(system=HELPER_SYSTEM, tools=[tool.definition for tool in tools.values()]))
    helper.tell(task, "task")
    try:
        return await run_loop(helper)
    except RunEnded as ended:
        raise GalleyError(f"The helper stopped without an answer. {ended} Look into it yourself.") from ended
