"""The checks that the agent names when it finishes. They count beside the configured ones."""

from collections.abc import Sequence

from galley.draft.transaction import DraftTransaction
from galley.events import Event, Reported, Rewound, RunStarted
from galley.settings import Check


class ChosenChecks:
    """They last as long as the draft, so that a follow-up cannot end untested by naming none."""

    def __init__(self, files: DraftTransaction) -> None:
        self.commands: list[str] = []
        self._files = files
        self._before_run: dict[str, list[str]] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, Reported) and event.check:
            self.commands = event.check
        elif isinstance(event, RunStarted):
            self._before_run[event.run] = self.commands
            self.commands = self.commands if self._files.committed.changes else []
        elif isinstance(event, Rewound):
            self.commands = self._before_run.get(event.to, [])

    def beside(self, configured: Sequence[Check]) -> list[Check]:
        """The configured checks, and then the chosen ones that are not among them."""
        known = {check.command for check in configured if check.cwd == "." and not check.paths}
        return [*configured, *(Check(command=each) for each in self.commands if each not in known)]
