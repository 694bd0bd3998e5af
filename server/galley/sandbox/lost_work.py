"""Commands whose writes would lose the user's work if they joined the draft, and so are held back."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import PurePath

from galley.changes import File
from galley.errors import GalleyError
from galley.sandbox.project import Project
from galley.sandbox.scratch import is_folder, status_of
from galley.sandbox.types import Write
from galley.text.diff import diff
from galley.text.lines import bare_lines, split_lines
from galley.text.merge import has_git_conflict
from galley.workspace.disk import read_file
from galley.workspace.git import Repository, is_blob

MAX_SEARCHED = 50_000
"""How many files outside the draft are looked at for one that has vanished."""

_GIT = re.compile(r"""\bgit\s+(?:(?:-[Cc]\s+(?:"[^"]*"|'[^']*'|\S+)|--\S+)\s+)*([^;&|\n)`]*)""")
_HARMLESS_GIT = re.compile(
    r"(status|diff|log|add|commit|grep|blame|describe|branch|tag|remote|fetch|push|init|config|shortlog"
    r"|rev-parse|rev-list|ls-files|ls-tree|check-ignore|stash (list|show)|(mv|rm)(?!.* (-\w*f|--force)))\b"
)
_ARCHIVING = re.compile(r"\s--remove-(source-)?files\b|\bzip (-\w+ )*-[a-z]*m")
_READING_GIT = re.compile(r"(show|cat-file|archive)\b")
_PLAIN_PROGRAM = re.compile(
    r"\s*($|\d|(git|cd|ls|cat|echo|printf|touch|mkdir|cp|mv|rm|sed|grep|head|tail|wc|true)\b)"
)


def moved_out(line: str, writes: Sequence[Write], elsewhere: Iterable[str]) -> list[str]:
    """The files that a command moved to where the draft cannot follow, so that only their deletion would arrive.

    `elsewhere` are the files and folders that hold its ignored, refused and outside writes.
    """
    kept = [write for write in writes if write.after]
    contents, names = (
        {write.after for write in kept},
        {os.path.basename(each.path) for each in kept if not each.before},
    )
    gone = {each.path: each.before for each in writes if each.before and not each.after}
    gone = {
        path: file
        for path, file in gone.items()
        if file not in contents and os.path.basename(path) not in names
    }
    if not gone:
        return []
    by_trait = defaultdict(list)
    for path, file in gone.items():
        for trait in (os.path.basename(path), len(file.to_bytes())) if file.text else ():
            by_trait[trait].append(path)
    moved = set()
    for found in islice(_files_in(elsewhere), MAX_SEARCHED):
        status = status_of(found)
        suspects = {
            *by_trait.get(os.path.basename(found), ()),
            *by_trait.get(status.st_size if status else -1, ()),
        }
        moved |= {path for path in suspects if _resembles(gone[path], found)}
    # It may be empty, renamed and edited, or compressed, or have gone where nothing can be seen of it.
    words = set(re.findall(r"[^\s/\"']+", " ".join(re.findall(r"\b(?:mv|gzip|bzip2|xz)\s[^;&|\n]*", line))))
    if not names:
        moved |= {path for path in gone if os.path.basename(path) in words or _ARCHIVING.search(line)}
    return sorted(moved)


def wiped_out(line: str, wrote_to_git: bool, writes: Sequence[Write], project: Project) -> list[str]:
    """The files whose uncommitted work git has removed or overwritten, or may have.

    Content alone cannot tell, since an edit replaces uncommitted lines too, and `rm` is just a deletion. So what
    counts depends on how sure it is that git was at work:
    - The line has a git command that is not known to be harmless: any uncommitted change that is gone.
    - It runs some other program, and git's folder was written: a file that is gone, or as git has stored it.
    - It runs some other program, which may have run git without a trace, as `git clean` leaves none: a file with
      the user's uncommitted words that is gone though the line does not name it, or is as git once stored it.
    """
    commands = [each for each in _GIT.findall(line) if not _HARMLESS_GIT.match(each)]
    runs_others = not all(map(_PLAIN_PROGRAM.match, re.split(r"[;&|\n]", line)))
    may_remove = (runs_others and wrote_to_git) or not all(map(_READING_GIT.match, commands))
    moved = {write.after for write in writes if write.before is None}
    moved_names = {os.path.basename(write.path) for write in writes if write.before is None}

    def vanished(path: str) -> bool:
        return runs_others and os.path.basename(path) not in moved_names and not _names(line, path)

    suspects: defaultdict[Repository, list[Write]] = defaultdict(list)
    for write in writes if commands or runs_others else ():
        if write.after is None:
            at_risk = write.before not in moved and (may_remove or vanished(write.path))
        else:
            at_risk = write.before.text != write.after.text if write.before else bool(commands)
        # Choosing one side of a conflict is what the markers are there for.
        is_conflict = write.before and has_git_conflict(write.before.text)
        if at_risk and not is_conflict and (repository := project.repository_of(write.path)):
            suspects[repository].append(write)
    wiped = []
    for repository, own in suspects.items():
        committed, staged = repository.versions([write.path for write in own])
        uncommitted = [write for write in own if not is_blob(write.before, committed.get(write.path))]
        older = repository.stored_among([write.after for write in uncommitted if write.after])
        for write in uncommitted:
            path, before, after, blob = write.path, write.before, write.after, committed.get(write.path)
            if after is None:
                is_wiped = may_remove or _has_users_work(path, blob)
            elif is_blob(after, blob) or is_blob(after, staged.get(path)):
                is_wiped = bool(commands) or wrote_to_git or _loses_users_words(path, after)
            elif commands and before and _loses_a_change(repository.blob(blob), before, after):
                is_wiped = True
            else:
                is_wiped = after in older and _has_users_work(path, blob) and _loses_users_words(path, after)
            if is_wiped:
                wiped.append(path)
    return sorted(wiped)


def _names(line: str, path: str) -> bool:
    """Whether the line has this file's name or a pattern for it, or removes a folder above it."""

    def has(text: str, names: Sequence[str]) -> bool:
        words = re.findall(r"[^\s/\"';&|()]+", text)
        return any(
            name in text if " " in name else any(fnmatchcase(name, word) for word in words) for name in names
        )

    *folders, name = PurePath(path).parts
    return has(line, [name]) or has(" ".join(re.findall(r"\b(?:rm|mv|find)\s[^;&|\n]*", line)), folders)


def _has_users_work(path: str, committed: str | None) -> bool:
    """Whether the real file has content that is not committed. What only the draft has is the agent's."""
    real = _read(path)
    return real is not None and not is_blob(real, committed)


def _loses_a_change(committed: File, before: File, after: File) -> bool:
    """Whether one of the changes from `committed` to `before` has none of its new lines left in `after`."""
    old, mine, left = (bare_lines(split_lines(file.text)) for file in (committed, before, after))
    known, kept = set(old), set(left)
    added = ({line for line in change.lines if line.strip()} - known for change in diff(old, mine))
    return any(lines and kept.isdisjoint(lines) for lines in added)


def _loses_users_words(path: str, after: File) -> bool:
    """Whether the real file differs from `after` by more than a formatter would change."""
    real = _read(path)
    return real is not None and sorted(re.findall(r"\w+", real.text)) != sorted(
        re.findall(r"\w+", after.text)
    )


def _resembles(file: File, path: str) -> bool:
    """Whether the file at `path` has most of the lines of `file`."""
    found, lines = _read(path), set(split_lines(file.text))
    return found is not None and 2 * len(lines.intersection(split_lines(found.text))) > len(lines)


def _read(path: str) -> File | None:
    try:
        return read_file(path)
    except GalleyError:
        return None


def _files_in(places: Iterable[str]) -> Iterator[str]:
    for place in places:
        if is_folder(place):
            yield from (os.path.join(folder, name) for folder, _, names in os.walk(place) for name in names)
        else:
            yield place
