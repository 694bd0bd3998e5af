"""Reading the rules files, AGENTS.md or CLAUDE.md: the user's own, each root's, and nested ones."""

import os
from collections.abc import Callable, Iterable, Iterator

from galley.changes import File
from galley.errors import GalleyError
from galley.text.lines import bare_lines, split_lines
from galley.workspace.disk import read_file
from galley.workspace.folders import config_folder
from galley.workspace.policy import folders_above
from galley.workspace.workspace import Workspace

RULES_FILES = ("AGENTS.md", "CLAUDE.md")
MAX_RULES_CHARACTERS = 64_000


class Rules:
    """Finds a run's rules, looking at each folder once. They never come from the draft, which the model writes."""

    def __init__(self, workspace: Workspace) -> None:
        self.warnings: list[str] = []
        self._workspace = workspace
        self._visited: set[str] = set()

    def at_start(self) -> Iterator[str]:
        if own := self._read(os.path.realpath(config_folder() / RULES_FILES[0]), read_file):
            yield f'<rules from="the user">\n{own}\n</rules>'
        yield from self._in(self._workspace.policy.roots)

    def above(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            folders = (each for each in folders_above(path) if self._workspace.policy.root_of(each))
            yield from self._in(reversed([each for each in folders if each not in self._visited]))

    def _in(self, folders: Iterable[str]) -> Iterator[str]:
        for folder in folders:
            self._visited.add(folder)
            for name in RULES_FILES:
                path = os.path.join(folder, name)
                if text := self._read(path, self._project_file):
                    yield f'<rules from="{self._workspace.policy.display(path)}">\n{text}\n</rules>'
                    break

    def _project_file(self, path: str) -> File | None:
        is_there = os.path.lexists(path) or path in self._workspace.buffers
        return self._workspace.read(self._workspace.policy.resolve(path)) if is_there else None

    def _read(self, path: str, read: Callable[[str], File | None]) -> str:
        try:
            file = read(path)
        except GalleyError as error:
            self.warnings.append(f"The rules were left out: {error}")
            return ""
        if file and not (file.is_text and file.is_utf8):
            fate = "were sent without some letters" if file.is_text else "were left out"
            self.warnings.append(f"The rules in {path} {fate}: they are not UTF-8. Save them as UTF-8.")
        if not (file and file.is_text):
            return ""
        if len(file.text) > MAX_RULES_CHARACTERS:
            self.warnings.append(f"Only the first {MAX_RULES_CHARACTERS:,} characters of {path} were sent.")
        return "\n".join(bare_lines(split_lines(file.text[:MAX_RULES_CHARACTERS]))).strip()
