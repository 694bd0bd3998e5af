"""Unsaved text through the client. It tells of no keystroke, so it is asked each time that the text matters."""

import asyncio
import os
from collections.abc import Iterable, Sequence

from acp import Client, RequestError, schema

from galley.app.session import Session
from galley.apply.editor import Editor
from galley.changes import File, FileUpdate
from galley.draft.rebase import merge3
from galley.errors import GalleyError
from galley.text.display import well_formed
from galley.workspace.buffer import Buffer
from galley.workspace.workspace import alike

ANSWER_SECONDS = 10
MAX_CHARACTERS = 4_000_000
"""A larger file is read from the disk and written to it."""

_NO_ANSWER = (RequestError, ValueError, ConnectionError, TimeoutError)


class ClientFiles(Editor):
    """The `Editor` of an ACP session. The workspace holds a buffer only for a file that is unsaved."""

    sends_whole_texts = True

    def __init__(
        self, client: Client, offers: schema.FileSystemCapabilities, session: Session, folders: Sequence[str]
    ) -> None:
        self._session = session
        self._workspace = session.files.workspace
        self._client = client
        self._offers = offers
        self._spellings = {os.path.realpath(folder): folder for folder in folders}
        self._writable: set[str] = set()
        """The files whose text, when last read, was the same to the byte for the client and for Galley."""
        self._created: set[str] = set()

    def locate(self, given: str) -> str | None:
        try:
            return self.spelled(self._workspace.policy.resolve(given))
        except GalleyError:
            return None

    def spelled(self, path: str) -> str:
        """The client's name for a real path: under the folder as the client spelled it, with its links."""
        root = self._workspace.policy.root_of(path)
        return well_formed(
            os.path.normpath(os.path.join(self._spellings[root], os.path.relpath(path, root)))
            if root
            else path
        )

    async def fetch(self, path: str | None = None) -> None:
        """Bring one file up to date, or else all that the draft touches or that are known to be unsaved."""
        try:
            path = self._workspace.policy.resolve(path or ".")
        except GalleyError:
            return
        draft = self._session.files.view.draft
        if os.path.isdir(path):
            await self.fetch_all([*draft.changes, *draft.sources, *self._workspace.buffers])
        else:
            await self.fetch_all([path, draft.sources.get(path, path)])

    async def fetch_all(self, paths: Iterable[str]) -> None:
        if self._offers.read_text_file:
            await asyncio.gather(*map(self._read, dict.fromkeys(paths)))

    def carries(self, update: FileUpdate) -> bool:
        """Whether the client can write it. A write replaces a whole buffer, so that must be readable too."""
        after, path = update.after, update.path
        is_known = path in self._writable if update.before else os.path.isdir(os.path.dirname(path))
        can_write = bool(self._offers.read_text_file and self._offers.write_text_file)
        if (
            can_write
            and is_known
            and not update.to
            and after
            and _travels(after)
            and path == well_formed(path)
        ):
            return True
        if self._workspace.is_unsaved(path):
            name = self._workspace.policy.display(path)
            raise GalleyError(f"Save {name} first: this editor cannot make that change to an unsaved file.")
        return False

    async def apply(self, updates: Sequence[FileUpdate]) -> Sequence[str]:
        for update in updates:
            await self._write(update)
        return []

    async def save(self, paths: Sequence[str], *, formats: bool) -> Sequence[str]:
        """Return the files that are unsaved. ACP has no request to save, and most clients save each write."""
        return [path for path in paths if self._workspace.is_unsaved(path)]

    async def _write(self, update: FileUpdate) -> None:
        path, name = update.path, self._workspace.policy.display(update.path)
        # A write carries no version, so the text is read again at the last moment.
        await self._read(path)
        current = self._workspace.read(path)
        merged = merge3(update.before, update.after, current)
        if merged.merged is None or any(hunk.conflict for hunk in merged.hunks):
            raise GalleyError(f"{name} changed during the apply. Review it again.")
        if current and path not in self._writable:
            raise GalleyError(f"The editor did not say what {name} holds now. Review it again.")
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._client.write_text_file(self._session.id, self.spelled(path), merged.merged.text)
        except _NO_ANSWER as error:
            raise GalleyError(
                f"The editor did not write {name}: {str(error) or 'it gave no answer'}."
            ) from error
        if current is None:
            self._created.add(path)
        text = await self._ask(path)
        if text is not None and not alike(File(text), current):
            # It has taken the text, though a formatter may have been over it already.
            self._hold(path, merged.merged.text)
        await self._read(path)

    async def _read(self, path: str) -> None:
        text, saved = None, self._saved(path)
        # Some clients answer for a missing file with an empty one, or with what it held before it was deleted.
        if _travels(saved) if saved else path in self._created:
            text = await self._ask(path)
            saved = self._saved(path)
            if text is None and saved and self._workspace.is_unsaved(path):
                # Silence does not mean that it was saved.
                self._writable.discard(path)
                return
        if saved:
            self._created.discard(path)
        unsaved = text is not None and not alike(File(text), saved)
        if unsaved or (saved and saved.text == text):
            self._writable.add(path)
        else:
            self._writable.discard(path)
        self._hold(path, text if unsaved else None)

    async def _ask(self, path: str) -> str | None:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return (await self._client.read_text_file(self._session.id, self.spelled(path))).content
        except _NO_ANSWER:
            return None

    def _saved(self, path: str) -> File | None:
        try:
            return self._workspace.read_disk(path)
        except GalleyError:
            return None

    def _hold(self, path: str, text: str | None) -> None:
        self._workspace.set_buffer(path, None if text is None else Buffer(text, 0))


def _travels(file: File) -> bool:
    return file.is_text and file.is_utf8 and len(file.text) <= MAX_CHARACTERS
