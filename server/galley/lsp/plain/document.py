"""One of Galley's documents in the editor: showing it, and keeping it current without losing the user's notes."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from lsprotocol import types as lsp

from galley.errors import GalleyError, UsageError
from galley.lsp.documents import Document
from galley.lsp.plain import scratch
from galley.lsp.plain.code_actions import action, line_start
from galley.lsp.plain.review import TITLE, ReviewContent
from galley.lsp.plain.sections import TOP, Layout, Notes, Reading, Section, without_modelines
from galley.lsp.plain.sessions import SessionsContent
from galley.lsp.plain.transcript import LineCache, TranscriptContent
from galley.lsp.project import Project
from galley.text.display import well_formed
from galley.text.lines import ending_near, split_lines

REFRESH_SECONDS = 0.15
PAUSE_SECONDS = 0.5
SHOW_SECONDS = 10
# How long the editor has to tell us of a buffer that it has opened or changed at our request.
ECHO_SECONDS = 1.5


DocumentKind = Literal["review", "transcript", "sessions"]
Content = ReviewContent | TranscriptContent | SessionsContent
_NO_REVIEW = [Section(TOP, (TITLE, "# There is no session yet. Give Galley a task first."))]


class OwnDocument:
    def __init__(self, kind: DocumentKind, project: Project) -> None:
        self.kind = kind
        self.path = ""
        """Empty until it is first shown."""
        self.content: Content | None = None
        """The version that the buffer was last given. Code actions are built from it, never from a newer one."""
        self.behind = False
        """There is a newer version, which this editor could not be given."""
        self._peer = project.peer
        self._number = 0
        self._line_cache: LineCache = {}
        self._project = project
        self._layout = Layout()
        self._sections: Sequence[Section] = ()
        self._sent: Notes = {}
        self._reading: tuple[str, Sequence[Section], Reading] | None = None
        self._lock = asyncio.Lock()
        self._due: asyncio.TimerHandle | None = None
        self._changes = project.peer.documents.changes
        self._closed = self._editing = False
        self._echo = asyncio.Event()

    @property
    def opened(self) -> Document | None:
        return self._peer.documents.at(self.path)

    def seen(self) -> None:
        """Note that the user has the document in front of them, which is what allows a review to be applied."""
        if isinstance(self.content, ReviewContent):
            self.content.seen()

    def read(self) -> Reading:
        return self._read_all().without(self._sent)

    def _read_all(self) -> Reading:
        text = opened.text if (opened := self.opened) else self._on_disk()
        if not (self._reading and self._reading[0] is text and self._reading[1] is self._sections):
            self._reading = text, self._sections, self._layout.read(text, self._sections)
        return self._reading[2]

    async def actions(self, line: int) -> list[lsp.CodeAction]:
        # The editor may send this request before it reports an edit of ours.
        await self._echoed(lambda: not self._editing)
        self.seen()
        actions = self.content.actions(self.read(), line) if self.content else []
        if self.behind or len(self.read().intact) + len(self.read().edits) < len(self._sections):
            why = "it is out of date" if self.behind else "some of its lines were changed"
            actions.insert(0, action(f"Refresh this document: {why}", "galley.open", document=self.kind))
        return actions

    def buffer_changed(self) -> None:
        self._echo.set()
        if self.behind:
            self.refresh()

    def refresh(self) -> None:
        """Bring it up to date soon, without moving the focus."""

        def begin() -> None:
            self._due = None
            self._peer.connection.spawn(self.refresh_now())

        before, self._changes = self._changes, self._peer.documents.changes
        # A review costs a merge of each changed file, so every key puts it off until a pause in the typing.
        typing = self.kind == "review" and before != self._changes
        if self.path and (typing or not self._due):
            if self._due:
                self._due.cancel()
            self._due = asyncio.get_running_loop().call_later(
                PAUSE_SECONDS if typing else REFRESH_SECONDS, begin
            )

    async def refresh_now(self) -> None:
        async with self._lock:
            if not (self.path and self._project.app):
                return
            await self._update(showing=False)
        # The lenses of a review carry its revision, which can change while its text does not.
        if self.kind == "review" and self.opened and self._peer.quirks.refreshes_lenses:
            await self._peer.connection.try_request(lsp.WORKSPACE_CODE_LENS_REFRESH, None, ECHO_SECONDS)

    def typed_command(self) -> tuple[str, object]:
        """The command that sends what the user has typed here, and its argument."""
        if isinstance(self.content, ReviewContent | TranscriptContent) and self.read().typed():
            return self.content.command_for(self.read())
        raise UsageError(f"There is nothing to send. Type in the {self.kind} document first.")

    def drop_notes(self) -> None:
        """Remove the notes, which were sent. What the user types from now on stays."""
        self._sent = self._read_all().notes
        self.refresh()

    async def show(self, otherwise: Callable[[], None] | None = None) -> None:
        """Open it with the focus. An editor refuses that in mid-command, and `otherwise` then tells the user."""
        async with self._lock:
            await self._update(showing=True)
            if self._closed:
                return
            if await self._ask_to_show():
                self.seen()
                # A file that changes on disk just after the editor has read it would make the editor warn.
                await self._echoed(lambda: self.opened is not None)
            elif otherwise and self._peer.quirks.shows_documents:
                otherwise()
            else:
                self._peer.connection.show(f"Galley: open {self.path}")

    def close(self) -> None:
        """Delete the document's file. If it has saved notes that were never sent, a copy stays as `.unsent`."""
        self._closed = True
        if not (path := self.path):
            return
        with contextlib.suppress(GalleyError):
            saved = self._on_disk()
            if self._layout.read(saved, self._sections).without(self._sent).has_unsent:
                scratch.write_document(f"{path}.unsent", saved)
        scratch.remove_document(path)
        self.path = ""

    def _on_disk(self) -> str:
        app = self._project.app
        file = app.workspace.read_disk(self.path) if app and self.path else None
        return well_formed(file.text) if file and file.is_text else ""

    async def _render(self) -> Content | None:
        client = self._project.client
        if self.kind == "sessions":
            summaries, current = await client.app.sessions(), client.current
            return SessionsContent(summaries, current.id if current else None, client.choices(current))
        if self.kind == "transcript":
            return TranscriptContent(client.current, self._line_cache)
        review = client.review(client.current) if client.current else None
        return ReviewContent(review, await review.proposal(shown=False)) if review else None

    async def _update(self, *, showing: bool) -> None:
        content = await self._render()
        sections = without_modelines(content.sections if content else _NO_REVIEW)
        opened, sent = self.opened, self._sent
        if sections == self._sections and not (showing or self._sent):
            self.content, self.behind = content, False
            return
        text = self._layout.write(sections, self.read().notes, self.read().edits.values())
        if not opened:
            # An editor that keeps a file open without telling us would show its old buffer, so take a new name.
            unseen = showing and text != self._on_disk() and not self._peer.quirks.edits_closed_files
            self._write(text, renamed=unseen)
        elif not await self._edit(opened, text):
            if not showing:
                self.behind = True
                return
            self._write(text, renamed=True)
        elif not os.path.exists(self.path):
            self._write(text, renamed=False)
        self.content, self._sections, self.behind = content, sections, False
        if self._sent is sent:
            self._sent = {}
        # An unsaved buffer would make the editor ask at its exit.
        if self._peer.options.save and (opened := self.opened) and opened.text != self._on_disk():
            await self._project.editor.save([self.path], formats=False)

    async def _edit(self, opened: Document, text: str) -> bool:
        """Edit the open buffer to this text, and say whether that worked. Plain editors do not reload files."""
        quirks, old = self._peer.quirks, opened.text
        text = text.replace("\n", ending_near(split_lines(old), 0))
        if text == old:
            return True
        if not quirks.applies_edits or (quirks.needs_documents_replaced and old == self._on_disk()):
            return False
        self._editing = True
        try:
            await self._project.editor.rewrite(self.path, old, text)
            # Some editors say yes to an edit that they skipped.
            await self._echoed(lambda: opened.text != old)
        except GalleyError:
            return False
        finally:
            self._editing = False
            self._echo.set()
        return opened.text == text or self._holds(opened.text, text)

    def _holds(self, buffer: str, text: str) -> bool:
        """Whether the buffer has every line of `text`. The user may have typed, or a save stripped blanks."""
        return {*map(str.rstrip, split_lines(text))} <= {"", *map(str.rstrip, split_lines(buffer))}

    def _write(self, text: str, *, renamed: bool) -> None:
        if self._closed:
            return
        old, root = self.path, self._project.root
        if not self._number:
            scratch.remove_abandoned(root)
        self._number += renamed or not old
        path = scratch.document_path(root, self.kind, self._number)
        scratch.write_document(path, text)
        self.path = path
        if old not in ("", path):
            scratch.remove_document(old)

    async def _ask_to_show(self) -> bool:
        if not self._peer.quirks.shows_documents:
            return False
        # With the cursor where the user types, new lines above it scroll the document along.
        end = line_start(max(0, len(self.read().places) - 1))
        params = lsp.ShowDocumentParams(
            uri=self._peer.documents.uri_of(self.path),
            take_focus=True,
            selection=end if self._sections[-1].for_typing else None,
        )
        answer = await self._peer.connection.try_request(lsp.WINDOW_SHOW_DOCUMENT, params, SHOW_SECONDS)
        return bool(answer and answer.get("success"))

    async def _echoed(self, condition: Callable[[], bool]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(ECHO_SECONDS):
                while not condition():
                    self._echo.clear()
                    await self._echo.wait()


def document_at(documents: Mapping[DocumentKind, OwnDocument], path: str | None) -> OwnDocument | None:
    return next((document for document in documents.values() if path and document.path == path), None)
