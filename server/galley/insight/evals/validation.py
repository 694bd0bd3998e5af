"""Checking the tasks themselves, with no model: each must fail untouched and pass with its solution."""

import math
import tempfile
from collections.abc import Collection
from pathlib import Path

from galley.insight.evals.attempt import Conditions, attempt_task, faults_untouched
from galley.insight.evals.ceiling import Ceiling
from galley.insight.evals.suite import planned_attempts
from galley.insight.evals.task import SOLUTION, EvalTask
from galley.scripted.replies import ToolCall
from galley.scripted.server import ScriptedServer
from galley.settings import Permission, Settings


async def flaws_of(
    task: EvalTask, server: ScriptedServer, settings: Settings, allowed: Collection[Permission]
) -> list[str]:
    """What is wrong with the task. The SDK must point at `server`. No result is stored."""
    own = Settings(sandbox=settings.sandbox, secret_paths=settings.secret_paths)
    with tempfile.TemporaryDirectory(prefix="galley-logs-", ignore_cleanup_errors=True) as logs:
        conditions = Conditions(own, allowed, Path(logs), Ceiling(math.inf))
        flaws = [] if await faults_untouched(task, conditions) else ["It passes untouched."]
        if task.solution is None:
            return [*flaws, f"It has no {SOLUTION}."]
        server.turns.clear()
        for call in task.solution.calls:
            server.add(ToolCall(call["tool"], {key: value for key, value in call.items() if key != "tool"}))
        answer = task.solution.answer
        server.author = lambda _: answer
        (attempt,) = planned_attempts([task], 1)
        await attempt_task(task, attempt, conditions)
    faults = [attempt.reason, *attempt.outcome_faults, *attempt.call_faults, attempt.test_output.strip()]
    return [*flaws, *(["Its solution does not pass."] if any(faults) else []), *filter(None, faults)]
