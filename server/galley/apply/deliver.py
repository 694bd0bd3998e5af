"""Carrying out an apply or a revert, and recording which of its updates have really arrived."""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from galley.apply.disk import check_paths, remove_empty_folders, set_mode, write_updates
from galley.apply.editor import Editor
from galley.apply.formatting import draft_after_formatting, formatted
from galley.apply.lock import apply_lock
from galley.apply.plan import draft_after_apply, draft_after_revert, halves_of, has_arrived, is_as_planned
from galley.changes import REGULAR, File, FileUpdate
from galley.draft.rebase import merge3
from galley.draft.transaction import DraftTransaction
from galley.errors import GalleyError
from galley.events import (
    Applied,
    ApplyAmended,
    ApplyStarted,
    Discarded,
    Emit,
    Event,
    FileSeen,
    Reverted,
    RunStarted,
)
from galley.workspace.disk import finish_torn_write, remove_temporaries
from galley.workspace.workspace import alike

# How long an editor that said yes has to show the edit before the user is told that it has not.
ARRIVAL_SECONDS = 2.0
POLL_SECONDS = 0.02
# Some editors report an edit after their answer. A file that shows it later than this does so by chance.
LATE_SECONDS = 10.0
# An editor opens each file that it edits. In a larger apply it gets only those that are open already.
MAX_OPENED = 200

Plan = Callable[[], list[FileUpdate]]
"""Works out the updates from the draft and the workspace as they are. It runs in a thread."""


@dataclass
class Delivery:
    """How an apply or a revert went. `unsaved` are paths, and `faults` and `notes` are sentences for the user."""

    arrived: list[FileUpdate] = field(default_factory=list)
    missing: list[FileUpdate] = field(default_factory=list)
    unsaved: Sequence[str] = ()
    faults: list[str] = field(default_factory=list)
    notes: Sequence[str] = ()
    dropped: list[str] = field(default_factory=list)
    """The reverted files whose hunks could not go back into the draft."""
    unfinished: list[str] = field(default_factory=list)
    """The files in which a revert has made just one of a move and its edit. Another revert makes the rest."""


class Applier:
    """Delivers one session's updates. An update counts as applied only once its file has shown it."""

    def __init__(self, files: DraftTransaction, emit: Emit, keep: Callable[[File], None]) -> None:
        self.applied: dict[str, dict[str, FileUpdate]] = {}
        """The revert stack: each apply's updates that have arrived, by destination, oldest apply first."""
        self.is_preparing = False
        self._files = files
        self._workspace = files.workspace
        self._emit = emit
        self._keep = keep
        self._intent = ApplyStarted(id="", updates=[])
        self._awaited: dict[str, FileUpdate] = {}
        """The updates of the latest intent that have not arrived, by destination."""
        self._deadline = 0.0
        """When they stop being awaited. It is infinite while the delivery is under way."""
        self._delivery = Delivery()
        self._arrivals: dict[str, File | None] = {}
        """What each file of the latest delivery held when it arrived."""
        self._closed: set[str] = set()
        """The closed files that the editor is editing."""
        self._earlier: dict[str, set[str]] = {}
        """The applies that came before each run."""
        self._writing: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._deadline == math.inf

    def applied_since(self, run: str) -> list[FileUpdate]:
        return [
            each
            for key, updates in self.applied.items()
            if key not in self._earlier[run]
            for each in updates.values()
        ]

    def observe(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._earlier[event.run] = set(self.applied)
        if isinstance(event, ApplyStarted):
            self._intent, self._deadline = event, time.monotonic() + LATE_SECONDS
            self._awaited = {update.destination: update for update in event.updates}
        elif isinstance(event, Discarded | RunStarted) and not self.is_busy:
            # The user has moved on.
            self._deadline = 0
        elif isinstance(event, Applied):
            self.applied.setdefault(event.id, {}).update(
                {path: self._awaited.pop(path) for path in event.paths}
            )
        elif isinstance(event, ApplyAmended):
            self.applied[event.id][event.update.destination] = event.update
        elif isinstance(event, Reverted):
            for path in event.paths:
                del self.applied[event.id][self._reverted_by(self._awaited.pop(path)).destination]
            if not self.applied[event.id]:
                del self.applied[event.id]

    def notice(self, path: str) -> None:
        """Record an update whose exact text a file now shows, since a formatter may change it a moment later.

        A deletion is left to `catch_up`, because a checkout or a save can take a file away for a moment.
        """
        update = self._awaited.get(path)
        if update and update.after and not self._writing and time.monotonic() < self._deadline:
            with contextlib.suppress(GalleyError):
                # The edit of a closed file that has changed meanwhile may yet have to be taken back.
                is_sure = path not in self._closed or alike(self._workspace.read_disk(path), update.before)
                if is_sure and alike(self._workspace.read(path), update.after):
                    self._record_arrived([update])

    def recover(self) -> None:
        """On resuming: clear up after an apply that a crash stopped, and record what it had made."""
        updates = [*self._awaited.values()] if self._deadline else []
        for folder in {os.path.dirname(update.path) for update in updates}:
            remove_temporaries(folder)
        for update in updates:
            if update.before and update.after:
                finish_torn_write(update.path, update.before, update.after)
        self.catch_up()

    def catch_up(self) -> None:
        """Record what arrived late."""
        if time.monotonic() < self._deadline and not self.is_busy:
            self._record_arrived(list(self._awaited.values()))
            self._record_halves()

    async def deliver(self, plan: Plan, editor: Editor, reverts: str = "") -> Delivery:
        """Send the editor what it can carry, and write the rest. `reverts` is the apply that this takes back."""
        with apply_lock(self._workspace.policy.roots):
            self.is_preparing = True
            try:
                updates, carried = await self._prepare(plan, editor)
            finally:
                self.is_preparing = False
            if not updates:
                return Delivery()
            clean = [each for each in carried if each.after and not self._workspace.is_unsaved(each.path)]
            self._emit(ApplyStarted(id=os.urandom(4).hex(), updates=updates, reverts=reverts))
            self._delivery = delivery = Delivery()
            self._deadline = math.inf
            try:
                if carried:
                    await self._through_editor(carried, editor)
                # An editor that took nothing was told no by its user, whatever it answered.
                if not carried or self._arrived(carried):
                    sent = {update.path for update in carried}
                    await self._to_disk([each for each in self._missing(updates) if each.path not in sent])
                if saving := self._arrived(clean):
                    delivery.unsaved = await editor.save(
                        [each.destination for each in saving], formats=not reverts
                    )
                    self._record_formatting(saving)
                # A buffer that was decoded from another encoding looks unsaved, so its user expects a save.
                recoded = [
                    each.destination for each in self._arrived(carried) if self._is_recoded(each.destination)
                ]
                delivery.unsaved = [*dict.fromkeys([*delivery.unsaved, *recoded])]
            finally:
                self._deadline, self._arrivals = time.monotonic() + LATE_SECONDS, {}
        delivery.arrived, delivery.missing = self._arrived(updates), self._missing(updates)
        if reverts:
            delivery.unfinished = [half.path for half in self._halves_made()]
        elif delivery.faults:
            delivery.arrived += self._record_halves()
        return delivery

    async def _prepare(self, plan: Plan, editor: Editor) -> tuple[list[FileUpdate], list[FileUpdate]]:
        """The updates, and those that the editor carries. The slow part leaves the event loop free.

        So the user may type or discard meanwhile, and then it starts again.
        """
        workspace = self._workspace
        while True:
            draft, awaited = self._files.committed, len(self._awaited)
            updates = await asyncio.to_thread(plan)
            for update in updates:
                check_paths(workspace, update)
                for file in filter(None, (update.before, update.after)):
                    self._keep(file)
                await asyncio.sleep(0)
            takes_closed = editor.sends_whole_texts or len(updates) <= MAX_OPENED
            offered = (each for each in updates if takes_closed or each.path in workspace.buffers)
            carried = [each for each in offered if each.changes_content and editor.carries(each)]
            # What goes to the disk is compared when it is written.
            is_current = all(is_as_planned(workspace, each) for each in carried)
            if is_current and draft is self._files.committed and awaited == len(self._awaited):
                return updates, carried

    def _is_recoded(self, path: str) -> bool:
        disk = self._workspace.read_disk(path) if self._workspace.is_unsaved(path) else None
        return bool(disk and not disk.is_utf8)

    async def finish_writing(self) -> None:
        if self._writing:
            await asyncio.wait([self._writing])

    async def _through_editor(self, updates: list[FileUpdate], editor: Editor) -> None:
        seconds = ARRIVAL_SECONDS
        if not editor.sends_whole_texts:
            buffers = self._workspace.buffers
            self._closed = {each.destination for each in updates if each.before and each.path not in buffers}
        try:
            self._delivery.notes = await editor.apply(updates)
        except GalleyError as error:
            # Some editors apply the files before the one that they refuse.
            self._delivery.faults, seconds = [str(error)], 10 * POLL_SECONDS
        finally:
            self._closed = set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._record_arrived(updates):
                    await asyncio.sleep(POLL_SECONDS)

    async def _to_disk(self, updates: list[FileUpdate]) -> None:
        """Write in a thread, to the end even if the caller is cancelled: half an apply is worse than a wait."""
        self._writing = asyncio.create_task(self._write(updates))
        try:
            await asyncio.shield(self._writing)
        finally:
            await self.finish_writing()

    async def _write(self, updates: list[FileUpdate]) -> None:
        try:
            written, faults = await asyncio.to_thread(write_updates, self._workspace, updates)
            self._delivery.faults += faults
            for update in written:
                self._record(update)
                buffer = self._workspace.buffers.get(update.path)
                if buffer and update.changes_content and alike(buffer.file(REGULAR), update.before):
                    # An open buffer is now behind its file. It counts again once the editor reports on it.
                    self._workspace.buffers.pop(update.path, None)
                for path in {update.path, update.destination}:
                    self._workspace.changed(path)
                await asyncio.sleep(0)
        finally:
            self._writing = None

    def _missing(self, updates: list[FileUpdate]) -> list[FileUpdate]:
        return [update for update in updates if update.destination in self._awaited]

    def _arrived(self, updates: list[FileUpdate]) -> list[FileUpdate]:
        return [update for update in updates if update.destination not in self._awaited]

    def _reverted_by(self, update: FileUpdate) -> FileUpdate:
        """The applied update that this one takes back. Its file may have been moved back by now."""
        applied = self.applied[self._intent.reverts]
        return applied.get(update.path) or {each.path: each for each in applied.values()}[update.path]

    def _record_formatting(self, updates: list[FileUpdate]) -> None:
        """Make what saving these files did to them part of the apply, so that it is no change of the user's."""
        for update in updates:
            with contextlib.suppress(GalleyError):
                saved, now = self._arrivals.get(update.destination), self._workspace.read(update.destination)
                if not (
                    saved
                    and now
                    and now.is_text
                    and now != saved
                    and (after := formatted(saved, now)) != saved
                ):
                    continue
                self._files.amend(
                    partial(draft_after_formatting, path=update.destination, saved=saved, after=after)
                )
                if not self._intent.reverts:
                    before = merge3(update.after, update.before, saved).merged
                    amended = replace(update, before=before, after=after, unformatted=saved)
                    self._emit(ApplyAmended(id=self._intent.id, update=amended))

    def _halves_made(self) -> list[FileUpdate]:
        """The half of each move with an edit that was made before a failure or a crash."""
        made = []
        for update in self._awaited.values():
            with contextlib.suppress(GalleyError):
                made += [half for half in halves_of(update) if has_arrived(self._workspace, half)][:1]
        return made

    def _record_halves(self) -> list[FileUpdate]:
        """Record the halves that an apply has made, so that they can be reverted."""
        if made := [] if self._intent.reverts else self._halves_made():
            self._emit(ApplyStarted(id=self._intent.id, updates=made))
            self._record_arrived(made)
        return made

    def _record_arrived(self, updates: list[FileUpdate]) -> list[FileUpdate]:
        """Record those that the workspace shows, and return those that are still missing."""
        for update in self._missing(updates):
            with contextlib.suppress(GalleyError):
                if update.changes_content and has_arrived(self._workspace, update):
                    set_mode(update)
                    self._arrivals[update.destination] = self._workspace.read(update.destination)
                    self._record(update)
        return self._missing(updates)

    def _record(self, update: FileUpdate) -> None:
        """Log that an update has arrived, and take its hunks out of the draft or put them back."""
        intent, files = self._intent, self._files
        if intent.reverts:
            applied = self._reverted_by(update)
            if not files.amend(lambda view: draft_after_revert(view, update, applied)):
                self._delivery.dropped.append(update.destination)
            self._emit(Reverted(id=intent.reverts, paths=[update.destination], in_part=update.is_partial))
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
