"""Which paths are ignored: git's answer, for a tree that exists only as layers, and with no git at all."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from galley.sandbox.git import Repository, has_repository, holds

MAX_WILDCARDS = 4
"""In one rule. Each one more multiplies the time that a match can take by the length of the name."""
# Nobody wants to review these, even in a project that has no .gitignore yet. Any rule overrides them.
_BY_DEFAULT = "__pycache__/\nnode_modules/\n*.egg-info/"
_CLASS = re.compile(r"(\\.)|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]")
# An empty name, an escape of nothing, or a class that is never closed, once escapes and classes are gone.
_MATCHES_NOTHING = re.compile(r"//|/$|[\\\[]")


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    ignores: bool
    folders_only: bool


class _Scope(NamedTuple):
    """What holds for the entries of one folder."""

    rules: tuple[tuple[str, tuple[_Rule, ...]], ...]
    """Each list with the prefix that its paths are relative to. The strongest comes first, at both levels."""
    repository: Repository | None
    excluded: bool = False


class Ignores:
    """It remembers its answers, so make a new one when the tree has changed."""

    def __init__(
        self,
        tops: Collection[str],
        repository_at: Callable[[str], Repository],
        read: Callable[[str], str],
        content: Iterable[str] = (),
    ) -> None:
        """Rules start at `tops`. No path of `content` is ignored, just as no tracked one is."""
        self._tops = tops
        self._repository_at = repository_at
        self._read = read
        self._content = sorted(content)
        self._scope = cache(self._find_scope)
        self._outermost_of = dict.fromkeys(tops, "")

    def outermost(self, path: str, is_folder: bool = False) -> str:
        """The highest ignored path that is or holds `path`; empty if `path` is not ignored."""
        if path in self._tops:
            return ""
        unknown, folder = [], os.path.dirname(path)
        while folder not in self._outermost_of and folder != os.path.dirname(folder):
            unknown.append(folder)
            folder = os.path.dirname(folder)
        # From the top down, since folders can nest deeper than Python recurses.
        for folder in reversed(unknown):
            self._outermost_of[folder] = self._find_outermost(folder, True)
        return self._find_outermost(path, is_folder)

    def _find_outermost(self, path: str, is_folder: bool) -> str:
        parent = os.path.dirname(path)
        if above := self._outermost_of[parent]:
            return above
        scope = self._scope(parent)
        if not self._excludes(scope, path, is_folder) or holds(self._content, path):
            return ""
        return "" if scope.repository and scope.repository.tracks(path) else path

    def _excludes(self, scope: _Scope, path: str, is_folder: bool) -> bool:
        if scope.excluded:
            return True
        for prefix, rules in scope.rules:
            name = _as_bytes(path[len(prefix) :].replace(os.sep, "/"))
            for rule in rules:
                if (is_folder or not rule.folders_only) and rule.pattern.match(name):
                    return rule.ignores
        return is_folder and (
            bool(self._read(os.path.join(path, "pyvenv.cfg"))) or self._ignores_itself(path)
        )

    def _ignores_itself(self, folder: str) -> bool:
        """As the caches of many tools do. Such a folder is kept and named as one path."""
        lines = self._read(os.path.join(folder, ".gitignore")).splitlines()
        return [line for line in lines if line and not line.startswith("#")] == ["*"] and not has_repository(
            folder
        )

    def _find_scope(self, folder: str) -> _Scope:
        prefix = os.path.join(folder, "")
        repository = self._repository_at(folder) if has_repository(folder) else None
        if repository or folder in self._tops:
            rules = _parse(_BY_DEFAULT, False)
            if repository:
                rules = _parse(repository.excludes(), repository.ignores_case) + rules
            scope = _Scope(((prefix, rules),), repository)
        else:
            scope = self._scope(os.path.dirname(folder))
            if self._excludes(scope, folder, True):
                return scope._replace(excluded=True)
        if text := self._read(prefix + ".gitignore"):
            rules = _parse(text, bool(scope.repository and scope.repository.ignores_case))
            return scope._replace(rules=((prefix, rules), *scope.rules))
        return scope


def _as_bytes(text: str) -> str:
    """Git matches bytes, so that `?` is not enough for an accented letter."""
    return text if text.isascii() else text.encode("utf-8", "surrogateescape").decode("latin-1")


@lru_cache(maxsize=256)
def _parse(text: str, ignore_case: bool) -> tuple[_Rule, ...]:
    from wcmatch import glob  # Most commands write nothing, and need not wait for this import.

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | (glob.IGNORECASE if ignore_case else glob.CASE)
    rules = []
    for line in _as_bytes(text.removeprefix("\ufeff")).split("\n"):
        line = re.sub(r"(\\.)| +$", lambda found: found[1] or "", line.removesuffix("\r"))
        pattern = line.removeprefix("!").removesuffix("/")
        if (
            line.startswith("#")
            or not pattern.strip("/")
            or _MATCHES_NOTHING.search(_CLASS.sub("x", pattern.replace("\\/", "/")))
        ):
            continue
        if len(re.findall(r"\*+", pattern)) > MAX_WILDCARDS:
            continue
        pattern = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
        # For git a class may name the slash, which it then never matches. No name holds a NUL either.
        pattern = _CLASS.sub(lambda found: found[1] or found[0].replace("/", "\0"), pattern)
        pattern = re.sub(r"(?<![^/])\*{3,}(?![^/])", "**", pattern)
        # For git, `folder/**` is what the folder holds and not the folder itself.
        (expression,), _ = glob.translate(pattern + "/*" if pattern.endswith("/**") else pattern, flags=flags)
        rules.append(_Rule(re.compile(expression), not line.startswith("!"), line.endswith("/")))
    return tuple(reversed(rules))
