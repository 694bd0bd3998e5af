"""The draft: the pending changes of a session. A change makes a new draft, so an old one is a checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from galley.changes import Change, File
from galley.draft.rebase import Rebased, rebase


@dataclass(frozen=True)
class Draft:
    changes: Mapping[str, Change] = field(default_factory=dict)
    """By the path whose content is the base, so a renamed file is under its old path."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """The old path of each renamed file, by its new one."""
    _latest: dict[str, tuple[bool, Rebased]] = field(default_factory=dict, compare=False, repr=False)
    """A cache that all versions share, across threads. An entry is checked before use, so a race costs only time."""

    def rebased(self, path: str, current: File | None, destination_taken: bool) -> Rebased:
        """The change of `path`, merged with the file's `current` content."""
        change = self.changes[path]
        taken, known = self._latest.get(path, (False, None))
        if not (known and known.stored is change and known.current is current and taken == destination_taken):
            known = rebase(change, current, destination_taken)
            self._latest[path] = destination_taken, known
        return known

    def uses(self, path: str) -> bool:
        return path in self.changes or path in self.sources

    def updated(self, changes: Mapping[str, Change | None]) -> "Draft":
        merged, sources = dict(self.changes), dict(self.sources)
        for path, change in changes.items():
            if path in merged and sources.get(to := merged[path].hunks[0].to) == path:
                del sources[to]
            if change and change.hunks:
                merged[path] = change
                sources |= {hunk.to: path for hunk in change.hunks[:1] if hunk.to}
            else:
                merged.pop(path, None)
                self._latest.pop(path, None)
        return Draft(merged, sources, self._latest)

    def since(self, older: "Draft") -> dict[str, Change | None]:
        """What `older.updated` needs to become this draft."""
        removed: dict[str, Change | None] = {path: None for path in older.changes if path not in self.changes}
        return removed | {
            path: change for path, change in self.changes.items() if older.changes.get(path) is not change
        }
