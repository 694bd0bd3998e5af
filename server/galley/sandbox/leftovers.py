"""Stores what a session's commands left, such as an install, so that it lasts as long as the draft.

A stored set is a folder with `record.json`, and with one numbered entry for each path on that record.
"""

import contextlib
import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from galley.changes import File
from galley.sandbox.files.backend import Leftovers
from galley.sandbox.files.upper import is_opaque, white_out
from galley.sandbox.probe import Opened
from galley.sandbox.project import Project
from galley.sandbox.scratch import Scratch, is_direct, is_folder, remove, scratch_places, status_of
from galley.workspace.disk import read_file, write_file
from galley.workspace.policy import is_within

MAX_BYTES = 5 << 30
"""Of all sessions together."""
MAX_DAYS = 14
MAX_RELOCATED_BYTES = 1 << 20


class _Record(NamedTuple):
    way: str
    """The back end and the confinement. Another pair could not use the entries."""
    time: float
    paths: list[str]
    places: list[str]
    changed: list[str]


def folder_for(place: str, session: str) -> str:
    return os.path.join(place, "leftovers", hashlib.sha256(session.encode()).hexdigest()[:16])


def stored_folders(session: str) -> list[str]:
    return [folder for place in scratch_places(()) if is_folder(folder := folder_for(place, session))]


def save(opened: Opened, folder: str, since: float, *, move: bool) -> None:
    """Store the back end's leftovers, if it has any. `since` is when it last looked at the real files.

    Only a back end that is about to close can let them `move`, which costs next to nothing.
    """
    leftovers = opened.backend.leftovers()
    remove(folder)
    if not leftovers.sources:
        return
    os.makedirs(folder)
    for number, source in enumerate(leftovers.sources.values()):
        if is_direct(source) and status_of(source):
            (shutil.move if move else _copy)(source, os.path.join(folder, str(number)))
    record = _Record(_way(opened), since, [*leftovers.sources], [*leftovers.places], [*leftovers.changed])
    # Written last, so that half a set is no set.
    Path(folder, "record.json").write_bytes(json.dumps(record._asdict()).encode())


def restore(opened: Opened, stored: str) -> list[str]:
    """Move a stored set into a back end that has run no command yet. Gives the paths that had to be dropped."""
    folder = os.path.join(opened.scratch.path, "restored")
    try:
        # In one step, so that it is not pruned meanwhile.
        os.rename(stored, folder)
        record = _Record(**json.loads(Path(folder, "record.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        remove(folder)
        return []
    opened.backend.prepare()
    is_usable = record.way == _way(opened)
    dropped = _outdated(record, opened.project) if is_usable else set(record.paths)
    sources = {
        path: os.path.join(folder, str(n)) for n, path in enumerate(record.paths) if path not in dropped
    }
    if sources:
        moves = {
            old: new
            for old, new in zip(record.places, opened.backend.leftovers().places, strict=True)
            if old != new
        }
        for path in _entries(folder) if moves else ():
            _relocate(path, moves)
        opened.backend.adopt(Leftovers(sources, changed=record.changed))
    remove(folder)
    return sorted(dropped)


def prune(scratch: Scratch, session: str) -> None:
    """Remove old sets, and the oldest ones past the limit of size, but not that of `session`."""
    total, spared = 0, Path(folder_for(scratch.place, session))
    for record in sorted(set(spared.parent.glob("*")) - {spared}, key=_stored_at, reverse=True):
        with contextlib.suppress(OSError):
            if not (size := record / "size").exists():
                size.write_text(str(sum(os.lstat(each).st_size for each in _entries(str(record)))))
            total += (own := int(size.read_text() or 0))
            if total > MAX_BYTES or time.time() - _stored_at(record) > MAX_DAYS * 86_400:
                total -= own
                remove(str(record.rename(Path(scratch.path, f"pruned-{record.name}"))))


def _stored_at(folder: Path) -> float:
    status = status_of(str(folder / "record.json")) or status_of(str(folder))
    return status.st_mtime if status else 0


def _way(opened: Opened) -> str:
    return f"{opened.capabilities.name} {opened.capabilities.confinement}"


def _outdated(record: _Record, project: Project) -> set[str]:
    """The paths whose real counterpart has changed meanwhile. Two installs must not be mixed."""
    ignores, folders = project.ignores(), list(project.cursor.folders)
    tops = {path: ignores.outermost(path, True) or path for path in record.paths if project.contains(path)}

    def has_changed(top: str) -> bool:
        inside = (each for each in folders if is_within(each, top) and "__pycache__" not in each)
        return any(status.st_ctime > record.time for status in filter(None, map(status_of, (top, *inside))))

    changed = set(filter(has_changed, set(tops.values())))
    return {path for path, top in tops.items() if top in changed}


def _entries(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        yield from (os.path.join(folder, name) for name in (*folders, *files))


def _copy(source: str, target: str) -> None:
    """Copy a tree with an overlay's own marks."""
    pending = [(source, target)]
    while pending:
        source, target = pending.pop()
        mode = os.lstat(source).st_mode
        if stat.S_ISDIR(mode):
            os.mkdir(target, stat.S_IMODE(mode) | 0o700)
            if is_opaque(source):
                shutil.copystat(source, target)
            pending += [(f"{source}/{name}", f"{target}/{name}") for name in os.listdir(source)]
        elif stat.S_ISCHR(mode):
            white_out(target)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy2(source, target, follow_symlinks=False)


def _relocate(path: str, moves: dict[str, str]) -> None:
    """Make a link, or a text file such as a launcher, name the new back end's folders."""
    status = os.lstat(path)
    is_link = stat.S_ISLNK(status.st_mode)
    if not (is_link or (stat.S_ISREG(status.st_mode) and status.st_size <= MAX_RELOCATED_BYTES)):
        return
    before = after = read_file(path)
    for old, new in moves.items():
        after = (
            File(after.text.replace(old, new), after.mode) if after and (is_link or after.is_text) else after
        )
    if after and after != before:
        write_file(path, after)
        if not is_link:
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
