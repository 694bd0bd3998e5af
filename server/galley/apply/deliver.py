"""Carrying out an apply or a revert, and knowing what of it has really arrived."""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from galley.apply.disk import check_paths, remove_empty_folders, set_mode, write_update
from galley.apply.editor import Editor
from galley.apply.plan import draft_after_apply, draft_after_revert, halves_of, has_arrived
from galley.changes import FileUpdate
from galley.draft.offload import LONG_CHARACTERS, size_of
from galley.draft.transaction import DraftTransaction
from galley.errors import GalleyError
from galley.events import Applied, ApplyStarted, Discarded, Emit, Event, FileSeen, Reverted, RunStarted
from galley.workspace.disk import remove_temporaries
from galley.workspace.workspace import alike

# How long an editor that said yes has to show the edit before the user is told that it has not.
ARRIVAL_SECONDS = 2.0
POLL_SECONDS = 0.02
# Some editors report an edit after their answer. A file that shows it later than this does so by chance.
LATE_SECONDS = 10.0
# Each file is synced, so writing thousands takes many seconds. The editor's requests get a turn this often.
WRITING_SECONDS = 0.01


@dataclass
class _Awaited:
    intent: ApplyStarted
    update: FileUpdate
    until: float
    look: asyncio.TimerHandle | None = None


@dataclass(frozen=True)
class Delivery:
    arrived: list[FileUpdate]
    missing: list[FileUpdate]
    unsaved: Sequence[str]
    faults: list[str]


class Applier:
    def __init__(self, files: DraftTransaction, editor: Editor, emit: Emit) -> None:
        self.applied: dict[str, dict[str, FileUpdate]] = {}
        """The revert stack: each apply's updates that have arrived, by destination, oldest apply first."""
        self.is_writing = False
        """A look at every file between any two that are written would take the square of the time."""
        self._files = files
        self._workspace = files.workspace
        self._editor = editor
        self._emit = emit
        self._awaited: dict[str, _Awaited] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, ApplyStarted | Discarded | RunStarted) and not self._workspace.applying:
            # The user has moved on.
            self._await([each.update for each in self._awaited.values()], 0)
        if isinstance(event, ApplyStarted):
            until = time.monotonic() + LATE_SECONDS
            self._awaited |= {update.destination: _Awaited(event, update, until) for update in event.updates}
        elif isinstance(event, Applied):
            arrived = {path: self._awaited.pop(path).update for path in event.paths}
            self.applied.setdefault(event.id, {}).update(arrived)
        elif isinstance(event, Reverted):
            for path in event.paths:
                del self.applied[event.id][self._awaited.pop(path).update.path]
            if not self.applied[event.id]:
                del self.applied[event.id]

    def notice(self, path: str) -> None:
        """A file has a new state. Any state counts, since a formatter may rewrite it a moment later."""
        awaited = self._awaited.get(path)
        if not awaited or time.monotonic() >= awaited.until:
            return
        update = awaited.update
        if size_of(update.after) <= LONG_CHARACTERS or self._shows_exactly(update):
            self._settle_arrived([update])
        else:
            # Some editors report each hunk by itself, and a long file cannot be merged at every one.
            if awaited.look:
                awaited.look.cancel()
            awaited.look = asyncio.get_running_loop().call_later(POLL_SECONDS, self._settle_arrived, [update])

    def _shows_exactly(self, update: FileUpdate) -> bool:
        with contextlib.suppress(GalleyError):
            return alike(self._workspace.read(update.destination), update.after)
        return False

    def catch_up(self) -> None:
        """Look for what arrived unnoticed, as during a crash, and for what a crash left behind."""
        if self.is_writing:
            return
        updates = [each.update for each in self._awaited.values() if time.monotonic() < each.until]
        for folder in {os.path.dirname(update.path) for update in updates}:
            remove_temporaries(folder)
        self._settle_arrived(updates)

    async def deliver(self, updates: list[FileUpdate], reverts: str = "") -> Delivery:
        if self._workspace.applying:
            raise GalleyError("An apply is still waiting for the editor. Answer it there first.")
        for update in updates:
            check_paths(self._workspace, update)
        changing = [update for update in updates if update.to or update.before != update.after]
        carried = [update for update in changing if _changes_content(update) and self._editor.carries(update)]
        clean = [update for update in carried if update.after and not self._workspace.is_unsaved(update.path)]
        self._emit(intent := ApplyStarted(id=os.urandom(4).hex(), updates=updates, reverts=reverts))
        self._workspace.applying = True
        self._await(updates, math.inf)
        try:
            faults = await self._through_editor(carried) if carried else []
            # An editor that took nothing was told no by its user, whatever it answered.
            if not carried or len(self._missing(carried)) < len(carried):
                carried_paths = {update.path for update in carried}
                faults += await self._to_disk(
                    [update for update in updates if update.path not in carried_paths]
                )
            saving = [update.destination for update in clean if not self._missing([update])]
            unsaved = await self._editor.save(saving) if saving else []
        finally:
            self._workspace.applying = False
            self._await(updates, LATE_SECONDS)
        arrived = [update for update in updates if not self._missing([update])]
        missing = self._missing(updates)
        if faults and not reverts:
            arrived += self._settle_halves(intent, missing)
        return Delivery(arrived, missing, unsaved, faults)

    def _settle_halves(self, intent: ApplyStarted, missing: list[FileUpdate]) -> list[FileUpdate]:
        """The half that an editor made before it failed joins the apply, so that it can be reverted."""
        made = []
        for update in missing:
            with contextlib.suppress(GalleyError):
                made += [half for half in halves_of(update) if has_arrived(self._workspace, half)][:1]
        if made:
            self._emit(ApplyStarted(id=intent.id, updates=made))
            self._settle_arrived(made)
        return made

    async def _through_editor(self, updates: list[FileUpdate]) -> list[str]:
        faults, seconds = [], ARRIVAL_SECONDS
        try:
            await self._editor.apply(updates)
        except GalleyError as error:
            # Some editors apply the files before the one that they refuse.
            faults, seconds = [str(error)], 10 * POLL_SECONDS
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._settle_arrived(updates):
                    await asyncio.sleep(POLL_SECONDS)
        return faults

    async def _to_disk(self, updates: list[FileUpdate]) -> list[str]:
        """Deletions go first, since a new file may need the place of an old file or folder."""
        faults, paused, is_cancelled = [], time.monotonic(), False
        for update in sorted(updates, key=lambda update: update.after is not None):
            if not is_cancelled and time.monotonic() - paused > WRITING_SECONDS:
                is_cancelled = await self._pause()
                paused = time.monotonic()
            if not self._missing([update]):
                continue
            try:
                if _changes_content(update):
                    write_update(self._workspace, update)
                self._settle(update)
            except GalleyError as error:
                faults.append(str(error))
            else:
                for path in {update.path, update.destination}:
                    self._workspace.changed(path)
        if is_cancelled and (task := asyncio.current_task()):
            # It takes effect at the caller's next wait, so the user is first told what was written.
            task.uncancel()
            task.cancel()
        return faults

    async def _pause(self) -> bool:
        """Whether it was cancelled. The caller writes the rest first: half an apply is worse than a late end."""
        self.is_writing = True
        try:
            await asyncio.sleep(WRITING_SECONDS / 10)
        except asyncio.CancelledError:
            return True
        finally:
            self.is_writing = False
        return False

    def _await(self, updates: list[FileUpdate], seconds: float) -> None:
        for update in self._missing(updates):
            self._awaited[update.destination].until = time.monotonic() + seconds

    def _missing(self, updates: list[FileUpdate]) -> list[FileUpdate]:
        return [each for each in updates if (a := self._awaited.get(each.destination)) and a.update is each]

    def _settle_arrived(self, updates: list[FileUpdate]) -> list[FileUpdate]:
        """Return those that are still missing."""
        for update in self._missing(updates):
            with contextlib.suppress(GalleyError):
                if _changes_content(update) and has_arrived(self._workspace, update):
                    self._settle(update)
        return self._missing(updates)

    def _settle(self, update: FileUpdate) -> None:
        intent, files = self._awaited[update.destination].intent, self._files
        try:
            set_mode(update)
        except OSError as error:
            raise GalleyError(f"Cannot set the mode of {update.destination}: {error.strerror}.") from error
        if intent.reverts:
            applied = self.applied[intent.reverts][update.path]
            files.amend(lambda view: draft_after_revert(view, update, applied))
            self._emit(Reverted(id=intent.reverts, paths=[update.destination]))
            remove_empty_folders(applied.new_folders)
        else:
            files.amend(lambda view: draft_after_apply(view, update))
            self._emit(Applied(id=intent.id, paths=[update.destination], hunks=list(update.hunks)))
            if update.to or update.after is None:
                remove_empty_folders(self._workspace.policy.folders_above(update.path))
        # The model knows this content already, so it is no outside change to tell it of.
        if alike(files.seen.get(update.path), update.before):
            if update.to:
                self._emit(FileSeen(path=update.path, file=None, read=True))
            self._emit(FileSeen(path=update.destination, file=update.after, read=True))


def _changes_content(update: FileUpdate) -> bool:
    before, after = update.before, update.after
    if before is None or after is None:
        return before is not after
    return bool(update.to) or before.text != after.text or before.is_link != after.is_link
