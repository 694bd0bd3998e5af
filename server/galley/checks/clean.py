"""One check on exactly what the user will have after accepting, and the search for the set-up that it needs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from galley.checks.setup import Step, Steps, shorten
from galley.errors import GalleyError
from galley.events import Emit
from galley.sandbox.types import Command, Reporter, Result, Snapshot, listed
from galley.settings import Check
from galley.testruns import probe
from galley.testruns.read import Reading
from galley.testruns.results import Results
from galley.tools.commands import Commands
from galley.tools.digest import digest, read_tests
from galley.workspace.layout import command_folder

CHECK_SECONDS = 20 * 60
OUTPUT_CHARACTERS = 6000
SETUP_OUTPUT_CHARACTERS = 1000

_WHY_ASKED = "A check fails from a clean start. Galley wants to see whether this is the set-up that it needs."


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None
    output: str
    setup: Steps = ()
    """What ran before the check."""
    result: Result | None = None
    """The check's own, with its reports and its whole output. None if it never started."""
    unfit: tuple[Step, str] | None = None
    """The first step that cannot be set-up, and why."""
    notes: tuple[str, ...] = ()
    """Why it may have failed, to go before the output."""
    seconds: float = 0.0
    reading: Reading | None = None
    old: frozenset[str] = frozenset()
    """The tests that fail without the draft too."""
    flaky: frozenset[str] = frozenset()

    @property
    def results(self) -> Results | None:
        return self.reading and self.reading.results


class CleanRuns:
    """It remembers which steps of set-up the user allowed, so that one run asks once."""

    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._allowed: dict[Step, bool] = {}

    async def refusal(self, check: Check, setup: Steps) -> str:
        """Ask for what needs approval. The result says why the check must not run, or is empty."""
        try:
            if not await self._commands.permitted(self._command_of(check)):
                kind = "network" if check.access == "network" else "shell"
                return f"It was not approved. To approve it in advance, pass --allow {kind}."
        except GalleyError as error:
            return str(error)
        refused = [step.line for step in setup if not await self._is_allowed(step)]
        return f"Its set-up was not approved: {listed(refused)}." if refused else ""

    async def run(
        self,
        check: Check,
        snapshot: Snapshot,
        setup: Steps = (),
        *,
        every_test: bool = False,
        shown: tuple[Emit, str] | None = None,
    ) -> Outcome:
        """Run the set-up and then the check, and read its tests. All of them must have been approved.

        `shown` is where live output goes, and under which id. For `every_test`, see `hook_variables`.
        """
        started = time.monotonic()
        reporter = Reporter(probe.hook_files(), partial(probe.hook_variables, every_test=every_test))
        try:
            steps, plain = [*map(self._command, setup)], self._command_of(check)
            probed = replace(plain, line=probe.naming_every_test(check.command), reporter=reporter)
            results = await self._commands.run_clean([*steps, probed], snapshot, shown)
            if results[-1].exit_code and probe.blames_hook(results[-1].tail):
                results = await self._commands.run_clean([*steps, plain], snapshot, shown)
        except GalleyError as error:
            return Outcome(None, str(error), setup)
        faults = ((step, self._fault(step, result)) for step, result in zip(setup, results, strict=False))
        unfit = next((each for each in faults if each[1]), None)
        if unfit and len(results) <= len(setup):
            return Outcome(None, unfit[1], setup, unfit=unfit)
        result = results[-1]
        seconds, reading = time.monotonic() - started, await read_tests(result, self._commands.workspace)
        return Outcome(
            result.check_status, result.tail, setup, result, unfit, seconds=seconds, reading=reading
        )

    async def digested(self, check: Check, outcome: Outcome) -> Outcome:
        """The outcome with its output as the model and the user get it."""
        text = outcome.output
        if outcome.result and outcome.reading:
            command, outputs = self._command_of(check), self._commands.outputs
            text = await digest(command, outcome.result, outcome.reading, outcome.old, outputs)
            if outcome.exit_code is None:
                text += f"\nStopped after {CHECK_SECONDS // 60} minutes."
        return replace(outcome, output="\n".join([*outcome.notes, text]))

    async def find_setup(
        self, check: Check, snapshot: Snapshot, failed: Outcome, steps: Steps, shown: tuple[Emit, str]
    ) -> Outcome:
        """The outcome of a check that has `failed`, once those of `steps` that it needs have run before it."""
        known, notes, outcome = failed.setup, [], failed
        for step in steps:
            if step not in known and not await self._is_allowed(step):
                notes.append(f"`{step.line}` was not approved, so it was not tried as set-up.")
                steps = _without(steps, step)
        while not {*steps} <= {*known}:
            tried = await self.run(check, snapshot, steps, shown=shown)
            if not tried.unfit:
                outcome = tried
                break
            notes.append(tried.unfit[1])
            steps = _without(steps, tried.unfit[0])

        async def passes(fewer: Steps) -> bool:
            nonlocal outcome
            shorter = await self.run(check, snapshot, fewer)
            outcome = shorter if shorter.exit_code == 0 and not shorter.unfit else outcome
            return outcome is shorter

        if outcome.exit_code == 0:
            await shorten(steps, known, passes)
            return outcome
        return replace(outcome, notes=tuple(_explained(outcome.setup, notes)))

    async def _is_allowed(self, step: Step) -> bool:
        if step not in self._allowed:
            self._allowed[step] = await self._commands.permitted(self._command(step), why=_WHY_ASKED)
        return self._allowed[step]

    def _command_of(self, check: Check) -> Command:
        folder = command_folder(self._commands.workspace.policy, check.cwd)
        return Command(check.command, folder, CHECK_SECONDS, check.access, OUTPUT_CHARACTERS, is_check=True)

    def _command(self, step: Step) -> Command:
        root = self._commands.workspace.policy.roots[0]
        return Command(step.line, root, CHECK_SECONDS, step.access, SETUP_OUTPUT_CHARACTERS)

    def _fault(self, step: Step, result: Result) -> str:
        if result.check_status != 0:
            return f"`{step.line}` fails as set-up:\n{result.tail.strip()}"
        if result.writes or result.held_back:
            names = listed([self._commands.workspace.policy.display(write.path) for write in result.writes])
            return f"`{step.line}` cannot be set-up: it changes {names or 'files'}, beyond what is reviewed."
        return ""


def _without(steps: Steps, step: Step) -> Steps:
    return tuple(each for each in steps if each != step)


def _explained(setup: Steps, notes: Sequence[str]) -> list[str]:
    """Why the check may fail although the agent saw it pass."""
    after = f", after {listed([f'`{step.line}`' for step in setup])}" if setup else ""
    return [f"[{each}]" for each in (f"It ran without what earlier commands left behind{after}.", *notes)]
