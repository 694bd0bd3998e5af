"""One run of the agent, and what happens around its steps: steering, the plan's approval and the checks."""

import dataclasses
from functools import partial

from galley.agent.agent import Agent, Hooks
from galley.agent.helper import run_helper
from galley.agent.history import History
from galley.agent.inbox import Inbox
from galley.agent.limits import Budget
from galley.agent.loop import run_loop
from galley.agent.notifications import Notifications
from galley.agent.prompt import mode_instruction, open_run, tell_rules
from galley.agent.rules import Rules
from galley.agent.task import present
from galley.checks.run import Checks
from galley.draft.view import Basis
from galley.events import CheckFinished, ModeChanged, Notice
from galley.model.client import AnthropicModel
from galley.settings import Mode
from galley.tools.builtin import tools_for
from galley.tools.context import Context

FIX_ATTEMPTS = 2
APPROVE, REJECT = "approve", "reject"


class Run(Hooks):
    def __init__(self, context: Context, inbox: Inbox, notifications: Notifications, checks: Checks) -> None:
        self._context = context
        self._inbox = inbox
        """The run's task, and whatever the user sends while it goes on."""
        self._notifications = notifications
        self._checks = checks
        self._rules = Rules(context.files.workspace)
        self._touched: set[str] = set()
        self._fix_attempts = 0
        self._failed_attempt: object = None
        self._warned_of_price = False

    async def carry_out(
        self, model: AnthropicModel, history: History, budget: Budget, previous_mode: Mode
    ) -> str:
        """Work until the model stops, and return its closing words. Any other end is raised as RunEnded."""
        settings = self._context.settings
        agent = Agent(model, settings.model, tools_for(settings), history, budget, self._context, self)
        agent.context = dataclasses.replace(self._context, delegate=partial(run_helper, agent))
        self._context.files.note_branch()
        await open_run(agent, self._rules, previous_mode)
        try:
            return await run_loop(agent)
        finally:
            await self._checks.stop_early()

    async def before_step(self, agent: Agent) -> None:
        files = agent.context.files
        is_editing = agent.context.mode == "edit"
        problems = await agent.context.intel.problems.after_step() if is_editing else ""
        await files.view.merge_ahead()
        if news := [*self._notifications.gather(), *filter(None, [problems])]:
            agent.tell("\n\n".join(news))
        while waiting := self._inbox.next():
            message, task = waiting
            if task.path and task.without_instruction and is_editing:
                written, removed = task.without_instruction
                files.write(agent.context.policy.resolve(task.path), removed, since=Basis(written, written))
            await present(agent, task)
            self._inbox.remove(message)
        files.commit()
        self._tell_new_rules(agent)
        if agent.budget.usage.cost is None and not self._warned_of_price:
            self._warned_of_price = True
            text = "The price of this model is unknown, so `max_cost` cannot hold. `max_tokens` still does."
            agent.context.emit(Notice(text=text, level="warning"))
        if is_editing and agent.budget.steps:
            self._checks.start_early()

    def _tell_new_rules(self, agent: Agent) -> bool:
        """Send the rules for the files that were read or changed since the last time. True if any was new."""
        files, known = agent.context.files, agent.history.now.rules
        draft = files.committed
        touched = {*files.seen, *draft.changes, *draft.sources} - self._touched
        self._touched |= touched
        tell_rules(agent, self._rules, self._rules.for_files(sorted(touched)))
        return agent.history.now.rules != known

    async def before_change(self) -> None:
        await self._checks.stop_early()

    async def may_finish(self, agent: Agent, words: str) -> bool:
        if self._inbox:
            return False
        if self._tell_new_rules(agent) and agent.budget.steps_left:
            agent.tell("Those rules cover files that you changed. Follow them, then finish again.", "context")
            return False
        if agent.context.mode == "plan":
            finished = await self._offer_plan(agent, words)
        else:
            finished = agent.context.mode == "ask" or await self._run_checks(agent)
        return finished and not self._inbox

    async def _offer_plan(self, agent: Agent, plan: str) -> bool:
        text = f"{plan}\n\nCarry out this plan?".strip()
        answer = await agent.context.user.ask(text, (APPROVE, REJECT), "plan")
        if answer in (None, REJECT, "deny"):
            return True
        if answer in (APPROVE, "allow"):
            agent.context = dataclasses.replace(agent.context, mode="edit")
            agent.context.emit(ModeChanged(mode="edit"))
            agent.tell(
                f"The user approved this plan. {mode_instruction('edit')} Carry it out:\n{plan}", "task"
            )
        else:
            agent.tell(f"Amend the plan: {answer}", "task")
        return False

    async def _run_checks(self, agent: Agent) -> bool:
        files = agent.context.files
        if not any(files.committed_view.entries()):
            return True
        if (problems := await agent.context.intel.problems.before_end()) and agent.budget.steps_left:
            agent.tell(problems, "context")
            return False
        await agent.context.fetch(None)
        failures = [result for result in await self._checks.run() if result.exit_code]
        # Naming other checks is an attempt too, since the fault may have been in the command.
        attempt = self._checks.state, [(result.command, result.cwd) for result in failures]
        gave_up = attempt == self._failed_attempt
        if not failures or gave_up or self._fix_attempts == FIX_ATTEMPTS or not agent.budget.steps_left:
            return True
        self._fix_attempts += 1
        self._failed_attempt = attempt
        advice = "Fix what your task or your change calls for. If a failure is unrelated, say so and stop."
        agent.tell("\n\n".join([*map(_failure, failures), advice]), "context")
        return False


def _failure(result: CheckFinished) -> str:
    baseline = {True: " It fails without your draft too.", False: " It passes without your draft.", None: ""}
    # Where tests were read, the output says of each failure whether it is old.
    has_new_failures = result.tests and result.tests.broken and result.fails_without_draft
    is_unclear = has_new_failures or (result.obstacle and result.fails_without_draft)
    heading = f"The check `{result.command}` failed on your draft with exit status {result.exit_code}."
    heading += baseline[None if is_unclear else result.fails_without_draft]
    return "\n".join(filter(None, [heading, result.obstacle, result.output]))
