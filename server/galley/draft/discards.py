"""The discards that can be undone."""

from collections.abc import Iterator
from typing import NamedTuple

from galley.changes import Change, Hunk
from galley.events import Discarded, DiscardUndone, DraftChanged, Event, Rewound


class Discard(NamedTuple):
    """The hunks that a discard took out of one file, and the draft's entry for it before and after."""

    taken: Change
    before: Change
    after: Change | None


class Discards:
    """A stack, derived from events. A `Discarded` comes right after the `DraftChanged` that carried it out."""

    def __init__(self) -> None:
        self.stack: list[dict[str, Discard]] = []
        """What each discard did, by path, oldest first."""
        self._entries: dict[str, Change | None] = {}
        self._replaced: dict[str, Change | None] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, DraftChanged):
            self._replaced = {path: self._entries.get(path) for path in event.changes}
            self._entries |= event.changes
        elif isinstance(event, Discarded):
            left = [change for path in self._replaced if (change := self._entries[path])]
            kept, named = {hunk.id for change in left for hunk in change.hunks}, set(event.hunks)
            discard = {
                path: Discard(Change(change.base, hunks), change, self._entries[path])
                for path, change in self._replaced.items()
                if change and (hunks := tuple(_taken(change, kept, named)))
            }
            self.stack.append(discard)
        elif isinstance(event, DiscardUndone):
            self.stack.pop()
        elif isinstance(event, Rewound):
            self.stack.clear()


def _taken(change: Change, kept: set[str], discarded: set[str]) -> Iterator[Hunk]:
    """A conflict that spans several hunks has the first one's id. The others stay or go with it, under new ids."""
    stays = False
    for hunk in change.hunks:
        if hunk.id in kept:
            stays = hunk.kind == "lines"
        elif hunk.id in discarded or not stays:
            stays = False
            yield hunk
