"""The agent loop. Read this first."""

from galley.agent.agent import Agent
from galley.agent.calls import ToolCalls
from galley.agent.compaction import compact, needs_compaction
from galley.agent.history import text_of
from galley.agent.limits import StuckDetector
from galley.agent.reply_faults import ReplyFaults
from galley.agent.request import ReplyError, ask_model
from galley.agent.retries import Retries
from galley.events import Reported
from galley.tools.registry import Output


async def run_loop(agent: Agent) -> str:
    """Ask the model, run every call of its reply, and repeat until it stops. Return its closing words.

    Nothing here edits the history: replies and results are emitted as events, and it is derived from those.
    Any other end than the model's own is raised as RunEnded.
    """
    retries, faults, stuck = Retries(agent), ReplyFaults(agent), StuckDetector()
    while True:
        agent.budget.check()
        await agent.hooks.before_step(agent)
        if needs_compaction(agent):
            await compact(agent)

        try:
            # Calls start while the reply streams. Unless it ends well, leaving this block takes them back.
            async with ToolCalls(agent) as calls:
                reply = await ask_model(agent, calls)
                results = await calls.results()
        except ReplyError as failure:
            await retries.recover(failure)
            continue
        retries.clear()
        if faults.ask_again(reply):
            continue

        if results:
            if report := _accepted_report(agent, [output for _, output in results]):
                agent.context.emit(report)
                if await agent.hooks.may_finish(agent, report.text):
                    return report.text
            if warning := stuck.warning(results, agent.context.files.revision):
                agent.tell(warning, "context")
        elif reply.stop_reason != "pause_turn":
            words = text_of(reply.content)
            if await agent.hooks.may_finish(agent, words):
                return words


def _accepted_report(agent: Agent, outputs: list[Output]) -> Reported | None:
    """What the reply gave to `finish`, unless the model has yet to see how another of its calls went."""
    report = next((output.report for output in reversed(outputs) if output.report), None)
    if report and any(output.is_error or output.needs_a_look for output in outputs):
        agent.tell(
            "You have not finished: another call did not go well. See to it, then finish again.", "context"
        )
        # The checks that it named stand, even if it goes on to end with plain text.
        agent.context.emit(Reported(text="", check=report.check, setup=report.setup))
        return None
    return report
