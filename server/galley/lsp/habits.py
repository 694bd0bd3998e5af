"""How editors differ. Everything that depends on which editor it is stands in this table."""

from dataclasses import dataclass, replace
from typing import Any

from lsprotocol import types as lsp


@dataclass(frozen=True)
class Habits:
    """The defaults are those of an editor that does what its capabilities say."""

    applies_edits: bool
    versioned_edits: bool
    operations: frozenset[str]
    """Which of create, rename and delete it can do."""
    normalises_endings: bool
    """New text takes the buffer's line ending, so an edit cannot change that."""
    shows_documents: bool
    shows_progress: bool
    refreshes_lenses: bool
    dialogs: bool
    """It shows a question with buttons, without taking the keyboard."""
    edits_closed_files: bool = True
    """False if it may hold a file open without telling us. Ranges from the disk would garble that buffer."""
    checks_every_version: bool = True
    """False if it compares only the first file's version in an edit. It then gets one edit for each file."""
    renames_into_new_folders: bool = True
    least_version: int = 0
    """A lower version would be applied without a comparison."""
    shows_errors: bool = False
    """It shows a command's error by itself."""
    freezes_in_commands: bool = False
    """It reports no change until our command is answered, so an apply is answered before it is made."""
    nags_about_documents: bool = False
    """It cannot be asked to save, and will not quit with a document that we have edited."""


_DIFFERENCES: dict[str, dict[str, Any]] = {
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
        "edits_closed_files": False,
        "renames_into_new_folders": False,
        "shows_documents": True,
        "nags_about_documents": True,
    },
    # Its buffers have LF whatever the file has, and a CR that we sent would be saved beside the file's own.
    "eglot": {
        "edits_closed_files": False,
        "normalises_endings": True,
        "shows_errors": True,
        "freezes_in_commands": True,
    },
}


def habits_of(params: lsp.InitializeParams) -> Habits:
    workspace = params.capabilities.workspace or lsp.WorkspaceClientCapabilities()
    edits = workspace.workspace_edit or lsp.WorkspaceEditClientCapabilities()
    window = params.capabilities.window or lsp.WindowClientCapabilities()
    claimed = Habits(
        # A small client often takes edits without saying so, and an open buffer has no other way to get one.
        applies_edits=workspace.apply_edit is not False,
        edits_closed_files=bool(workspace.apply_edit),
        versioned_edits=bool(edits.document_changes or edits.resource_operations),
        operations=frozenset(operation.value for operation in edits.resource_operations or ()),
        normalises_endings=bool(edits.normalizes_line_endings),
        shows_documents=bool(window.show_document and window.show_document.support),
        shows_progress=bool(window.work_done_progress),
        refreshes_lenses=bool(workspace.code_lens and workspace.code_lens.refresh_support),
        dialogs=window.show_message is not None,
    )
    return replace(
        claimed, **_DIFFERENCES.get(params.client_info.name.lower() if params.client_info else "", {})
    )
