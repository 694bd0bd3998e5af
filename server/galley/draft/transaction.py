"""A session's draft with commit and rollback. Tools read and write files through it."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping

from galley.changes import Change, File
from galley.draft.branch import Branch
from galley.draft.decisions import without
from galley.draft.draft import Draft
from galley.draft.rebase import merge3, rebase
from galley.draft.view import Basis, View
from galley.errors import GalleyError
from galley.events import DraftChanged, DraftEdited, Emit, Event, FileSeen, Rewound, RunFinished, RunStarted
from galley.workspace.disk import MAX_FILE_BYTES
from galley.workspace.workspace import Workspace

MAX_DRAFT_FILES = 10_000
MAX_FOLDER_DEPTH = 100


class DraftTransaction:
    """The committed draft, which the log holds and the user reviews, and a working draft that only tools see.

    Tools start while their reply still streams, and it may yet fail. The committed draft changes only in `observe`.
    """

    def __init__(self, workspace: Workspace, emit: Emit) -> None:
        self.workspace = workspace
        self.committed = self._working = Draft()
        self.revision = 0
        self.seen: dict[str, File | None] = {}
        """The workspace's content of each file when the model last read it."""
        self.edited: dict[str, File | None] = {}
        """The files whose proposed text the user has edited since the model last read it, with the text before."""
        self.redoing: set[str] = set()
        """The conflicts that the agent was asked to redo. Each goes once the agent has changed its file."""
        self.branch = Branch(workspace, emit)
        self._emit = emit
        self._logged: dict[str, File | None] = {}
        self._sightings: list[FileSeen] = []
        self._run_starts: dict[str, tuple[Draft, dict[str, File | None]]] = {}

    @property
    def view(self) -> View:
        return View(self.workspace, self._working)

    @property
    def committed_view(self) -> View:
        return View(self.workspace, self.committed)

    def read(self, path: str, *, shown: bool = False) -> File | None:
        """The file in the working draft. `shown` says that the model gets to see the text."""
        entry = self.view.entry_at(path)
        self._sightings.append(FileSeen(path=entry.path, file=entry.rebased.current, read=shown))
        return entry.rebased.merged if entry.destination == path else None

    def last_seen(self, path: str) -> Basis | None:
        """The file as the model last read it, with its own edits since; None if it has not."""
        entry = self.view.entry_at(path)
        if reads := [each.file for each in self._sightings if each.read and each.path == entry.path]:
            then = reads[-1]
        elif entry.path in self.edited:
            return None
        elif entry.path in self.seen:
            then = self.seen[entry.path]
        elif entry.rebased.current is None:
            then = None
        else:
            return None
        return Basis(then, rebase(entry.rebased.stored, then).merged if entry.rebased.stored else then)

    def write(self, path: str, file: File | None, *, origin: str = "", since: Basis | None = None) -> None:
        self._check_file(path, file)
        self._change(self._written(self.view, path, file, origin, since))

    def basis(self, path: str) -> Basis:
        """Read a file in order to write it later. With this, the write keeps what the user types meanwhile."""
        return Basis(self.view.entry_at(path).rebased.current, self.read(path))

    async def rewrite(self, path: str, file: File, since: Basis) -> None:
        """`write`, with the merge done in a thread, since the file may be long."""
        self._check_file(path, file)
        while True:
            view = self.view
            changes = await asyncio.to_thread(self._written, view, path, file, "", since)
            # Otherwise the user has applied or discarded something meanwhile.
            if view.draft is self._working:
                break
        self._change(changes)
        await self.view.merge_ahead()

    def move(self, path: str, to: str, *, origin: str = "") -> None:
        self._check_place(to, path)
        self._change(self.view.move(path, to, origin))

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block raises, every write in it is taken back. Nothing may be awaited in it."""
        draft = self._working
        try:
            yield
        except BaseException:
            self._working = draft
            raise

    def commit(self) -> None:
        sightings, self._sightings = self._sightings, []
        for sighting in sightings:
            records = (self._logged, self.seen) if sighting.read else (self._logged,)
            is_new = any(
                sighting.path not in known or known[sighting.path] != sighting.file for known in records
            )
            if is_new or (sighting.read and sighting.path in self.edited):
                self._emit(sighting)
        if self._working is not self.committed and (changes := self._working.since(self.committed)):
            self._emit(DraftChanged(revision=self.revision + 1, changes=changes))
        self._working = self.committed

    def rollback(self) -> None:
        self._working = self.committed
        self._sightings = []

    def amend(self, decide: Callable[[View], Mapping[str, Change | None]]) -> bool:
        """Change both drafts as the user decided, so that it survives a commit and a rollback.

        False if nothing was decided for one of them.
        """
        own = None if self._working is self.committed else decide(self.view)
        working = None if own is None else self._working.updated(own)
        if changes := decide(self.committed_view):
            self._emit(DraftChanged(revision=self.revision, changes=dict(changes)))
        self._working = working or self.committed
        return bool(changes and (own is None or own))

    def note_branch(self) -> None:
        """Take the current branch as the one that the draft is for, unless it has been begun on another."""
        if not self._working.changes:
            self.branch.note()

    def note_edit(self, path: str, before: File | None) -> None:
        """Record that the user has edited a proposed text, so that the model must read it before it rewrites it."""
        self._sightings = [each for each in self._sightings if each.path != path or not each.read]
        if path not in self.edited:
            self._emit(DraftEdited(path=path, before=before))

    def fork(self, emit: Emit) -> "DraftTransaction":
        """A copy of the working draft for a helper. What the helper reads does not count as seen by the model."""

        def record(event: Event) -> None:
            fork.observe(event)
            if isinstance(event, FileSeen):
                emit(FileSeen(path=event.path, file=event.file, read=False))

        fork = DraftTransaction(self.workspace, record)
        fork.committed = fork._working = self._working
        return fork

    def rewind(self, run: str, adjust: Callable[[Draft], Draft]) -> None:
        """Go back to the draft as it was when `run` started, as `adjust` fits it to the applies since."""
        self._working = adjust(self._run_starts[run][0])
        self.commit()

    def observe(self, event: Event) -> None:
        self.branch.observe(event)
        if isinstance(event, RunStarted):
            self._run_starts[event.run] = self.committed, dict(self.seen)
        elif isinstance(event, Rewound):
            self.seen, self.edited = dict(self._run_starts[event.to][1]), {}
        elif isinstance(event, RunFinished):
            self.redoing.clear()
        elif isinstance(event, DraftEdited):
            self.edited[event.path] = event.before
        elif isinstance(event, DraftChanged):
            settled = self._working is self.committed
            self.committed, self.revision = self.committed.updated(event.changes), event.revision
            if settled:
                self._working = self.committed
        elif isinstance(event, FileSeen):
            self._logged[event.path] = event.file
            if event.read:
                self.edited.pop(event.path, None)
                self.seen.pop(event.path, None)
                self.seen[event.path] = event.file

    def _written(
        self, view: View, path: str, file: File | None, origin: str, since: Basis | None
    ) -> Mapping[str, Change | None]:
        is_edited = view.entry_at(path).path in self.edited
        if (
            since
            and is_edited
            and any(each.conflict for each in merge3(since.viewed, file, view.read(path)).hunks)
        ):
            name = self.workspace.policy.display(path)
            raise GalleyError(
                f"The user has just edited the same lines of your change to {name}. Read it again."
            )
        return view.write(path, file, origin, since)

    def _change(self, changes: Mapping[str, Change | None]) -> None:
        draft = self._working.updated(changes)
        if self.redoing:
            view = View(self.workspace, draft)
            hunks = (hunk for key in changes for hunk in view.entry(key).rebased.hunks)
            draft = draft.updated(without(view, {hunk.id for hunk in hunks if hunk.conflict} & self.redoing))
        if len(draft.changes) > MAX_DRAFT_FILES:
            raise GalleyError(f"A draft holds at most {MAX_DRAFT_FILES:,} files. Have these reviewed first.")
        self._working = draft

    def _check_file(self, path: str, file: File | None) -> None:
        if file and len(file.text) > MAX_FILE_BYTES:
            raise GalleyError(f"That is over the limit of {MAX_FILE_BYTES >> 20} MB for one file.")
        if file:
            self._check_place(path, path)

    def _check_place(self, path: str, source: str) -> None:
        """Refuse a path at which the file that is now at `source` could not be written."""
        if (twin := self.view.spelled(path)) not in (path, source):
            name, taken = map(self.workspace.policy.display, (path, twin))
            raise GalleyError(
                f"This file system ignores case, so {name} would be {taken}. Spell it that way."
            )
        folders = list(self.workspace.policy.folders_above(path))
        if len(folders) > MAX_FOLDER_DEPTH:
            raise GalleyError(f"A file can lie at most {MAX_FOLDER_DEPTH} folders deep. Use another path.")
        for folder in folders:
            if self.view.read(folder):
                name = self.workspace.policy.display(folder)
                raise GalleyError(f"{name} is a file or a link, not a folder. Use another path.")
