"""The files as a log has them, and what each change to the draft did to them."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from galley.changes import Change, File, Hunk
from galley.draft.draft import Draft
from galley.draft.hunks import hunks_between, with_hunks
from galley.draft.proposal import proposed_files
from galley.draft.rebase import rebase
from galley.draft.view import View
from galley.events import DraftChanged
from galley.proposal import ProposedFile
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace


class RecordedWorkspace(Workspace):
    """A workspace in memory, at the recorded paths. A file that was not recorded is absent."""

    def __init__(self, roots: Sequence[str]) -> None:
        super().__init__(PathPolicy(roots))
        self.contents: Mapping[str, File | None] = {}

    def read(self, path: str) -> File | None:
        return self.contents.get(path)

    def read_disk(self, path: str) -> File | None:
        return self.contents.get(path)


class StepDiffs:
    """The diff of each step. It must be given every DraftChanged of a log, in order."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._workspace = RecordedWorkspace(roots)
        self._draft = Draft()
        self._revision = 0

    def of(self, event: DraftChanged) -> list[ProposedFile]:
        """What the agent changed. The user's own decisions leave the revision alone, and give nothing."""
        before, self._draft = self._draft, self._draft.updated(event.changes)
        by_user, self._revision = event.revision == self._revision, event.revision
        return [] if by_user else difference(self._workspace, before, self._draft)


def difference(workspace: RecordedWorkspace, before: Draft, after: Draft) -> list[ProposedFile]:
    """The hunks that lead from what one draft shows to what the other does. It sets `workspace.contents`."""
    contents: dict[str, File | None] = {}
    changes: dict[str, Change | None] = {}
    for path, new in after.since(before).items():
        old = before.changes.get(path)
        base = new.base if new else before.changes[path].base
        then = with_hunks(base, rebase(old, base).hunks) if old else base
        source, destination = ((change and change.hunks[0].to) or path for change in (old, new))
        hunks = hunks_between(then, with_hunks(base, new.hunks) if new else base)
        if source != destination and then:
            hunks.insert(0, Hunk(kind="rename", to=destination))
        known = {hunk.id for hunk in old.hunks} if old else set()
        origins = {hunk.origin for hunk in new.hunks if hunk.id not in known} if new else set()
        origin = origins.pop() if len(origins) == 1 else ""
        contents[source] = then
        changes[source] = Change(then, tuple(replace(hunk, origin=origin) for hunk in hunks))
    workspace.contents = contents
    return proposed_files(View(workspace, Draft().updated(changes)))
