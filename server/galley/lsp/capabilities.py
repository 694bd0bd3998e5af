"""What an editor says it can do, and the table of the ways in which real editors differ from that."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from msgspec import Struct

from galley.text.positions import Encoding


class Folder(Struct):
    uri: str


class ClientInfo(Struct):
    name: str


class InitializeParams(Struct, rename="camel"):
    capabilities: Any = None
    process_id: int | None = None
    client_info: ClientInfo | None = None
    workspace_folders: list[Folder] | None = None
    root_uri: str | None = None
    root_path: str | None = None
    initialization_options: Any = None

    def capability(self, dotted: str) -> Any:
        """The capability at this path, or None. Lua and Emacs Lisp may write an empty object as a list."""
        value = self.capabilities
        for key in dotted.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def encoding(self) -> Encoding:
        offered = self.capability("general.positionEncodings") or ()
        return next((each for each in offered if each in get_args(Encoding)), "utf-16")

    @property
    def folder_uris(self) -> list[str]:
        if self.workspace_folders:
            return [folder.uri for folder in self.workspace_folders]
        if self.root_uri:
            return [self.root_uri]
        return [Path(self.root_path).absolute().as_uri()] if self.root_path else []


@dataclass(frozen=True)
class ClientQuirks:
    """The defaults are those of an editor that does what its capabilities say."""

    name: str
    """What a terminal that has joined it calls it."""
    applies_edits: bool
    versioned_edits: bool
    operations: frozenset[str]
    """Which of create, rename and delete it can do."""
    normalises_endings: bool
    """New text takes the buffer's line ending, so an edit cannot change that."""
    shows_documents: bool
    shows_progress: bool
    refreshes_lenses: bool
    takes_action_literals: bool
    """It takes `CodeAction` objects. Otherwise it gets bare commands."""
    dialogs: bool
    """It shows a question with buttons, without taking the keyboard."""
    edits_closed_files: bool = True
    """False if it may hold a file open without telling us. Ranges from the disk would garble that buffer."""
    checks_every_version: bool = True
    """False if it compares only the first file's version in an edit. It then gets one edit for each file."""
    renames_into_new_folders: bool = True
    least_version: int = 0
    """The lowest document version that it compares. It applies an edit for a lower one unchecked."""
    shows_errors: bool = False
    """It shows a command's error by itself."""
    freezes_in_commands: bool = False
    """It reports no change until our command is answered, so an apply is answered before it is made."""
    clips_menus: bool = False
    """It cuts a code action's title off at the edge of the screen."""
    right_aligns_diagnostics: bool = False
    needs_documents_replaced: bool = False
    """Galley's documents are replaced, not edited: it cannot be asked to save, nor quit with one unsaved."""


_DIFFERENCES: dict[str, dict[str, Any]] = {
    "visual studio code": {"name": "VS Code"},
    # It also gives a new file one newline too many.
    "neovim": {
        "versioned_edits": True,
        # Its deletion drops the buffer whatever its version, with any key that was typed meanwhile.
        "operations": frozenset({"create", "rename"}),
        "edits_closed_files": False,
        "checks_every_version": False,
        "least_version": 1,
        "dialogs": False,
        "shows_errors": True,
    },
    "helix": {
        "name": "Helix",
        "edits_closed_files": False,
        "renames_into_new_folders": False,
        "shows_documents": True,
        "clips_menus": True,
        "right_aligns_diagnostics": True,
        "needs_documents_replaced": True,
    },
    # Its buffers have LF whatever the file has, and a CR that we sent would be saved beside the file's own.
    "eglot": {
        "name": "Emacs",
        "edits_closed_files": False,
        "normalises_endings": True,
        "shows_errors": True,
        "freezes_in_commands": True,
    },
}


def quirks_of(params: InitializeParams) -> ClientQuirks:
    offered, info = params.capability, params.client_info
    operations = frozenset(offered("workspace.workspaceEdit.resourceOperations") or ())
    claimed = ClientQuirks(
        name=info.name if info else "the editor",
        # A small client often takes edits without saying so, and an open buffer has no other way to get one.
        applies_edits=offered("workspace.applyEdit") is not False,
        edits_closed_files=bool(offered("workspace.applyEdit")),
        versioned_edits=bool(offered("workspace.workspaceEdit.documentChanges") or operations),
        operations=operations,
        normalises_endings=bool(offered("workspace.workspaceEdit.normalizesLineEndings")),
        shows_documents=bool(offered("window.showDocument.support")),
        shows_progress=bool(offered("window.workDoneProgress")),
        refreshes_lenses=bool(offered("workspace.codeLens.refreshSupport")),
        takes_action_literals=offered("textDocument.codeAction.codeActionLiteralSupport") is not None,
        dialogs=offered("window.showMessage") is not None,
    )
    return replace(claimed, **_DIFFERENCES.get(info.name.lower() if info else "", {}))
