"""Set-up: the commands that the user's machine needs for a draft to work, such as an install."""

import re
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple

from galley.draft.transaction import DraftTransaction
from galley.events import CheckFinished, Discarded, Event, IgnoredWritten, Reported, RunStarted, SetupFinished
from galley.settings import Access

MAX_CANDIDATES = 8
SHORTENING_SECONDS = 60

_INSTALL = re.compile(
    r"\b(pip[\d.]*|pipenv|uv|poetry|pdm|conda|mamba|npm|pnpm|yarn|bun|bundle|gem|composer|cargo|go|dotnet)"
    r"(\s+-\S+)*\s+(pip\s+)?(install|i|ci|add|sync|get|fetch|restore|require|update|upgrade|download)\b"
    r"|\b(venv|virtualenv)\s"
)
_PACKAGES = re.compile(r"(^|[/\\])(node_modules|site-packages)($|[/\\])")


class Step(NamedTuple):
    """A command that may be part of the set-up."""

    line: str
    access: Access = "draft"
    installs: bool = False


Steps = tuple[Step, ...]


class Candidates:
    """The commands that may be needed: those that the model named, or else those that left something behind."""

    def __init__(self, files: DraftTransaction) -> None:
        self.named: list[str] = []
        self.done: set[str] = set()
        """The commands that have succeeded on the real workspace, and that no check has needed since."""
        self._files = files
        self._left: dict[str, Step] = {}
        self._of_this_draft: set[str] = set()

    def observe(self, event: Event) -> None:
        if isinstance(event, IgnoredWritten):
            paths = (*event.paths, *event.others)
            installs = bool(_INSTALL.search(event.command) or any(map(_PACKAGES.search, paths)))
            self._left[event.command] = Step(
                event.command, event.access, installs or event.access == "network"
            )
            self._of_this_draft.add(event.command)
        elif isinstance(event, CheckFinished) and event.configured:
            self.done.difference_update(event.setup)
        elif isinstance(event, CheckFinished) and event.exit_code:
            # A failed test run is no set-up. But `pip install x && pytest` may pass once the code is fixed.
            if not self.step(event.command).installs:
                self._left.pop(event.command, None)
        elif isinstance(event, Reported):
            self.named = event.setup
        elif isinstance(event, SetupFinished) and event.exit_code == 0:
            self.done.add(event.command)
            self._left.pop(event.command, None)
            self.named = [line for line in self.named if line != event.command]
        elif isinstance(event, RunStarted | Discarded) and not self._files.committed.changes:
            self.named, self._of_this_draft = [], set()

    def step(self, line: str) -> Step:
        return self._left.get(line, Step(line))

    def to_try(self, checks: Collection[str]) -> Steps:
        """In the order in which they first ran. A check is never its own set-up."""
        if self.named:
            return tuple(map(self.step, dict.fromkeys(self.named)))
        steps = [step for step in self._left.values() if step.line not in checks]
        likeliest = sorted(steps, key=lambda step: step.installs)[-MAX_CANDIDATES:]
        return tuple(step for step in steps if step in likeliest)

    def unproven(self) -> list[str]:
        """What to list where no check can tell: what the model named, or else this draft's installs."""
        installs = [step.line for step in self._left.values() if step.installs]
        return self.named or [line for line in installs if line in self._of_this_draft]


async def shorten(steps: Steps, keep: Sequence[Step], passes: Callable[[Steps], Awaitable[bool]]) -> None:
    """Try the check without each of `steps`, and leave out those that it `passes` without, for up to a minute.

    Of `make`, `pip install x` and `make docs`, it leaves out `make docs` first, then `make`. Installs come last,
    since they are the likeliest to be needed. The check is known to fail with `keep` alone.
    """
    deadline = time.monotonic() + SHORTENING_SECONDS
    for step in sorted(steps, key=lambda step: (step.installs, -steps.index(step))):
        rest = tuple(each for each in steps if each != step)
        if step not in keep and len(rest) > len(keep) and time.monotonic() < deadline and await passes(rest):
            steps = rest
