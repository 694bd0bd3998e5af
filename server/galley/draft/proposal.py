"""The draft shown as hunks against the workspace as it is now."""

from typing import Literal, NamedTuple

from galley.changes import File, Hunk
from galley.draft.hunks import with_hunks
from galley.draft.sensitive import Sensitivity
from galley.draft.view import Entry, View
from galley.proposal import CellLines, ProposedFile, ProposedHunk
from galley.text.diff import Splice, diff, growth
from galley.text.lines import has_mixed_endings, split_lines
from galley.text.notebook import cells_text, differs_only_in_cells, is_notebook, parse_notebook
from galley.text.unified import unified


class _CellChange(NamedTuple):
    """A hunk of a notebook, as a change to the text of its cells."""

    diff: str
    removed: int
    added: int
    start: int


def proposed_files(view: View) -> list[ProposedFile]:
    if not view.draft.changes:
        return []
    sensitivity = Sensitivity(view.workspace.policy)
    return [_proposed_file(view, entry, sensitivity) for entry in view.entries()]


def _proposed_file(view: View, entry: Entry, sensitivity: Sensitivity) -> ProposedFile:
    display = view.workspace.policy.display
    current, first = entry.rebased.current, entry.rebased.hunks[0]
    destination = first.to or entry.path
    content = first.file if first.kind == "file" else entry.rebased.merged
    sensitive = sensitivity.covers(entry.path, None) or sensitivity.covers(destination, content)
    # Whatever were applied now, saving the editor's old copy would undo it, and all that changed on disk.
    is_blocked = bool(current) and view.workspace.is_outdated(entry.path)
    edits = [hunk for hunk in entry.rebased.offered if hunk.kind in ("lines", "file") and not entry.fault]
    by_cell = {hunk.id: _cell_change(entry.path, current, hunk) for hunk in edits}
    is_all_by_cell = all(by_cell.values())
    hunks, shift, cell_shift = [], 0, 0
    for hunk in entry.rebased.offered:
        cells = None
        if entry.fault:
            text, removed, added = f"{entry.fault}\n", 0, 0
        elif hunk.kind == "rename":
            text, removed, added = f"rename {display(entry.path)} to {display(hunk.to)}\n", 0, 0
        elif change := by_cell.get(hunk.id):
            text, removed, added, start = change
            cells = CellLines(line=start + 1, new_line=start + cell_shift + 1) if is_all_by_cell else None
            cell_shift += added - removed
        else:
            text, removed, added = _describe(current, hunk)
        hunks.append(
            ProposedHunk(
                id=hunk.id,
                diff=f"{outdated(display(entry.path))}\n{text}" if is_blocked else text,
                conflict=hunk.conflict or is_blocked,
                sensitive=sensitive,
                kind=hunk.kind,
                origin=hunk.origin,
                line=hunk.start + 1,
                new_line=hunk.start + shift + 1,
                removed=removed,
                added=added,
                cells=cells,
            )
        )
        shift += growth(hunk)
    return ProposedFile(
        path=display(destination),
        change="edit" if entry.fault else _change(current, first),
        hunks=hunks,
        old_path=display(entry.path),
        digest=current.digest if current else "",
        editable=not (entry.fault or is_notebook(entry.path))
        and all(map(_is_editable, filter(None, (current, content)))),
    )


def outdated(name: str) -> str:
    return f"{name} has changed on disk, and the editor has not reloaded it. Reload or close it there."


def _is_editable(file: File) -> bool:
    return file.is_text and file.is_utf8 and not has_mixed_endings(file.text)


def _change(current: File | None, first: Hunk) -> Literal["edit", "create", "delete", "rename"]:
    if first.kind == "rename":
        return "rename"
    if first.kind == "file" and first.file is None:
        return "delete"
    return "edit" if current else "create"


def _cell_change(path: str, current: File | None, hunk: Hunk) -> _CellChange | None:
    """None unless it is a notebook's hunk that changes only cells. Any other must be seen as JSON."""
    if not is_notebook(path):
        return None
    result = with_hunks(current, [hunk])
    before, after = (parse_notebook(path, file.text) if file else None for file in (current, result))
    if (current and not before) or (result and not (after and differs_only_in_cells(before, after))):
        return None
    old, new = (split_lines(cells_text(each, numbered=False)) if each else () for each in (before, after))
    if not (splices := diff(old, new)):
        return None
    return _CellChange(
        unified(old, splices),
        sum(each.end - each.start for each in splices),
        sum(len(each.lines) for each in splices),
        splices[0].start,
    )


def _describe(current: File | None, hunk: Hunk) -> tuple[str, int, int]:
    """The hunk's diff, and how many lines it removes and adds."""
    if hunk.kind == "mode":
        return f"make {'executable' if hunk.mode & 0o100 else 'not executable'}\n", 0, 0
    old = split_lines(current.text) if current and current.is_text else ()
    splices = [Splice(hunk.start, hunk.end, hunk.lines)]
    is_empty = hunk.kind == "lines" and hunk.start == hunk.end and not hunk.lines
    heading = "The draft removes lines that you have rewritten. Either side keeps your text.\n" * is_empty
    if hunk.kind == "file":
        new = hunk.file
        splices = diff(old, split_lines(new.text) if new and new.is_text else ())
        if not splices or any(file and (not file.is_text or file.mode & 0o100) for file in (current, new)):
            steps = (("delete", current), ("create", new))
            heading = "".join(f"{verb} {_named(file)}\n" for verb, file in steps if file)
    removed = sum(each.end - each.start for each in splices)
    return heading + unified(old, splices), removed, sum(len(each.lines) for each in splices)


def _named(file: File) -> str:
    if file.is_link:
        return f"a link to {file.text!r}"
    kind = "executable file" if file.mode & 0o100 else "file"
    if not file.is_text:
        return f"a binary {kind} of {len(file.to_bytes()):,} bytes"
    return f"a text {kind}" if file.text else f"an empty {kind}"
