"""Files and changes to them, as plain data that the draft, the events and the log all share."""

import hashlib
import stat
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal, Self

from msgspec import Struct

REGULAR = 0o100644
EXECUTABLE = 0o100755
LINK = 0o120000


class File:
    """The content of one path: text, bytes held losslessly as text, or a link's target.

    It is no Struct, so that the log can store each distinct content once.
    """

    def __init__(self, text: str, mode: int = REGULAR) -> None:
        self.text = text
        self.mode = mode

    @classmethod
    def from_bytes(cls, data: bytes, mode: int = REGULAR) -> Self:
        return cls(data.decode("utf-8", "surrogateescape"), mode)

    def to_bytes(self) -> bytes:
        return self.text.encode("utf-8", "surrogateescape")

    @property
    def git_mode(self) -> int:
        """The part of the mode that counts as content. The rest is kept, but never proposed."""
        if stat.S_ISLNK(self.mode):
            return LINK
        return EXECUTABLE if self.mode & stat.S_IXUSR else REGULAR

    @property
    def is_link(self) -> bool:
        return self.git_mode == LINK

    @property
    def is_pdf(self) -> bool:
        return self.text.startswith("%PDF-")

    @cached_property
    def is_text(self) -> bool:
        return not self.is_link and "\0" not in self.text

    @cached_property
    def is_utf8(self) -> bool:
        try:
            self.text.encode()
        except UnicodeEncodeError:
            return False
        return True

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(
            b"%o:" % self.git_mode + self.text.encode("utf-8", "surrogatepass")
        ).hexdigest()[:24]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self.git_mode == other.git_mode and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"File({self.text[:200]!r}, {self.mode:#o})"


def digest_of(file: File | None) -> str:
    return file.digest if file else ""


def digests(snapshot: Mapping[str, File | None]) -> dict[str, str]:
    return {path: digest_of(file) for path, file in snapshot.items()}


class Hunk(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One contiguous change, or one file operation. `kind` says which fields apply."""

    id: str = ""
    kind: Literal["lines", "file", "mode", "rename"]
    origin: str = ""
    """The command that made it; empty for the agent's own edits."""
    start: int = 0
    end: int = 0
    lines: tuple[str, ...] = ()
    """lines: these replace the lines from `start` up to `end`, counted from 0."""
    file: File | None = None
    """file: the whole new content, or None to delete."""
    mode: int = 0
    to: str = ""
    conflict: bool = False
    was: tuple[str, ...] = ()
    """For lines in conflict: what stood there when the draft was written."""


class Change(Struct, frozen=True):
    """A draft's entry for one path: the content it was written against, and the hunks on that content."""

    base: File | None
    hunks: tuple[Hunk, ...]


class FileUpdate(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an apply or a revert does to one file. Paths are absolute and real."""

    path: str
    before: File | None
    after: File | None
    to: str = ""
    """Where the file moves, if it does."""
    hunks: tuple[str, ...] = ()
    new_folders: tuple[str, ...] = ()
    """The folders that have to be made for it, innermost first, so that a revert can remove just those."""
    is_partial: bool = False
    """For a revert: some of the apply stays, because the user has built on it."""
    stays_formatted: bool = False
    """For a revert: a formatter's part of the apply stays, for the same reason."""
    unformatted: File | None = None
    """If a formatter changed the file when it was saved: `after` without that, which a revert offers again."""

    @property
    def destination(self) -> str:
        return self.to or self.path

    @property
    def changes_content(self) -> bool:
        """Whether it does more than set the mode."""
        before, after = self.before, self.after
        if before is None or after is None:
            return before is not after
        return bool(self.to) or before.text != after.text or before.is_link != after.is_link


def deletions_first(updates: Iterable[FileUpdate]) -> list[FileUpdate]:
    """Deletions, then moves, then the rest, since a new file may need the place of an old file or folder."""
    return sorted(updates, key=lambda update: (update.after is not None, not update.to))
