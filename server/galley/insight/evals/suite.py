"""Running a suite's attempts, several at once, and checking its tasks without a model."""

import asyncio
import math
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from galley.app.configuration import load_configuration
from galley.insight.evals.attempt import attempt_task
from galley.insight.evals.conditions import Conditions
from galley.insight.evals.results import Attempt, EvalResult, save_result
from galley.insight.evals.task import SOLUTION, EvalTask, Solution
from galley.scripted.replies import ToolCall
from galley.scripted.server import ScriptedServer
from galley.settings import Permission, Settings

# These give the agent the user's own services and secrets, which are meant for the user's own projects.
_LEFT_OUT = ("mcp_servers", "expose", "allow_commands", "allow_hosts")


def eval_settings(flags: Mapping[str, Any]) -> Settings:
    """The user's settings and the flags, and no project's."""
    with tempfile.TemporaryDirectory() as nowhere:
        settings = load_configuration(nowhere, flags=flags).settings
    return replace(settings, **{key: getattr(Settings(), key) for key in _LEFT_OUT if key not in flags})


def planned_attempts(tasks: Sequence[EvalTask], repeats: int) -> list[Attempt]:
    """The attempts in order. Every task has its turn before any is repeated, in case the money runs out."""
    reason = "The eval stopped before the end."
    return [
        Attempt(task=task.name, digest=task.digest, repeat=repeat, status="skipped", reason=reason)
        for repeat in range(1, repeats + 1)
        for task in tasks
    ]


async def run_suite(
    tasks: Sequence[EvalTask],
    result: EvalResult,
    conditions: Conditions,
    jobs: int,
    report: Callable[[Attempt], None],
) -> None:
    """Carry out the attempts that `result` plans. It is stored after each, so an interruption loses none."""
    by_name = {task.name: task for task in tasks}
    waiting = iter(result.attempts)

    async def work() -> None:
        for attempt in waiting:
            if conditions.ceiling_reached:
                attempt.reason = conditions.ceiling_reached
            elif not _is_hopeless(result):
                await attempt_task(by_name[attempt.task], attempt, conditions)
                save_result(result)
                report(attempt)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(jobs):
                workers.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    finally:
        if any(attempt.session for attempt in result.attempts):
            save_result(result)


def _is_hopeless(result: EvalResult) -> bool:
    """The API has failed and has never answered, as without a key."""
    failed = any(attempt.status == "error" for attempt in result.attempts)
    return failed and not any(attempt.usage.tokens for attempt in result.attempts)


async def flaws_of(
    task: EvalTask, server: ScriptedServer, settings: Settings, allowed: Collection[Permission]
) -> list[str]:
    """What is wrong with the task, which must fail untouched and pass with its solution. No result is stored."""

    async def play(solution: Solution) -> Attempt:
        server.turns.clear()
        for call in solution.calls:
            server.add(ToolCall(call["tool"], {key: value for key, value in call.items() if key != "tool"}))
        server.author = lambda _: solution.answer
        (attempt,) = planned_attempts([task], 1)
        own = Settings(
            sandbox=settings.sandbox, confinement=settings.confinement, secret_paths=settings.secret_paths
        )
        with tempfile.TemporaryDirectory(prefix="galley-logs-", ignore_cleanup_errors=True) as logs:
            await attempt_task(task, attempt, Conditions(own, allowed, Path(logs), math.inf))
        return attempt

    untouched = await play(Solution())
    flaws = ["It passes untouched."] if untouched.is_scored and not untouched.outcome_faults else []
    if task.solution is None:
        return [*flaws, f"It has no {SOLUTION}."]
    solved = await play(task.solution)
    faults = [solved.reason, *solved.outcome_faults, *solved.call_faults, solved.test_output.strip()]
    return [*flaws, *(["Its solution does not pass."] if any(faults) else []), *filter(None, faults)]
