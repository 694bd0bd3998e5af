"""Making hunks from two versions of a file, applying them, and giving them ids.

A file's hunks are kept in this order: its rename, its mode, then its whole content or its lines from the top.
"""

import hashlib
import itertools
import stat
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from galley.changes import EXECUTABLE, File, Hunk
from galley.text.diff import diff, splice
from galley.text.lines import split_lines

_ORDER = {"rename": 0, "mode": 1, "file": 2, "lines": 3}


def in_order(hunks: Iterable[Hunk]) -> tuple[Hunk, ...]:
    return tuple(sorted(hunks, key=lambda hunk: (_ORDER[hunk.kind], hunk.start, hunk.end)))


def hunks_between(old: File | None, new: File | None) -> list[Hunk]:
    """The hunks that turn `old` into `new`, as yet without ids."""
    if old == new:
        return []
    if old is None or new is None or old.is_link or new.is_link:
        return [Hunk(kind="file", file=new)]
    hunks = [Hunk(kind="mode", mode=new.git_mode)] if old.git_mode != new.git_mode else []
    if old.text == new.text:
        return hunks
    if not (old.is_text and new.is_text):
        return [Hunk(kind="file", file=new)]
    splices = diff(split_lines(old.text), split_lines(new.text))
    return hunks + [Hunk(kind="lines", start=start, end=end, lines=lines) for start, end, lines in splices]


def with_hunks(file: File | None, hunks: Sequence[Hunk]) -> File | None:
    """The content after ordered hunks. A rename does not change it, and a file keeps its permissions."""
    for hunk in hunks:
        if hunk.kind == "file":
            if not (file and hunk.file) or file.is_link or hunk.file.is_link:
                return hunk.file
            return File(hunk.file.text, _with_mode(file.mode, hunk.file.git_mode))
        if hunk.kind == "mode" and file:
            file = File(file.text, _with_mode(file.mode, hunk.mode))
    if file and (lines := [hunk for hunk in hunks if hunk.kind == "lines"]):
        return File("".join(splice(split_lines(file.text), lines)), file.mode)
    return file


def identified(
    label: str, base: File | None, hunks: Sequence[Hunk], earlier: Sequence[Hunk], origin: str
) -> list[Hunk]:
    """`hunks` with ids. One that was among the `earlier` ones keeps its id and its origin.

    A new id depends only on `label` and the change, so a reverted hunk and a replayed one get theirs again.
    """
    known = {replace(hunk, id="", origin=""): hunk for hunk in earlier}
    taken = {hunk.id for hunk in earlier}
    repeats: dict[bytes, itertools.count[int]] = {}
    result = []
    for hunk in hunks:
        if hunk in known:
            result.append(known[hunk])
            continue
        old = split_lines(base.text)[hunk.start : hunk.end] if base and hunk.kind == "lines" else ()
        content = ascii(
            (label, hunk.kind, old, hunk.lines, hunk.mode, hunk.file and hunk.file.digest)
        ).encode()
        attempts = repeats.setdefault(content + hunk.to.encode(errors="replace"), itertools.count())
        ids = (hashlib.sha256(b"%d%b" % (attempt, content)).hexdigest()[:10] for attempt in attempts)
        result.append(replace(hunk, id=next(each for each in ids if each not in taken), origin=origin))
    return result


def rename_hunk(old_label: str, new_label: str, to: str, origin: str) -> Hunk:
    return identified(f"{old_label} {new_label}", None, [Hunk(kind="rename", to=to)], (), origin)[0]


def _with_mode(mode: int, git_mode: int) -> int:
    """`mode`, executable or not as `git_mode` says. As in git, whoever may read the file may then run it."""
    if bool(mode & stat.S_IXUSR) == (git_mode == EXECUTABLE):
        return mode
    return mode | (mode & 0o444) >> 2 if git_mode == EXECUTABLE else mode & ~0o111
