"""One attempt at one task, in a workspace that is thrown away."""

import contextlib
import glob
import os
import shutil
import tempfile
from collections.abc import AsyncIterator

from msgspec.structs import replace

from galley.app.app import App
from galley.app.client import Client
from galley.app.configuration import Configuration
from galley.errors import GalleyError, UsageError
from galley.events import Event
from galley.insight.evals.conditions import Conditions, MeteredModel
from galley.insight.evals.person import Person
from galley.insight.evals.results import Attempt
from galley.insight.evals.scoring import judge_calls, judge_outcome
from galley.insight.evals.task import EvalTask
from galley.sandbox.sandbox import Sandbox
from galley.settings import Settings
from galley.store.sessions import SessionStore, workspace_folder
from galley.telemetry.trace import runs_in
from galley.workspace.disk import write_file
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace


async def attempt_task(task: EvalTask, attempt: Attempt, conditions: Conditions) -> None:
    """Run and score the task. `attempt` is filled in as it goes, so that a cancel does not lose what was spent."""
    try:
        async with _set_up(task, conditions) as (root, judge):
            await _attempt(task, conditions, root, judge, attempt)
    except UsageError:
        raise
    except (GalleyError, OSError) as error:
        attempt.status, attempt.reason = "error", str(error)


async def _attempt(
    task: EvalTask, conditions: Conditions, root: str, judge: Sandbox, attempt: Attempt
) -> None:
    settings = _settings_for(task, conditions.settings)
    model = MeteredModel(settings, conditions)
    app = App(
        [root], settings.secret_paths, make_model=lambda _: model, store=SessionStore.at(conditions.logs)
    )
    client = Client(
        app, Configuration(settings), can_ask=bool(task.definition.replies), allowed=conditions.allowed
    )
    events: list[Event] = []
    try:
        person, session = Person(task, app.workspace), client.new_session()
        client.subscribe(lambda event: events.append(event) if event.logged else None)
        client.subscribe(lambda event: person.react(session, event))
        client.run(session, person.request())
        finished = await session.runner.wait()
    finally:
        await app.close()
        for run in runs_in(events):
            attempt.session, attempt.usage = run.started.session, run.usage
            attempt.steps, attempt.seconds = run.steps, run.seconds
    assert finished, "A run reports its end."
    if model.held_back:
        attempt.status, attempt.reason = "skipped", conditions.ceiling_reached
    elif finished.outcome == "failed" and model.fault and model.fault.kind != "overflow":
        attempt.status, attempt.reason = "error", finished.reason
    else:
        person.finish()
        view = session.files.committed_view
        faults, attempt.test_output = await judge_outcome(task, view, person, finished.summary, judge)
        attempt.outcome_faults = faults if finished.outcome == "done" else [finished.reason, *faults]
        attempt.call_faults = list(judge_calls(task.definition.expect, run.calls))
        attempt.status = "failed" if attempt.outcome_faults or attempt.call_faults else "passed"
        attempt.reason = ""


@contextlib.asynccontextmanager
async def _set_up(task: EvalTask, conditions: Conditions) -> AsyncIterator[tuple[str, Sandbox]]:
    """A fresh workspace's root, and a separate sandbox for the hidden tests, which the agent never uses."""
    with tempfile.TemporaryDirectory(prefix="galley-eval-", ignore_cleanup_errors=True) as scratch:
        root = os.path.join(os.path.realpath(scratch), "project")
        os.mkdir(root)
        for name, file in task.files.items():
            write_file(os.path.join(root, name), file)
        settings = _settings_for(task, conditions.settings)
        judge = Sandbox(Workspace(PathPolicy([root], settings.secret_paths)), settings)
        try:
            backend = await judge.capabilities()
            if not (backend.confined or "shell" in conditions.allowed):
                raise UsageError(
                    "An eval runs code that the model wrote, and nothing confines it here. "
                    f"{backend.advice} To run it unconfined, pass --allow shell."
                )
            yield root, judge
        finally:
            await judge.close()
            # What the agent remembered is stored under this root, which nobody will open again.
            shutil.rmtree(workspace_folder(root), ignore_errors=True)


def _settings_for(task: EvalTask, settings: Settings) -> Settings:
    """The settings for one task. Its folder is secret, so that no command can read the tests or the solution."""
    withheld = (*settings.secret_paths, glob.escape(task.folder.as_posix()))
    return replace(settings, check=task.definition.check, secret_paths=withheld)
