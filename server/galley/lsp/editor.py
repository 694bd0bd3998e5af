"""Applying through the editor: what it can carry safely, and the `WorkspaceEdit` that carries it."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from lsprotocol import types as lsp

from galley.apply.closed_files import text_under
from galley.apply.disk import remove_empty_folders, write_update
from galley.apply.editor import Editor
from galley.changes import File, FileUpdate, deletions_first
from galley.draft.rebase import merge3
from galley.errors import GalleyError
from galley.lsp.edits import text_edits
from galley.lsp.peer import Peer
from galley.text.lines import BOM, ending_of, split_lines
from galley.workspace.disk import is_obstructed
from galley.workspace.workspace import Workspace, alike

# The editor may first ask its user.
EDIT_SECONDS = 300
SAVE_SECONDS = 15
# How long after its answer an editor may report what it did to a closed file.
REPORT_SECONDS = 0.5

Step = lsp.TextDocumentEdit | lsp.CreateFile | lsp.RenameFile | lsp.DeleteFile


class LspEditor(Editor):
    def __init__(self, peer: Peer, workspace: Callable[[], Workspace]) -> None:
        self._peer = peer
        self._documents = peer.documents
        self._quirks = peer.quirks
        self._workspace = workspace

    def carries(self, update: FileUpdate) -> bool:
        workspace = self._workspace()
        if workspace.ignores_buffer(update.path):
            return False
        is_open = update.path in workspace.buffers
        if self._can_send(update) and (self._fits_buffer(update) if is_open else self._fits_closed(update)):
            return True
        if workspace.is_unsaved(update.path):
            raise GalleyError(
                f"Save and close {workspace.policy.display(update.path)}, then try again: "
                "this editor cannot make that change to a file with unsaved text."
            )
        return False

    async def apply(self, updates: Sequence[FileUpdate]) -> Sequence[str]:
        await self._open(updates)
        unversioned = [update for update in self._closed(updates) if update.after]
        files = [self._steps(update) for update in deletions_first(updates)]
        # VS Code makes one undo of text edits only if no file operation stands between them.
        joint = [[step for stage in zip(*files, strict=True) for steps in stage for step in steps]]
        edits = joint if self._quirks.checks_every_version else [[*a, *b, *c] for a, b, c in files]
        for update in updates:
            if update.to and not self._quirks.renames_into_new_folders:
                # If this fails, so does the rename, and the editor says why.
                with contextlib.suppress(OSError):
                    os.makedirs(os.path.dirname(update.to), exist_ok=True)
        answers = await asyncio.gather(
            *(self._send(steps, "Galley") for steps in edits), return_exceptions=True
        )
        for update in updates:
            if (update.to or update.after is None) and not os.path.lexists(update.path):
                self._documents.forget(update.path)
            elif update.to:
                remove_empty_folders(update.new_folders)
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return [note for note in await asyncio.gather(*map(self._correct, unversioned)) if note]

    async def save(self, paths: Sequence[str], *, formats: bool) -> Sequence[str]:
        if not self._peer.options.save:
            return [path for path in paths if self._workspace().is_unsaved(path)]
        params = {"uris": [self._documents.uri_of(path) for path in paths], "format": formats}
        answer = await self._peer.connection.try_request("galley/save", params, SAVE_SECONDS)
        if answer is None:
            return paths
        unsaved = {self._documents.path_of(str(uri)) for uri in answer.get("unsaved") or ()}
        return [path for path in paths if path in unsaved]

    async def rewrite(self, path: str, old: str, new: str) -> None:
        """Change the buffer of one of Galley's own documents. Neovim would print a label every time."""
        await self._send(self._text_step(path, old, new), None)

    def _closed(self, updates: Sequence[FileUpdate]) -> list[FileUpdate]:
        """Those that edit or delete a text file which is not open, and so has no version."""
        return [
            update
            for update in updates
            if (before := update.before) and before.is_text and not alike(before, update.after)
            if update.path not in self._documents.buffers
        ]

    async def _open(self, updates: Sequence[FileUpdate]) -> None:
        """Have the editor load the closed files, so that their edits carry a version too."""
        uris = [
            self._documents.uri_of(each.path)
            for each in self._closed(updates)
            if each.before and each.before.is_utf8
        ]
        if uris and self._peer.options.open:
            await self._peer.connection.try_request("galley/open", {"uris": uris}, SAVE_SECONDS)
            workspace = self._workspace()
            for update in updates:
                if not alike(workspace.read(update.path), update.before):
                    raise GalleyError(
                        f"{workspace.policy.display(update.path)} changed just then. Try again."
                    )

    async def _correct(self, update: FileUpdate) -> str:
        """If a closed file changed while the editor held its edit, put the edit right, and say so."""
        workspace, path, encoding = self._workspace(), update.destination, self._documents.encoding
        disk, name = workspace.read_disk(path), workspace.policy.display(path)
        if (
            not (disk and update.before and update.after)
            or alike(disk, update.before)
            or alike(disk, update.after)
        ):
            return ""
        edits = [
            (
                (each.range.start.line, each.range.start.character),
                (each.range.end.line, each.range.end.character),
                each.new_text,
            )
            for each in text_edits(update.before.text, update.after.text, encoding)
        ]
        deadline = time.monotonic() + REPORT_SECONDS
        while (now := workspace.read(path)) and time.monotonic() < deadline:
            if (under := text_under(now.text, edits, update.before.text, disk.text, encoding)) is not None:
                right = merge3(update.before, update.after, changed := File(under, now.mode))
                has_conflict = any(hunk.conflict for hunk in right.hunks)
                wanted = changed if has_conflict else right.merged or changed
                if alike(wanted, now):
                    return ""
                told = f"{name} changed while the editor held the edit, which then landed on the wrong lines."
                try:
                    if path in self._documents.buffers:
                        await self._send(self._text_step(path, now.text, wanted.text), "Galley")
                    else:
                        # A second edit without a version could go the same way.
                        write_update(workspace, FileUpdate(path=path, before=now, after=wanted))
                except GalleyError as error:
                    raise GalleyError(f"{told} Undo it in the editor.") from error
                return f"{told} Galley has {'taken it back' if has_conflict else 'put it right'}."
            await asyncio.sleep(REPORT_SECONDS / 25)
        return ""

    def _can_send(self, update: FileUpdate) -> bool:
        before, after = update.before, update.after
        operation = "rename" if update.to else "create" if not before else "delete" if not after else None
        if operation and operation not in self._quirks.operations:
            return False
        # A URI names the target of a link, and has no agreed form for a name that is not UTF-8.
        is_link = any(file and file.is_link for file in (before, after))
        if is_link or not File(update.path + update.to).is_utf8:
            return False
        if operation in ("create", "rename") and (
            os.path.lexists(update.destination)
            or is_obstructed(update.destination)
            or self._documents.at(update.destination)
        ):
            return False
        return self._quirks.applies_edits

    def _fits_buffer(self, update: FileUpdate) -> bool:
        before, after = update.before, update.after
        if before is None or after is None or before.text == after.text:
            return True
        if not after.is_text or (before.is_utf8 and not after.is_utf8):
            return False
        return not self._quirks.normalises_endings or _endings(after) <= (_endings(before) or {os.linesep})

    def _fits_closed(self, update: FileUpdate) -> bool:
        """Whether a closed file survives being opened: an editor decodes it, drops a BOM and unifies endings."""
        before, after = update.before or File(""), update.after
        if not self._quirks.edits_closed_files or self._documents.at(update.path):
            return False
        if after is None or before.text == after.text:
            return True
        if not all(
            file.is_text and file.is_utf8 and not file.text.startswith(BOM) for file in (before, after)
        ):
            return False
        kept = _endings(before) or ({os.linesep} if self._quirks.normalises_endings else set())
        return (kept | _endings(after)) in (set(), {"\n"}, {"\r\n"})

    def _steps(self, update: FileUpdate) -> tuple[list[Step], list[Step], list[Step]]:
        """The operations before the text is edited, that edit, and the operations after it."""
        uri = self._documents.uri_of(update.path)
        if update.after is None:
            # A deletion has no version. An empty edit has one, so a key typed meanwhile can stop it.
            document = self._versioned(update.path)
            guard: list[Step] = [] if document.version is None else [lsp.TextDocumentEdit(document, [])]
            return [*guard, lsp.DeleteFile(uri=uri)], [], []
        old, new = update.before.text if update.before else "", update.after.text
        adds_bom = new.startswith(BOM) and not old.startswith(BOM)
        if adds_bom and (disk := self._workspace().read_disk(update.path)) and disk.text.startswith(BOM):
            # The editor hides this file's BOM, and saves it in front of the text.
            new = new.removeprefix(BOM)
        if not update.to:
            create: list[Step] = [] if update.before else [lsp.CreateFile(uri=uri)]
            return create, self._text_step(update.path, old, new), []
        rename = lsp.RenameFile(old_uri=uri, new_uri=self._documents.uri_of(update.to))
        if update.path in self._documents.buffers:
            # Only the old name has a version to compare.
            return [], self._text_step(update.path, old, new), [rename]
        return [rename], self._text_step(update.to, old, new), []

    def _text_step(self, path: str, old: str, new: str) -> list[Step]:
        edits = text_edits(old, new, self._documents.encoding)
        return [lsp.TextDocumentEdit(self._versioned(path), edits)] if edits else []

    def _versioned(self, path: str) -> lsp.OptionalVersionedTextDocumentIdentifier:
        buffer = self._documents.buffers.get(path)
        version = max(buffer.version, self._quirks.least_version) if buffer else None
        return lsp.OptionalVersionedTextDocumentIdentifier(self._documents.uri_of(path), version)

    async def _send(self, steps: list[Step], label: str | None) -> None:
        edit = lsp.WorkspaceEdit(document_changes=steps)
        if not self._quirks.versioned_edits:
            texts: list[Any] = [step for step in steps if isinstance(step, lsp.TextDocumentEdit)]
            edit = lsp.WorkspaceEdit(changes={step.text_document.uri: step.edits for step in texts})
        params = lsp.ApplyWorkspaceEditParams(edit=edit, label=label)
        answer = await self._peer.connection.request(lsp.WORKSPACE_APPLY_EDIT, params, EDIT_SECONDS)
        if not answer.get("applied"):
            reason = str(answer.get("failureReason") or "it was declined, or a file changed just then")
            raise GalleyError(f"The editor did not take the edit: {reason.rstrip('.')}.")


def _endings(file: File) -> set[str]:
    return set(map(ending_of, split_lines(file.text))) - {""}
