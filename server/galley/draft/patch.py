"""File updates as a patch that `git apply` turns into exactly the same bytes."""

import base64
import hashlib
import os
import re
import subprocess
import zlib
from collections.abc import Callable, Iterable, Iterator

from galley.changes import File, FileUpdate, deletions_first
from galley.text.diff import diff
from galley.text.lines import split_once
from galley.text.unified import unified

_BYTES_IN_BINARY_LINE = 52
_LENGTH_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
GIT_SECONDS = 10


def git_patch(updates: Iterable[FileUpdate], name: Callable[[str], str], hashing: str = "sha1") -> bytes:
    """The patch, with paths spelled by `name`. `hashing` is the repository's, since git checks binaries by id."""
    sections: list[str] = []
    for update in deletions_first(updates):
        old, new, before, after = name(update.path), name(update.destination), update.before, update.after
        if before and after and before.is_link == after.is_link:
            sections += _section(old, new, before, after, hashing)
            continue
        if before:
            sections += _section(old, old, before, None, hashing)
        if after:
            sections += _section(new, new, None, after, hashing)
    return File("".join(sections)).to_bytes()


def _section(old: str, new: str, before: File | None, after: File | None, hashing: str) -> Iterator[str]:
    if old == new and before == after:
        return
    yield f"diff --git {_quoted('a/' + old)} {_quoted('b/' + new)}\n"
    mode = ""
    if before and after and before.git_mode == after.git_mode:
        mode = f" {after.git_mode:o}"
    elif before and after:
        yield f"old mode {before.git_mode:o}\nnew mode {after.git_mode:o}\n"
    elif file := before or after:
        yield f"{'deleted' if before else 'new'} file mode {file.git_mode:o}\n"
    if old != new:
        yield f"rename from {_quoted(old)}\nrename to {_quoted(new)}\n"
    yield f"index {_object_id(before, hashing)}..{_object_id(after, hashing)}{mode}\n"
    old_text, new_text = before.text if before else "", after.text if after else ""
    if old_text == new_text:
        return
    if "\0" in old_text or "\0" in new_text:
        yield "GIT binary patch\n"
        yield from _literal(new_text)
        yield from _literal(old_text)
        return
    yield f"--- {_quoted('a/' + old) if before else '/dev/null'}\n"
    yield f"+++ {_quoted('b/' + new) if after else '/dev/null'}\n"
    # For git only LF ends a line. Text has no NUL, so that can stand in for CR meanwhile.
    old_lines, new_lines = (split_once(text.replace("\r", "\0")) for text in (old_text, new_text))
    yield unified(old_lines, diff(old_lines, new_lines)).replace("\0", "\r")


def _object_id(file: File | None, hashing: str) -> str:
    data = file.to_bytes() if file else b""
    digest = hashlib.new(hashing, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
    return digest if file else "0" * len(digest)


def _literal(text: str) -> Iterator[str]:
    data = File(text).to_bytes()
    packed = zlib.compress(data)
    yield f"literal {len(data)}\n"
    for start in range(0, len(packed), _BYTES_IN_BINARY_LINE):
        piece = packed[start : start + _BYTES_IN_BINARY_LINE]
        yield f"{_LENGTH_LETTERS[len(piece) - 1]}{base64.b85encode(piece, pad=True).decode()}\n"
    yield "\n"


def _quoted(name: str) -> str:
    """The name in C-style quotes if it needs them. They leave no doubt about where a name with spaces ends."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], os.fsencode(name)).decode()
    return name if escaped == name and " " not in name else f'"{escaped}"'


def repository_of(root: str) -> tuple[str, str]:
    """The hash that git uses here, and the way from the repository's top down to `root`.

    `git apply` reads paths from the top, and in a subfolder it silently skips those that start elsewhere.
    """
    try:
        command = ["git", "rev-parse", "--show-object-format", "--show-prefix"]
        printed = subprocess.run(
            command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=GIT_SECONDS
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return "sha1", ""
    hashing, _, prefix = os.fsdecode(printed).removesuffix("\n").partition("\n")
    return "sha256" if hashing == "sha256" else "sha1", prefix
