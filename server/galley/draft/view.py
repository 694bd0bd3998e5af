"""The draft over buffers over the disk: what every tool sees."""

import asyncio
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from galley.changes import Change, File, Hunk
from galley.draft.draft import Draft
from galley.draft.hunks import rename_hunk
from galley.draft.rebase import Rebased, in_conflict, merge3, rebase
from galley.errors import GalleyError
from galley.workspace.case import folded, listed_name
from galley.workspace.disk import is_obstructed
from galley.workspace.saving import as_saved
from galley.workspace.workspace import Workspace


class Entry(NamedTuple):
    """One of the draft's files as it is now."""

    key: str
    """Its path in the draft."""
    path: str
    """Where the workspace has it. That differs from `key` once the user has made the same rename."""
    rebased: Rebased
    fault: str = ""
    """Why the file cannot be read, if it cannot. Its change is then one conflict."""

    @property
    def destination(self) -> str:
        return self.rebased.moved_to or self.path

    def replaced_by(self, change: Change | None) -> dict[str, Change | None]:
        return {self.key: None, self.path: change}


class Basis(NamedTuple):
    """A file as a writer read it, in the workspace and with the draft. The user may type before the write."""

    workspace: File | None
    viewed: File | None


@dataclass(frozen=True)
class View:
    """A draft on a workspace. Its methods that write change nothing: they return entries for `Draft.updated`."""

    workspace: Workspace
    draft: Draft

    def entry(self, key: str) -> Entry:
        change = self.draft.changes.get(key)
        if change is None:
            return Entry(key, key, Rebased(self.workspace.read(key)))
        to = change.hunks[0].to
        try:
            current, there = self.workspace.read(key), self.workspace.read(to) if to else None
        except GalleyError as error:
            return Entry(key, key, in_conflict(change), str(error))
        claimed = to in self.draft.changes and bool(rebase(self.draft.changes[to], there).hunks)
        if there and current is None and not claimed:
            return Entry(key, to, rebase(Change(change.base, change.hunks[1:]), there))
        return Entry(key, key, self.draft.rebased(key, current, claimed or there is not None))

    def entries(self) -> Iterator[Entry]:
        """The files that have hunks, by path."""
        return (entry for key in sorted(self.draft.changes) if (entry := self.entry(key)).rebased.hunks)

    async def merge_ahead(self) -> None:
        """Merge every file in a thread and cache the results, so that looking does not block the event loop."""
        await asyncio.to_thread(lambda: [entry.rebased.merged for entry in self.entries()])

    def entry_at(self, path: str) -> Entry:
        """The entry that decides what is at `path`."""
        source = self.draft.sources.get(path)
        if source and (moved := self.entry(source)).destination == path:
            return moved
        if (entry := self.entry(path)).fault:
            raise GalleyError(entry.fault)
        return entry

    def read(self, path: str) -> File | None:
        entry = self.entry_at(path)
        return entry.rebased.merged if entry.destination == path else None

    def spelled(self, path: str) -> str:
        """`path` as this view spells it, where the file system ignores case. A name that is free stays as given."""
        policy = self.workspace.policy
        if not policy.ignores_case or path == (policy.root_of(path) or path):
            return path
        folder, name = self.spelled(os.path.dirname(path)), os.path.basename(path)
        inside = (
            each for each in (*self.draft.changes, *self.draft.sources) if each.startswith(folder + os.sep)
        )
        names = [
            listed_name(folder, name),
            *(each[len(folder) + 1 :].partition(os.sep)[0] for each in inside),
        ]
        twins = [
            os.path.join(folder, each) for each in names if each != name and folded(each) == folded(name)
        ]
        return next(
            (each for each in twins if self.is_folder(each) or self.read(each)), os.path.join(folder, name)
        )

    def overlay(self) -> dict[str, File | None]:
        """A snapshot of every path that may differ from the disk. None stands for a deleted one."""
        paths = self.workspace.unsaved()
        for entry in self.entries():
            if any(not hunk.conflict for hunk in entry.rebased.hunks):
                paths += (entry.path, entry.destination)
        return {path: self.read(path) for path in paths}

    def limited_to(self, ids: Collection[str]) -> "View":
        """The view of a draft that has only these hunks."""
        changes = {
            entry.path: entry.rebased.to_change(hunk for hunk in entry.rebased.hunks if hunk.id in ids)
            for entry in self.entries()
        }
        return View(self.workspace, Draft().updated(changes))

    def is_folder(self, path: str) -> bool:
        inside = path + os.sep
        added = (*self.draft.changes, *self.draft.sources, *self.workspace.buffers)
        return os.path.isdir(path) or any(each.startswith(inside) and self.read(each) for each in added)

    def write(
        self, path: str, file: File | None, origin: str = "", since: Basis | None = None
    ) -> Mapping[str, Change | None]:
        """Put `file` at `path`, or delete it. With `since`, whatever changed after that is kept."""
        entry = self.entry_at(path)
        rebased, changes = entry.rebased, {}
        if entry.destination != path:
            if file is None:
                return {}
            # The old path is in use again, so what was a rename is now a new file.
            if rebased.moved_to:
                changes[entry.destination] = Rebased(None).with_content(
                    self._label(entry.destination), self._copy_of(entry), rebased.hunks[0].origin
                )
                entry = Entry(path, path, Rebased(rebased.current, rebased.hunks[1:], rebased.stored))
            else:
                changes[entry.destination] = rebased.to_change(rebased.hunks)
                entry = Entry(path, path, Rebased(None))
        elif since and since.viewed != rebased.merged:
            late = merge3(since.viewed, file, rebased.merged)
            if not any(hunk.conflict for hunk in late.hunks):
                file = late.merged
            elif rebased.stored:
                entry = entry._replace(rebased=rebase(rebased.stored, since.workspace))
            else:
                entry = entry._replace(rebased=Rebased(since.workspace))
        return entry.replaced_by(entry.rebased.with_content(self._label(entry.path), file, origin)) | changes

    def move(self, path: str, to: str, origin: str = "") -> Mapping[str, Change | None]:
        """Move a file to a path where the view has none. Typing in the old file goes on merging."""
        entry = self.entry_at(path)
        rebased = entry.rebased
        others = [hunk for hunk in rebased.hunks if hunk.kind != "rename"]
        if to == entry.path:
            return entry.replaced_by(rebased.to_change(others))
        # A rename needs a free place, but a file and a folder may be swapping names.
        is_taken = self.draft.uses(to) or is_obstructed(to)
        if rebased.current is None or is_taken or any(each.kind == "file" for each in others):
            written = self.draft.updated(self.write(to, self._copy_of(entry), origin))
            return written.updated(View(self.workspace, written).write(path, None, origin)).since(self.draft)
        rename = rename_hunk(self._label(entry.path), self._label(to), to, origin)
        return entry.replaced_by(rebased.to_change([rename, *others]))

    def take_draft_side(self, conflict: Hunk) -> Mapping[str, Change | None]:
        """Make a conflict an ordinary hunk, unless it has changed since it was shown, as a working draft's may."""
        entry = next((each for each in self.entries() if conflict in each.rebased.hunks), None)
        if entry is None:
            return {}
        if entry.fault:
            raise GalleyError(f"{entry.fault} Fix that first, or discard the hunk.")
        if not (to := conflict.to):
            return entry.replaced_by(entry.rebased.take_draft_side(conflict.id))
        if any(hunk.conflict for hunk in entry.rebased.hunks[1:]):
            return {}
        # The user made a file at the new path, so the move replaces that file's content.
        there = self.entry(to).rebased.with_content(self._label(to), self._copy_of(entry), conflict.origin)
        gone = entry.rebased.with_content(self._label(entry.path), None, conflict.origin)
        return entry.replaced_by(gone) | {to: there}

    def _copy_of(self, entry: Entry) -> File | None:
        """The content for another path, with the encoding, BOM and endings that an open file's buffer hides."""
        return as_saved({entry.path: entry.rebased.merged}, self.workspace)[entry.path]

    def _label(self, path: str) -> str:
        return self.workspace.policy.display(path)
