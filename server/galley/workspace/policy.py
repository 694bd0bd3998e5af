"""The one path policy: roots, links and secrets."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePath

from galley.errors import GalleyError
from galley.text.display import well_formed
from galley.workspace.case import ignores_case
from galley.workspace.folders import SCRATCH
from galley.workspace.secrets import Secrets


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def folders_above(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path


def outermost(paths: Iterable[str]) -> list[str]:
    """The paths that lie in none of the others."""
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split(os.sep)):
        if not (kept and is_within(path, kept[-1])):
            kept.append(path)
    return kept


def is_internal(name: str) -> bool:
    """Whether a file or folder of this name is git's or Galley's, however the file system spells it."""
    return name.lower().rstrip(". ") in (".git", "git~1", SCRATCH)


def require_passable(text: str, what: str) -> None:
    """Refuse what cannot be handed to the system as a name or an argument."""
    if "\0" in text or well_formed(text) != text:
        raise GalleyError(f"{what} cannot contain a NUL character or a lone surrogate.")
    try:
        os.fsencode(text)
    except UnicodeEncodeError as error:
        raise GalleyError(
            f"{what} cannot contain {text[error.start]!r} in this locale. Start Galley with PYTHONUTF8=1 for that."
        ) from error


class PathPolicy:
    """Inside Galley a path is a string, absolute and free of links. This class makes and shows them."""

    def __init__(self, roots: Sequence[str | Path], secret_paths: Sequence[str] = ()) -> None:
        self.roots = list(dict.fromkeys(os.path.realpath(root) for root in roots))
        self.secrets = Secrets(self.roots, secret_paths)

    @cached_property
    def ignores_case(self) -> bool:
        return any(map(ignores_case, self.roots))

    def root_of(self, path: str) -> str | None:
        return next((root for root in self.roots if is_within(path, root)), None)

    def folders_above(self, path: str) -> Iterator[str]:
        """The folders between `path` and its root, innermost first, without the root."""
        root = self.root_of(path) or path
        while len(path := os.path.dirname(path)) > len(root):
            yield path

    def display(self, path: str) -> str:
        """Relative to the first root where that is possible, as tools and the proposal spell it."""
        first = self.roots[0]
        return (path[len(first) :].lstrip(os.sep) or "." if is_within(path, first) else path).replace(
            os.sep, "/"
        )

    def resolve(self, given: str, *, follow: bool = True) -> str:
        """The real path that a tool may use for `given`. Without `follow`, a final link is the file."""
        require_passable(given, "A path")
        named = os.path.join(self.roots[0], given)
        folder, name = os.path.split(named.rstrip(os.sep + "/") or named)
        if follow or name in ("", ".", ".."):
            path = os.path.realpath(named)
        else:
            path = os.path.join(os.path.realpath(folder), name)
            if self.root_of(path) is None and os.path.realpath(path) in self.roots:
                path = os.path.realpath(path)
        refusal = self.refusal(path) or (self.secrets.covers(os.path.normpath(named)) and _SECRET)
        if refusal:
            raise GalleyError(f"{given} {refusal}")
        return path

    def refusal(self, path: str) -> str | None:
        """Why a real path is off limits, as the rest of a sentence."""
        root = self.root_of(path)
        if root is None:
            return f"is outside the workspace. Stay within {', '.join(self.roots)}."
        if any(map(is_internal, PurePath(path[len(root) :]).parts)):
            return "belongs to git or to Galley, not to the project. For history, run git in run_shell."
        return _SECRET if self.secrets.covers(path) else None


_SECRET = "is withheld as a secret. Work without it, or use its example file if there is one."
