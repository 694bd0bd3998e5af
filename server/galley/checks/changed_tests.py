"""A draft split in two: what it does to tests, and what it does to the code that they test."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from galley.changes import File
from galley.draft.view import View
from galley.testruns import sources
from galley.testruns.sources import Definition


class FileChange(NamedTuple):
    path: str
    name: str
    """As shown to the user, with forward slashes."""
    old: File | None
    new: File | None

    @property
    def texts(self) -> tuple[str, str]:
        return _text(self.old), _text(self.new)

    @property
    def changes_inline_tests(self) -> bool:
        old, new = (sources.inline_tests(self.name, text) for text in self.texts)
        return bool(self.old and self.new) and old != new

    def changes_settings(self, commands: Collection[str]) -> bool:
        return sources.changes_how_checks_run(self.name, *self.texts, commands)

    def changes_tests(self, commands: Collection[str]) -> bool:
        return sources.is_test_file(self.name) or self.changes_inline_tests or self.changes_settings(commands)


def file_changes(view: View) -> Iterator[FileChange]:
    """A move is a deletion and a creation."""
    for path in sorted(
        {path for entry in view.entries() if not entry.fault for path in (entry.path, entry.destination)}
    ):
        name = view.workspace.policy.display(path).replace(os.sep, "/")
        if (change := FileChange(path, name, view.workspace.read(path), view.read(path))).old != change.new:
            yield change


@dataclass
class ChangedTests:
    old: list[Definition] = field(default_factory=list)
    """The tests in the files that the draft touches, as the user has them."""
    new: list[Definition] = field(default_factory=list)
    """The same, as the draft has them."""
    old_code: dict[str, File | None] = field(default_factory=dict)
    """Laid over the draft, these take back all but its changes to tests."""
    old_tests: dict[str, File | None] = field(default_factory=dict)
    """Laid over the draft, these take back only its changes to tests."""
    changes_support: bool = False
    """It changes something that tests depend on: a helper, a fixture, data or the runner's settings."""

    @property
    def written(self) -> list[Definition]:
        """The tests that the draft adds or changes. One that only moves to another file is neither."""
        known = {(each.title, each.text) for each in self.old}
        return [each for each in self.new if (each.title, each.text) not in known]

    @property
    def may_weaken(self) -> bool:
        """False if it only adds tests."""
        return self.changes_support or not {*self.old} <= {*self.new}

    def successor(self, old: Definition) -> Definition | None:
        """What became of a test: the same one in the same file, or else one that was moved or renamed."""
        keys = {each.key for each in self.old}
        same = (each for each in self.new if each.key == old.key)
        moved = (each for each in self.new if each.title == old.title and each.key not in keys)
        if found := next(same, None) or next(moved, None):
            return found
        # Tests of one shape pair off in order, so one new test never stands for two old ones.
        kept = {each.title for each in self.new}
        alike = (old.path, old.shape)
        gone = (each for each in self.old if each.title not in kept and (each.path, each.shape) == alike)
        added = (each for each in self.new if each.key not in keys and (each.path, each.shape) == alike)
        return dict(zip(gone, added, strict=False)).get(old)


def split(changes: Collection[FileChange], command: str) -> ChangedTests:
    changed = ChangedTests()
    for change in changes:
        old, new = change.texts
        if sources.is_test_file(change.name) or change.changes_settings([command]):
            # A new file of tests that the command names stays, since a runner refuses to start without it.
            stem = PurePath(change.name).stem
            is_named = stem not in ("test", "tests") and re.search(rf"\b{re.escape(stem)}\b", command)
            if change.old or not (is_named and sources.definitions(change.name, new)[0]):
                changed.old_tests[change.path] = change.old
        elif change.changes_inline_tests and change.old and change.new:
            old, new = (sources.inline_tests(change.name, text) for text in (old, new))
            code_before, code_after = (sources.with_inline_tests(text, "") for text in change.texts)
            changed.old_tests[change.path] = File(code_after + old, change.new.mode)
            if code_before.rstrip() != code_after.rstrip():
                changed.old_code[change.path] = File(code_before + new, change.old.mode)
        else:
            changed.old_code[change.path] = change.old
            continue
        (old_tests, old_rest), (new_tests, new_rest) = (
            sources.definitions(change.name, text) for text in (old, new)
        )
        changed.old += old_tests
        changed.new += new_tests
        # A new file of tests brings its own helpers, which no older test uses.
        if old or not new_tests:
            changed.changes_support |= old_rest != new_rest or not (old_tests or new_tests)
    return changed


def _text(file: File | None) -> str:
    return file.text if file and file.is_text else ""
