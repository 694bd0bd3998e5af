"""From the paths that a command wrote to the changes, and whether they may join the draft."""

import os
import re
import stat
from dataclasses import replace

from galley.changes import File
from galley.errors import GalleyError
from galley.sandbox.files.backend import is_cache
from galley.sandbox.git_moves import STASH_ADVICE, reason_to_hold_back
from galley.sandbox.lost_work import moved_out, wiped_out
from galley.sandbox.probe import Opened
from galley.sandbox.scratch import is_direct, status_of
from galley.sandbox.types import Command, Result, Snapshot, Write, listed
from galley.sandbox.unfinished import Unfinished
from galley.workspace.disk import MAX_FILE_BYTES, read_file
from galley.workspace.folders import home_folder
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
_MOVED_OUT = (
    "it moved {} to an ignored path, a secret name or outside the workspace, so only the deletion would arrive. "
    "Choose another place, change the ignore rules first, or use move_file."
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
    sources = filter(None, map(paths.files.get, refused))
    if moved := moved_out(command.line, writes, [*sources, *paths.elsewhere]):
        return replace(result, held_back=_MOVED_OUT.format(listed([display(path) for path in moved])))
    backend.keep(paths, {write.path: write.after for write in writes}, refused)
    refusals = [
        f"Not kept ({reason}): {listed([display(path) for path in refused if refused[path] == reason])}."
        for reason in dict.fromkeys(refused.values())
    ]
    notes = [*refusals]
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
    if not held_back and (wiped := wiped_out(command.line, paths.git, writes, project)):
        held_back = (
            f"it wiped out uncommitted work in {listed([display(path) for path in wiped])}. "
            "To undo a change of your own, edit the file. If a file is meant to go, delete it by name first."
        )
    return replace(
        result,
        writes=tuple(writes),
        ignored=tuple(sorted(paths.notable)),
        leftovers=(*sorted(paths.notable | paths.empty_folders), *result.leftovers),
        lost=lost,
        held_back=held_back,
        refusals=tuple(refusals),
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
    # A set-user-id bit would be applied with a new file, and no hunk would show it. A private file stays so.
    return file and File(file.text, file.git_mode & (file.mode | ~0o077))


def _runs_git(command: Command, verbs: str) -> bool:
    parts = (part.partition("git ") for part in re.split(r"[;&|\n]", command.line))
    return any(not set(arguments.split()).isdisjoint(verbs.split("|")) for _, _, arguments in parts)
