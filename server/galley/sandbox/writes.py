"""From the paths that a command wrote to the changes, and whether they may join the draft."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from galley.changes import File
from galley.errors import GalleyError
from galley.sandbox.files.backend import WrittenPaths, is_cache
from galley.sandbox.git_moves import STASH_ADVICE, reason_to_hold_back
from galley.sandbox.probe import Opened
from galley.sandbox.project import Project
from galley.sandbox.scratch import is_direct, status_of
from galley.sandbox.types import Command, Result, Snapshot, Write, listed
from galley.sandbox.unfinished import Unfinished
from galley.workspace.disk import MAX_FILE_BYTES, read_file
from galley.workspace.folders import home_folder
from galley.workspace.git import Repository, is_blob
from galley.workspace.policy import is_within

MAX_FILES = 2_000
MAX_BYTES = 32 << 20
_TOOL_DATA = re.compile(
    r"/(Library/|go(/|$)|\.(?!\w*(rc|profile)$|gitconfig$|ssh|config/(?!configstore|go/)|local/bin))"
)
_TOO_MUCH = (
    f"it wrote more than {MAX_FILES:,} files or {MAX_BYTES >> 20} MB outside ignored paths. "
    "Send generated files to an ignored path, or change fewer at once."
)


def with_writes(
    result: Result,
    command: Command,
    snapshot: Snapshot,
    opened: Opened,
    secrets: set[str],
    unfinished: Unfinished | None,
) -> Result:
    """`result` with the command's writes added. A file that gained one of the exposed `secrets` is refused.

    After a time-out, so are the `unfinished` files, and all ignored ones, since half an install is worse than none.
    """
    backend, project = opened.backend, opened.project
    result = replace(result, notes=tuple(backend.notes), leftovers=tuple(sorted(backend.written_outside())))
    paths = backend.written_paths(
        project.ignores(backend.read_rules, [path for path in snapshot if snapshot[path]])
    )
    refused: dict[str, str] = {}
    if unfinished:
        halves = [path for path, source in paths.files.items() if unfinished.includes(path, source)]
        # A removal may be the first half of a move.
        halves += [path for path, source in paths.files.items() if halves and source is None]
        refused = dict.fromkeys([*halves, *paths.notable], "unfinished at the time-out")
        paths = replace(
            paths,
            files={path: paths.files[path] for path in paths.files.keys() - halves},
            ignored=set(),
            notable=set(),
        )
    meanwhile = project.refresh() if paths.files else set()
    display = project.policy.display
    writes: list[Write] = []
    size = 0
    for path, source in sorted(paths.files.items()):
        if project.policy.refusal(path):
            refused[path] = "secret, or outside the workspace"
            continue
        if source and (status := status_of(source)) and status.st_size > MAX_FILE_BYTES:
            return replace(result, held_back=_TOO_MUCH)
        try:
            before = snapshot[path] if path in snapshot else read_file(path) if is_direct(path) else None
            after = _content(source)
        except GalleyError:
            refused[path] = "too large, or not readable"
            continue
        after = after and backend.as_real(path, after)
        if after and before and not before.is_link and after.git_mode == before.git_mode:
            after = File(after.text, before.mode)
        if after == before:
            continue
        if after and any(each in after.text and not (before and each in before.text) for each in secrets):
            refused[path] = "holding an exposed secret"
            continue
        writes.append(Write(path, before, after, path in snapshot or path not in meanwhile))
        size += len(after.text) if after else 0
        if len(writes) > MAX_FILES or size > MAX_BYTES:
            return replace(result, held_back=_TOO_MUCH)
    backend.keep(paths, {write.path: write.after for write in writes}, refused)
    notes = [
        f"Not kept ({reason}): {listed([display(path) for path in refused if refused[path] == reason])}."
        for reason in dict.fromkeys(refused.values())
    ]
    if paths.git and _runs_git(
        command, "commit|add|stash|init|branch|tag|checkout|switch|merge|rebase|config"
    ):
        notes.append('What it wrote to .git is gone again. A commit needs access "host".')
    if _runs_git(command, "stash") and (writes or result.exit_code):
        notes.append(STASH_ADVICE)
    if lost := tuple(filter(_is_meant_to_last, result.leftovers)):
        notes.append(
            f"Only later commands see what it wrote to {listed(lost)}: that is outside the workspace, and will not "
            'reach the user. Tell them, or use access "host".'
        )
    repositories = {project.repository_of(write.path) for write in writes if paths.git}
    reasons = (reason_to_hold_back(command.line, each, backend) for each in repositories if each)
    held_back = next(filter(None, reasons), "")
    if not held_back and (wiped := _wiped_out(command, paths, writes, project)):
        held_back = (
            f"it wiped out uncommitted work in {listed([display(path) for path in wiped])}. "
            "To undo a change of your own, edit the file."
        )
    return replace(
        result,
        writes=tuple(writes),
        ignored=tuple(sorted(paths.notable)),
        leftovers=(*sorted(paths.notable | paths.empty_folders), *result.leftovers),
        lost=lost,
        held_back=held_back,
        notes=(*result.notes, *notes),
    )


def _is_meant_to_last(path: str) -> bool:
    """Whether a path outside the project is more than a temporary file or a tool's own data."""
    home = home_folder()
    if is_within(path, home):
        return not _TOOL_DATA.match(path[len(home) :])
    # Elsewhere only temporary folders and caches take writes, but a neighbouring project may lie in one.
    return os.path.isfile(path) and not is_cache(path)


def _content(source: str | None) -> File | None:
    """The file at `source`. A pipe or a socket counts as none, and is never opened."""
    status = status_of(source) if source else None
    if not (source and status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode))):
        return None
    file = read_file(source)
    # A set-user-id bit would be applied with a new file, and no hunk would show it.
    return file and File(file.text, file.git_mode)


def _runs_git(command: Command, verbs: str) -> bool:
    parts = (part.partition("git ") for part in re.split(r"[;&|\n]", command.line))
    return any(not set(arguments.split()).isdisjoint(verbs.split("|")) for _, _, arguments in parts)


def _wiped_out(command: Command, paths: WrittenPaths, writes: Sequence[Write], project: Project) -> list[str]:
    """The files whose uncommitted content git removed, or replaced with what it has stored.

    Content alone cannot tell: a formatter may restore a committed file too, and `rm` is just a deletion.
    """
    # A script may have run git. But some of git's harmless commands write to its folder too.
    unexplained = paths.git and not _runs_git(command, "diff|describe|add|mv|rm|commit")
    removes = unexplained or _runs_git(command, "stash|checkout|restore|reset|clean|switch|read-tree")
    if not (removes or _runs_git(command, "show|cat-file|archive|apply")):
        return []
    moved = {write.after for write in writes if write.before is None}
    by_repository: defaultdict[Repository, list[Write]] = defaultdict(list)
    for write in writes:
        at_risk = write.after or (removes and write.before not in moved)
        if at_risk and (repository := project.repository_of(write.path)):
            by_repository[repository].append(write)
    wiped = []
    for repository, suspects in by_repository.items():
        committed, staged = repository.versions([write.path for write in suspects])
        for write in suspects:
            stored = committed.get(write.path), staged.get(write.path)
            restored = write.after is None or any(is_blob(write.after, blob) for blob in stored)
            same_text = write.after and write.before and write.after.text == write.before.text
            if restored and not same_text and not is_blob(write.before, stored[0]):
                wiped.append(write.path)
    return sorted(wiped)
