"""Which git branch a draft was made for, so that a switch can be pointed out."""

from galley.events import BranchNoted, Emit, Event
from galley.workspace.git import repository_above
from galley.workspace.workspace import Workspace


class Branch:
    def __init__(self, workspace: Workspace, emit: Emit) -> None:
        self._workspace = workspace
        self._emit = emit
        self._noted: dict[str, str] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, BranchNoted):
            self._noted = event.branches

    def note(self) -> None:
        """Record the current branches as those of the draft."""
        if (branches := self._current()) != self._noted:
            self._emit(BranchNoted(branches=branches))

    def switch(self) -> str:
        """The switch since then as a clause, or nothing."""
        for root, branch in self._current().items():
            if self._noted.get(root, branch) != branch:
                return f"the draft was made on the branch {self._noted[root]}, and you are now on {branch}"
        return ""

    def _current(self) -> dict[str, str]:
        found = {root: repository_above(root) for root in self._workspace.policy.roots}
        return {root: repository.branch for root, repository in found.items() if repository}
