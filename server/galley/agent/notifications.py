"""Notes for the model on what happened since its last step: applies, discards, outside edits and conflicts."""

import itertools
from collections.abc import Iterator

from galley.changes import File
from galley.draft.transaction import DraftTransaction
from galley.errors import GalleyError
from galley.events import (
    Applied,
    Discarded,
    DiscardUndone,
    Event,
    JobChanged,
    MessageAdded,
    Reverted,
    Rewound,
)
from galley.sandbox.types import listed
from galley.text.diff import diff
from galley.text.lines import split_lines, uniform
from galley.text.unified import unified
from galley.workspace.workspace import alike

# Each followed file costs a `stat` a step. An edit to any other is still merged, or refused if it no longer fits.
FOLLOWED_FILES = 50
MAX_DIFF_CHARACTERS = 1500

_Decision = Applied | Discarded | DiscardUndone | Reverted


class Notifications:
    def __init__(self, files: DraftTransaction) -> None:
        self._files = files
        self._decisions: list[tuple[_Decision, list[str]]] = []
        """What the user did with hunks, and in which paths. An apply's events, one a file, are joined."""
        self._ended_jobs: list[JobChanged] = []
        self._told_conflicts: set[str] = set()
        self._told_edits: dict[str, str] = {}
        self._told_contents: dict[str, tuple[File | None, File]] = {}
        """What the model had last read of a file, and what it was told that the file had changed to."""

    def observe(self, event: Event) -> None:
        match event:
            case Applied() | Reverted() if self._decisions and _continues(event, self._decisions[-1][0]):
                self._decisions[-1][1].extend(event.paths)
            case Applied() | Discarded() | DiscardUndone() | Reverted():
                self._decisions.append((event, list(event.paths)))
            case JobChanged(awaited=False) if not event.job.running:
                self._ended_jobs.append(event)
            case Rewound():
                self._told_conflicts, self._told_edits, self._told_contents = set(), {}, {}
            case MessageAdded(kind="note"):
                self._decisions, self._ended_jobs = [], []

    def gather(self) -> list[str]:
        """The sentences that the model has not been told yet."""
        decisions = [_decision(event, self._names(paths)) for event, paths in self._decisions]
        jobs = [
            f"Job {each.job.id} ({each.job.command}) has ended: {each.result}.\n{each.output}".strip()
            for each in self._ended_jobs
        ]
        return [*decisions, *jobs, *self._edits(), *self._outside_changes(), *self._conflicts()]

    def _edits(self) -> Iterator[str]:
        files = self._files
        for path, before in files.edited.items():
            entry = files.view.entry(path)
            told = f"The user edited your proposed {files.workspace.policy.display(entry.destination)}"
            if not entry.fault and (changes := _short_diff(before, entry.rebased.merged)):
                # The model is up to date only if it knew the rest of the file, as it is now.
                files.read(entry.destination, shown=alike(files.seen.get(path), entry.rebased.current))
                told += f". Keep their version:\n{changes}"
            else:
                told += ". Read it again, and keep their version."
            if self._told_edits.get(path) != told and before != entry.rebased.merged:
                self._told_edits[path] = told
                yield told

    def _outside_changes(self) -> Iterator[str]:
        files = self._files
        for path, then in list(itertools.islice(reversed(files.seen.items()), FOLLOWED_FILES)):
            try:
                now = files.workspace.read(path)
            except GalleyError:
                continue
            told = self._told_contents.get(path)
            if alike(now, then) or (told and told[0] is then and alike(now, told[1])):
                continue
            name = files.workspace.policy.display(path)
            changes = _short_diff(then, now)
            if changes or now is None:
                # The model now knows all that there is to know, so what it writes next is no conflict.
                files.read(path, shown=True)
            if changes:
                yield f"{name} changed outside the draft since you read it:\n{changes}"
            elif now is None:
                yield f"{name} was removed outside the draft."
            else:
                self._told_contents[path] = then, now
                yield f"{name} changed outside the draft. Read it again before you rely on it."

    def _conflicts(self) -> Iterator[str]:
        conflicts = {
            hunk.id: f"{self._names([entry.path])}{f':{hunk.start + 1}' if hunk.kind == 'lines' else ''}"
            for entry in self._files.view.entries()
            for hunk in entry.rebased.hunks
            if hunk.conflict
        }
        new = [place for hunk, place in conflicts.items() if hunk not in self._told_conflicts]
        self._told_conflicts = set(conflicts)
        if new:
            yield (
                f"Your change conflicts with the user's at {listed(new)}. Their text stands, and is "
                "what your tools see. Make your change again on top of it if it is still needed."
            )

    def _names(self, paths: list[str]) -> str:
        return listed([*map(self._files.workspace.policy.display, paths)])


def _continues(event: Applied | Reverted, last: Event) -> bool:
    return isinstance(last, type(event)) and last.id == event.id


def _decision(event: _Decision, names: str) -> str:
    if isinstance(event, DiscardUndone):
        return f"The user took back their discard in {names}; those hunks are in the draft again."
    if isinstance(event, Applied):
        return f"The user applied hunks in {names}."
    if isinstance(event, Reverted):
        return (
            f"The user reverted what they had applied in {names}; those hunks are pending in the draft again."
        )
    reason = f" Their reason: {event.reason}" if event.reason else ""
    return f"The user discarded hunks in {names}; they are gone from the draft.{reason}"


def _short_diff(then: File | None, now: File | None) -> str:
    if not (then and now and then.is_text and now.is_text):
        return ""
    old, new = (split_lines(uniform(file.text)) for file in (then, now))
    changes = unified(old, diff(old, new), context=1)
    return changes.rstrip("\n") if len(changes) <= MAX_DIFF_CHARACTERS else ""
