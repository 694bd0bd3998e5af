"""Translates between real paths and the copy's, in command lines, variables, links and files."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from galley.workspace.policy import is_within


class Relocation:
    """Maps each root to its copy. Roots keep their places relative to each other, so `../library` still works."""

    def __init__(self, mount_roots: Sequence[str], base: str) -> None:
        drives = sorted({os.path.splitdrive(mount_root)[0] for mount_root in mount_roots})
        self.copies: dict[str, str] = {}
        for number, drive in enumerate(drives):
            group = [mount_root for mount_root in mount_roots if os.path.splitdrive(mount_root)[0] == drive]
            common = os.path.commonpath([os.path.dirname(mount_root) for mount_root in group])
            for mount_root in group:
                self.copies[mount_root] = os.path.join(base, str(number), os.path.relpath(mount_root, common))
        self.originals = {copy: real for real, copy in self.copies.items()}
        self._spellings = {
            spell(real): spell(copy) for real, copy in self.copies.items() for spell in _SPELLINGS
        }
        names = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        # A compiler's option may come right before a path, but no other folder may, and the name must end.
        self._real = re.compile(rf"(?:(?<![\w.~-])|(?<=-[IL]))(?:{names})(?![\w.+@-])")
        self.spelt_back = {copy: real for real, copy in self._spellings.items()}

    def to_copy(self, path: str) -> str:
        return _moved(path, self.copies)

    def to_real(self, path: str) -> str:
        return _moved(path, self.originals)

    def text_to_copy(self, text: str) -> str:
        if not any(spelling in text for spelling in self._spellings):
            return text
        return self._real.sub(lambda found: self._spellings[found[0]], text)

    def link_to_copy(self, path: str, target: str) -> str:
        """The target for a link's copy: into the copy if it led into the project, else where it led before."""
        target = target.removeprefix("\\\\?\\")
        named = os.path.normpath(os.path.join(os.path.dirname(path), target))
        if not os.path.isabs(target) and self.to_copy(named) != named:
            return target
        reached = os.path.realpath(named)
        return next((self.to_copy(each) for each in (named, reached) if self.to_copy(each) != each), named)


def path_to_real_files(line: str, roots: Sequence[str], has_private_home: bool) -> str:
    """The first path in a command line that leads into the project and would not be translated; empty if none.

    That is one through a link, such as /tmp on macOS, or through a home folder that is the real one.
    """
    try:
        words = shlex.split(line, posix=os.name != "nt")
    except ValueError:
        words = line.split()
    plain = Relocation(roots, os.sep + "copy")
    for word in (each.rpartition("=")[2].strip("\"'").lstrip("<>").rstrip(";") for each in words):
        path = os.path.expanduser(re.sub(r"^(\$HOME|\$\{HOME\}|%USERPROFILE%)(?=[/\\]|$)", "~", word))
        # Even looking at a path on another machine would contact it.
        if not os.path.isabs(path) or path.startswith(("//", "\\\\")) or "\0" in path:
            continue
        named = path if has_private_home else word
        if plain.text_to_copy(named) == named and any(
            is_within(os.path.realpath(path), each) for each in roots
        ):
            return word
    return ""


def _moved(path: str, folders: Mapping[str, str]) -> str:
    return next((new + path[len(old) :] for old, new in folders.items() if is_within(path, old)), path)


def _escaped(path: str) -> str:
    """The path with backslash escapes, as in an unquoted shell word or a JSON string on Windows."""
    return path.replace("\\", "\\\\").replace(" ", "\\ ")


def _forward(path: str) -> str:
    return path.replace(os.sep, "/")


def _git_bash(path: str) -> str:
    """C:\\Users as Git's bash has it: /c/Users."""
    return re.sub("^([A-Za-z]):", lambda drive: f"/{drive[1].lower()}", _forward(path))


def _small_drive(path: str) -> str:
    """C:\\Users as VS Code has it: c:\\Users."""
    return re.sub("^[A-Z]:", lambda drive: drive[0].lower(), path)


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda path: _escaped(_git_bash(path)),
    lambda path: _escaped(_small_drive(path)),
    lambda path: _forward(_small_drive(path)),
    *(_git_bash, _small_drive, _escaped, _forward, str),
)
