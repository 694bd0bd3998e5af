"""The discards that can be undone."""

from collections.abc import Iterator

from galley.changes import Change, Hunk
from galley.events import Discarded, DiscardUndone, DraftChanged, Event, Rewound


class Discards:
    """A stack, derived from events. A `Discarded` comes right after the `DraftChanged` that carried it out."""

    def __init__(self) -> None:
        self.stack: list[dict[str, Change]] = []
        """The hunks that each discard took out, by path, oldest first."""
        self._entries: dict[str, Change | None] = {}
        self._replaced: dict[str, Change | None] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, DraftChanged):
            self._replaced = {path: self._entries.get(path) for path in event.changes}
            self._entries |= event.changes
        elif isinstance(event, Discarded):
            left = (self._entries[path] for path in self._replaced)
            kept = {hunk.id for change in left if change for hunk in change.hunks}
            named = set(event.hunks)
            taken = {
                path: Change(change.base, hunks)
                for path, change in self._replaced.items()
                if change and (hunks := tuple(_taken(change, kept, named)))
            }
            self.stack.append(taken)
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
