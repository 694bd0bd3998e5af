"""Finding and reading the rules files that instruct the model, such as AGENTS.md and CLAUDE.md."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

from galley.errors import GalleyError
from galley.text.front_matter import Markdown, split_header
from galley.workspace.disk import read_file
from galley.workspace.folders import config_folder, home_folder
from galley.workspace.layout import folders_from_top
from galley.workspace.policy import PathPolicy, folders_above
from galley.workspace.workspace import Workspace

RULES_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
RULES_FOLDER = ".claude/rules"
MAX_RULES_CHARACTERS = 64_000
MAX_FILES = 200
"""In one folder of rules, and imported by one file."""
MAX_IMPORT_DEPTH = 5

_CODE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(^[ \t]*\1|\Z)|`[^`\n]*`")
_IMPORT = re.compile(r"(?<![^\s(])@((?:\\ |[^\s)]){1,300})")


class _Conditional(NamedTuple):
    """A rule that holds only for files that match its `paths`, which are relative to `folder`."""

    path: str
    is_own: bool
    folder: str
    patterns: list[str]


class Rules:
    """A run's rules, each given once. They never come from the draft, which the model writes."""

    def __init__(self, workspace: Workspace) -> None:
        self.warnings: list[str] = []
        self.loaded: list[str] = []
        """The names of the files that were given."""
        self.conditional: list[_Conditional] = []
        self._workspace = workspace
        roots = workspace.policy.roots
        self._start = [*dict.fromkeys(folder for root in roots for folder in folders_from_top(root))]
        self._policy = PathPolicy([*roots, *self._start], workspace.policy.secrets.patterns)
        """A package's rules may lie anywhere in its repository."""
        self._visited: set[str] = set()
        self._given: set[str] = set()

    def at_start(self) -> Iterator[str]:
        """The user's own rules, then the project's, from the repository's top down."""
        home = home_folder()
        yield from self._file(os.path.join(config_folder(), "AGENTS.md"), is_own=True)
        yield from self._file(os.path.join(home, ".claude", "CLAUDE.md"), is_own=True)
        yield from self._rules_folder(
            os.path.join(home, RULES_FOLDER), self._workspace.policy.roots[0], is_own=True
        )
        yield from self._in(self._start)

    def for_files(self, paths: Iterable[str]) -> Iterator[str]:
        """The rules that these files add: those of the folders above them, and those whose `paths` match."""
        for path in paths:
            folders = (each for each in folders_above(path) if self._workspace.policy.root_of(each))
            yield from self._in(reversed([each for each in folders if each not in self._visited]))
            for rule in [each for each in self.conditional if self._matches(each, path)]:
                self.conditional.remove(rule)
                yield from self._file(rule.path, rule.is_own)

    def _in(self, folders: Iterable[str]) -> Iterator[str]:
        for folder in folders:
            self._visited.add(folder)
            for name in RULES_FILES:
                yield from self._file(os.path.join(folder, *name.split("/")), is_own=False)
            yield from self._rules_folder(os.path.join(folder, RULES_FOLDER), folder, is_own=False)

    def _rules_folder(self, folder: str, base: str, is_own: bool) -> Iterator[str]:
        if not os.path.isdir(folder) or not self._real(folder, is_own):
            return
        entries = itertools.islice(os.walk(folder, followlinks=True), MAX_FILES)
        paths = sorted(
            os.path.join(at, name) for at, _, names in entries for name in names if name.endswith(".md")
        )
        if len(paths) > MAX_FILES:
            self.warnings.append(f"Only the first {MAX_FILES} rules in {folder} were read.")
        for path in paths[:MAX_FILES]:
            if not (found := self._read(path, is_own)):
                continue
            listed = (re.split(r",(?![^{]*\})", value) for value in found[1].field("paths"))
            if patterns := [each.strip(" \"'[]") for values in listed for each in values if each.strip()]:
                self.conditional.append(_Conditional(path, is_own, base, patterns))
            else:
                yield from self._give(path, *found, is_own, 0)

    def _matches(self, rule: _Conditional, path: str) -> bool:
        if not Path(path).is_relative_to(rule.folder):
            return False
        patterns = [each.removeprefix("./").strip("/") for each in rule.patterns]
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.MATCHBASE
        try:
            name = Path(path).relative_to(rule.folder).as_posix()
            return glob.globmatch(name, [*patterns, *(f"{each}/**" for each in patterns)], flags=flags)
        except Exception:  # noqa: BLE001 - wcmatch does not export what it raises past its limit of patterns
            return True

    def _file(self, path: str, is_own: bool, depth: int = 0) -> Iterator[str]:
        if found := self._read(path, is_own):
            yield from self._give(path, *found, is_own, depth)

    def _give(self, path: str, real: str, document: Markdown, is_own: bool, depth: int) -> Iterator[str]:
        """A file's rules, then those of the files that it imports with `@path`."""
        # CLAUDE.md is often a link to AGENTS.md, a copy of it, or an import of it.
        keys = {real, f"{os.path.dirname(path)}\0{document.body}"}
        if keys & self._given or not document.body:
            return
        self._given |= keys
        self.loaded.append(name := self._workspace.policy.display(path))
        yield f'<rules from="{name}">\n{document.body}\n</rules>'
        for given in _IMPORT.findall(_CODE.sub("", document.body))[:MAX_FILES]:
            given = given.replace("\\ ", " ").rstrip(".,;:!?")
            target = os.path.normpath(os.path.join(os.path.dirname(real), os.path.expanduser(given)))
            # Anything else is a handle, a decorator or a package's name.
            if not (os.path.isfile(target) or target.endswith(".md")):
                continue
            if depth == MAX_IMPORT_DEPTH or not os.path.isfile(target):
                why = (
                    f"imports go {MAX_IMPORT_DEPTH} deep at most"
                    if os.path.isfile(target)
                    else "it does not exist"
                )
                self.warnings.append(f"{name} imports {given}, which was left out: {why}.")
            else:
                yield from self._file(target, is_own, depth + 1)

    def _real(self, path: str, is_own: bool) -> str | None:
        """The user's own files may lead anywhere but to a secret. A project's must stay in its repository."""
        try:
            if is_own and not self._policy.secrets.covers(real := os.path.realpath(path)):
                return real
            # Galley's own config folder counts as a secret where it is the state folder too.
            is_ours = is_own and os.path.dirname(path) == str(config_folder())
            return os.path.realpath(path) if is_ours else self._policy.resolve(path)
        except GalleyError as error:
            self.warnings.append(f"The rules were left out: {error}")
            return None

    def _read(self, path: str, is_own: bool) -> tuple[str, Markdown] | None:
        """The file's real path, and its text. An unsaved buffer counts."""
        is_there = os.path.lexists(path) or path in self._workspace.buffers
        if not (is_there and (real := self._real(path, is_own))):
            return None
        try:
            file = self._workspace.read(real) if self._workspace.policy.root_of(real) else read_file(real)
        except GalleyError as error:
            self.warnings.append(f"The rules were left out: {error}")
            return None
        if file and not (file.is_text and file.is_utf8):
            fate = "were sent without some letters" if file.is_text else "were left out"
            self.warnings.append(f"The rules in {path} {fate}: they are not UTF-8. Save them as UTF-8.")
        if not (file and file.is_text):
            return None
        if len(file.text) > MAX_RULES_CHARACTERS:
            self.warnings.append(f"Only the first {MAX_RULES_CHARACTERS:,} characters of {path} were sent.")
        document = split_header(file.text[:MAX_RULES_CHARACTERS])
        # Only a folder of rules has headers. Elsewhere, text between two `---` lines is part of the rules.
        if document.header and RULES_FOLDER not in Path(path).as_posix():
            document = Markdown("", f"---\n{document.header}---\n{document.body}")
        return real, document
