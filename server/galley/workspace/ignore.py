"""Which paths are ignored. It gives git's answer, also for a draft's files and where there is no git."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from galley.workspace.git import Repository, has_repository, holds, text_of

DEFAULT_RULES = os.path.join(os.path.dirname(__file__), "default.gitignore")
"""A file, so that ripgrep can read it too."""
_TOKEN = re.compile(r"\\(.)|\[([!^]?+)(\]?+(?:\[:\w+:\]|\\.|[^\]])*+)\]|.")
_MEMBER = re.compile(r"\[:(\w+):\]|(\\.|.)(?:-(\\.|.))?")
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": r" \t", "cntrl": r"\x00-\x1f\x7f", "digit": "0-9",
    "graph": "!-~", "lower": "a-z", "print": " -~", "punct": r"!-.:-@\[-`{-~", "space": r" \t\n\r",
    "upper": "A-Z", "xdigit": "0-9A-Fa-f",
}  # fmt: skip


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    ignores: bool
    folders_only: bool


class _Scope(NamedTuple):
    """The rules that apply to the entries of one folder."""

    rules: tuple[tuple[str, tuple[_Rule, ...]], ...]
    """Each list with the prefix that its paths are relative to. The strongest comes first, at both levels."""
    repository: Repository | None
    excluded: bool = False


class Ignores:
    """The ignore rules of a tree. They are cached, so make a new one when a rule may have changed."""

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
            name = _as_bytes(path[len(prefix) :].replace(os.sep, "/")) + "/"
            for rule in rules:
                if (is_folder or not rule.folders_only) and rule.pattern.fullmatch(name):
                    return rule.ignores
        return is_folder and (
            bool(self._read(os.path.join(path, "pyvenv.cfg"))) or self._ignores_itself(path)
        )

    def _ignores_itself(self, folder: str) -> bool:
        """Whether its own .gitignore is just `*`, as in many tools' caches. It then counts as one ignored path."""
        lines = self._read(os.path.join(folder, ".gitignore")).splitlines()
        return [line for line in lines if line and not line.startswith("#")] == ["*"] and not has_repository(
            folder
        )

    def _find_scope(self, folder: str) -> _Scope:
        prefix = os.path.join(folder, "")
        repository = self._repository_at(folder) if has_repository(folder) else None
        if repository or folder in self._tops:
            rules = _parse(text_of(DEFAULT_RULES), False)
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
    """One character for each byte. Git matches bytes, so that `?` is not enough for an accented letter."""
    return text if text.isascii() else text.encode("utf-8", "surrogateescape").decode("latin-1")


@lru_cache(maxsize=256)
def _parse(text: str, ignore_case: bool) -> tuple[_Rule, ...]:
    """The rules of one file, strongest first."""
    rules = []
    for line in _as_bytes(text.removeprefix("\ufeff")).split("\n"):
        line = re.sub(r"(\\.)| +$", lambda found: found[1] or "", line.removesuffix("\r"))
        pattern = line.removeprefix("!").removesuffix("/")
        if pattern.strip("/") and not line.startswith("#"):
            expression = re.compile(_translate(pattern), re.ASCII | re.IGNORECASE if ignore_case else 0)
            rules.append(_Rule(expression, not line.startswith("!"), line.endswith("/")))
    return tuple(reversed(rules))


def _translate(pattern: str) -> str:
    """A regular expression for the paths that the pattern matches, each with a slash at its end."""
    names = _TOKEN.sub(_translate_token, pattern).split("/")
    names = ["**", *names] if "/" not in pattern else names[1:] if pattern.startswith("/") else names
    any_depth = re.compile(r"\*\*+").fullmatch
    # For git, `folder/**` is what the folder holds and not the folder itself.
    names += ["*"] if any_depth(names[-1]) else []
    parts = ["\0" if any_depth(name) else _chain(re.split(r"\*+", name), "[^/]*") + "/" for name in names]
    return _chain("".join(parts).split("\0"), "(?:[^/]+/)*")


def _chain(parts: list[str], gap: str) -> str:
    """Join the parts with a wildcard, such that no number of wildcards makes matching slow.

    Each inner part takes its first match and never backtracks: `a*b*c` becomes `a(?>[^/]*?b)[^/]*c`.
    """
    first, *rest = parts
    return (
        first + "".join(f"(?>{gap}?{part})" for part in rest[:-1]) + "".join(gap + last for last in rest[-1:])
    )


def _translate_token(token: re.Match[str]) -> str:
    """Wildcards and slashes stay as they are, and occur in no other result."""
    escaped, negated, members = token.groups()
    if members is not None:
        return rf"(?!\x2f)[{'^' if negated else ''}{_MEMBER.sub(_translate_member, members)}]"
    special = {"*": "*", "/": "/", "\\/": "/", "?": r"[^\x2f]", "[": "(?!)", "\\": "(?!)"}
    return special.get(token[0]) or _literal(escaped or token[0])


def _translate_member(member: re.Match[str]) -> str:
    named, low, high = member.groups()
    if named:
        return _NAMED_CLASSES.get(named, _literal("/"))
    return _literal(low[-1]) + (f"-{_literal(high[-1])}" if high and high[-1] > low[-1] else "")


def _literal(character: str) -> str:
    return f"\\x{ord(character):02x}"
