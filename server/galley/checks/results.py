"""Check results, and whether each still describes the content on offer."""

from collections.abc import Mapping

from galley.changes import Change, digest_of
from galley.checks.chosen import ChosenChecks
from galley.checks.setup import Candidates
from galley.draft.hunks import with_hunks
from galley.draft.transaction import DraftTransaction
from galley.draft.view import View
from galley.errors import GalleyError
from galley.events import (
    CheckFinished,
    Compared,
    Comparison,
    DraftChanged,
    Event,
    IgnoredWritten,
    Reported,
    ToolStarted,
)
from galley.workspace.watcher import Watcher

KEPT_COMMANDS = 10


class Evidence:
    def __init__(self, watcher: Watcher, files: DraftTransaction) -> None:
        self.chosen = ChosenChecks(files)
        self.results: dict[tuple[str, str, bool], CheckFinished] = {}
        """The latest for each command and folder on the whole draft and, if it is newer, on some hunks."""
        self.comparisons: dict[str, Comparison] = {}
        """By the id of their result."""
        self.candidates = Candidates(files)
        self.last_command = self.last_leftover = 0.0
        """When the agent last ran a command, and last left something behind or named other set-up."""
        self._watcher = watcher
        self._configured: set[tuple[str, str]] = set()
        """The commands whose result is kept when it goes stale, whoever ran them last."""
        self._revision = 0

    def observe(self, event: Event) -> None:
        self.chosen.observe(event)
        if isinstance(event, Reported) and event.setup != self.candidates.named:
            self.last_leftover = event.time
        self.candidates.observe(event)
        if isinstance(event, ToolStarted) and event.name == "run_shell":
            self.last_command = event.time
            self.last_leftover = event.time if event.input.get("access") == "host" else self.last_leftover
        elif isinstance(event, IgnoredWritten):
            self.last_leftover = event.time
        elif isinstance(event, Compared):
            kept = {result.id for result in self.results.values()}
            self.comparisons = {key: each for key, each in self.comparisons.items() if key in kept}
            self.comparisons[event.check] = event.comparison
        elif isinstance(event, CheckFinished):
            # A model may give a later call the id of an earlier one.
            self.comparisons.pop(event.id, None)
            command, is_whole = (event.command, event.cwd), event.hunks is None
            if event.configured:
                self._configured.add(command)
            elif command in self._configured and not event.clean:
                return
            self.results.pop((*command, False), None)
            self.results.pop((*command, is_whole), None)
            self.results[event.command, event.cwd, is_whole] = event
            for key in [key for key in self.results if key[:2] not in self._configured][:-KEPT_COMMANDS]:
                del self.results[key]
        elif isinstance(event, DraftChanged) and event.revision != self._revision:
            self._revision = event.revision
            self.results = {
                key: result
                for key, result in self.results.items()
                if key[:2] in self._configured or _ran_on(result, event.changes)
            }

    async def holds(self, result: CheckFinished, view: View) -> bool:
        """Whether `view` has exactly the content that the result is about, in the draft and outside it."""
        if not _matches(result, view):
            return False
        changed = await self._watcher.changed_since(result.started, result.command)
        return changed <= result.content.keys() and _matches(result, view)


def _matches(result: CheckFinished, view: View) -> bool:
    try:
        return _same_content(result, view)
    except GalleyError:
        # A file that can no longer be read is not the file that was tested.
        return False


def _same_content(result: CheckFinished, view: View) -> bool:
    added = view.overlay().items()
    return all(digest_of(view.read(path)) == digest for path, digest in result.content.items()) and all(
        path in result.content or file == view.workspace.read_disk(path) for path, file in added
    )


def _ran_on(result: CheckFinished, changes: Mapping[str, Change | None]) -> bool:
    """The agent's own commands are worth showing only if they came after its last change."""
    return all(
        result.content.get(change.hunks[0].to or path) == digest_of(with_hunks(change.base, change.hunks))
        for path, change in changes.items()
        if change and change.hunks
    )
