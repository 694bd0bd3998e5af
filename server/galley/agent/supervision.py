"""What happens around the steps of a run: its opening, news, steering, the plan's approval and the checks."""

import dataclasses
import sys
from collections import deque
from collections.abc import Iterable

from galley.agent.agent import Agent, Supervisor
from galley.agent.checks import Checks
from galley.agent.history import text_block
from galley.agent.news import News
from galley.agent.prompt import SYSTEM, mode_instruction
from galley.agent.rules import Rules
from galley.agent.task import Task, present
from galley.draft.view import Basis
from galley.events import CheckFinished, HistoryStarted, Notice
from galley.settings import Mode
from galley.tools.context import Context

FIX_ATTEMPTS = 2
APPROVE, REJECT = "approve", "reject"


class RunSupervisor(Supervisor):
    def __init__(self, context: Context, inbox: deque[Task], news: News, checks: Checks) -> None:
        self._inbox = inbox
        """The run's task, and whatever the user sends while it goes on."""
        self._news = news
        self._checks = checks
        self._rules = Rules(context.files.workspace)
        self._fix_attempts = 0
        self._failed_revision = -1
        self._warned_of_price = False

    def open(self, agent: Agent, previous_mode: Mode) -> None:
        """What the model must know before its task. A later run adds only what has changed."""
        context = agent.context
        if not agent.history.now.system:
            context.emit(
                HistoryStarted(system=SYSTEM, tools=[tool.definition for tool in agent.tools.values()])
            )
        self._tell_rules(agent, [_surroundings(context), *self._rules.at_start()])
        if context.mode != "edit" or previous_mode != "edit":
            agent.tell(mode_instruction(context.mode), "context")

    async def before_step(self, agent: Agent) -> None:
        files = agent.context.files
        if news := self._news.gather():
            agent.tell("\n\n".join(news))
        while self._inbox:
            task = self._inbox.popleft()
            if task.path and task.without_instruction and agent.context.mode == "edit":
                written, removed = task.without_instruction
                files.write(agent.context.policy.resolve(task.path), removed, since=Basis(written, written))
            await present(agent, task)
        files.commit()
        self._tell_rules(agent, self._rules.above([*files.seen, *files.committed.changes]))
        if agent.budget.usage.cost is None and not self._warned_of_price:
            self._warned_of_price = True
            text = "The price of this model is unknown, so `max_cost` cannot hold. `max_tokens` still does."
            agent.context.emit(Notice(text=text, level="warning"))
        if agent.context.mode == "edit" and agent.budget.steps:
            self._checks.start_early()

    async def before_change(self) -> None:
        await self._checks.stop_early()

    async def may_finish(self, agent: Agent, words: str) -> bool:
        if self._inbox:
            return False
        if agent.context.mode == "plan":
            finished = await self._offer_plan(agent, words)
        else:
            finished = agent.context.mode == "ask" or await self._run_checks(agent)
        return finished and not self._inbox

    async def _offer_plan(self, agent: Agent, plan: str) -> bool:
        text = f"{plan}\n\nCarry out this plan? You can also say what to change in it.".strip()
        answer = await agent.context.user.ask(text, (APPROVE, REJECT), "plan")
        if answer in (None, REJECT, "deny"):
            return True
        if answer in (APPROVE, "allow"):
            agent.context = dataclasses.replace(agent.context, mode="edit")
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
        failures = [result for result in await self._checks.run() if result.exit_code]
        gave_up = files.revision == self._failed_revision
        if not failures or gave_up or self._fix_attempts == FIX_ATTEMPTS or not agent.budget.steps_left:
            return True
        self._fix_attempts += 1
        self._failed_revision = files.revision
        advice = "Fix what your task or your change calls for. If a failure is unrelated, say so and stop."
        agent.tell("\n\n".join([*map(_failure, failures), advice]), "context")
        return False

    def _tell_rules(self, agent: Agent, texts: Iterable[str]) -> None:
        for text in texts:
            if text_block(text) not in agent.history.now.rules:
                agent.tell(text, "rules")
        while self._rules.warnings:
            agent.context.emit(Notice(text=self._rules.warnings.pop(0), level="warning"))


def _surroundings(context: Context) -> str:
    first, *others = context.policy.roots
    lines = [f"Workspace: {first} ({sys.platform})"]
    if others:
        lines.append(f"Its other folders, which take absolute paths: {', '.join(others)}")
    if commands := [f"`{check.command}`" for check in context.settings.checks]:
        lines.append(
            f"These checks run on the draft when you finish, and you hear of failures: {', '.join(commands)}"
        )
    return "\n".join(lines)


def _failure(result: CheckFinished) -> str:
    baseline = {True: " It fails without your draft too.", False: " It passes without your draft.", None: ""}
    return (
        f"The check `{result.command}` failed on your draft with exit status {result.exit_code}."
        f"{baseline[result.fails_without_draft]}\n{result.output}"
    )
