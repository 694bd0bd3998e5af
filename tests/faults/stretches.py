"""Where a conflict may be: only where someone else has changed the stretch of lines that a hunk stands on."""

from collections import defaultdict
from typing import NamedTuple

from tests.faults.oracle import everywhere, marks, signed


class Stretch(NamedTuple):
    """The lines that a hunk replaces or, for an insertion, the two that it goes between."""

    hunk: str
    lines: str
    added: frozenset
    removes: bool


class Stretches:
    """A hunk of lines that was once seen clean is judged by its own stretch.

    Any other is judged by its file: it is about the whole file, or it came into being as a conflict.
    """

    def __init__(self):
        self.contested = set()
        """The files in which someone else has changed the surroundings of an edit."""
        self._overtaken = set()
        """Those in which that has happened to the latest edit, if only for a while."""
        self._surroundings = defaultdict(list)
        self._seen = defaultdict(set)
        self._beside = {}
        self._doubtful = set()
        """Lines that a hunk's base may lack, which then count as typed.

        They have been out of the workspace, or near a conflict that was never seen clean and that another can swallow.
        """
        self._present = set()
        self._replaced = set()
        """Lines that the agent has replaced. Its hunk may join a conflict before it is ever seen clean."""
        self.unanchored = set()
        """Hunks that may be stored beside other lines than they were seen clean between, so their file judges them.

        Those are insertions in a file with a conflict, hunks in a file that had a line twice, hunks that were first
        seen as a conflict or after a change around them, and conflicts that an apply has carried to new text.
        """

    def expect_edit(self, name, workspace, view, start, end):
        """The agent is about to change the lines from `start` up to `end` of its view."""
        lines = ["^", *workspace.get(name, []), "$"]
        above = next((mark for mark in reversed(view[:start]) if mark in lines), "^")
        below = next((mark for mark in view[end:] if mark in lines), "$")
        around = " ".join(lines[lines.index(above) : lines.index(below) + 1])
        self._surroundings[name].append(around if name in workspace else None)
        self._overtaken.discard(name)
        self._replaced.update(view[start:end])

    def was_disturbed(self, name, workspace, *, latest_only=False):
        """Whether someone else has changed the surroundings of an edit to this file."""
        text = _text(workspace[name]) if name in workspace else None
        known = self._surroundings[name][-1 if latest_only else 0 :]
        return not all(each == text or (each and text and each in text) for each in known)

    def bystanders(self, hunk):
        """The project's first lines that have stood beside this hunk all along, and that no hunk removes.

        The hunk may have been seen under another name of its file.
        """
        removed = " ".join(each.lines for seen in self._seen.values() for each in seen if each.removes)
        beside = self._beside.get(hunk["id"], set()) - self._doubtful - self._replaced
        return {mark for mark in beside if mark[0] == "w" and mark not in removed}

    def audit(self, workspace, hunks):
        """Yield a counter's name for each hunk."""
        present = everywhere(workspace)
        self._doubtful |= self._present - present
        self._present = present
        self.contested.update(name for name in self._surroundings if self.was_disturbed(name, workspace))
        self._overtaken |= {
            name for name in self.contested if self.was_disturbed(name, workspace, latest_only=True)
        }
        for name, seen in self._seen.items():
            if seen and name not in workspace:
                self.contested.add(name)
        in_conflict = {hunk["file"]["oldPath"] for hunk in hunks if hunk["conflict"]}
        for hunk in hunks:
            name, added = hunk["file"]["oldPath"], frozenset(signed([hunk], "+"))
            lines, seen = workspace.get(name, []), self._seen[name]
            has_twins = len({*lines}) < len(lines)
            if hunk["kind"] == "lines" and not hunk["conflict"]:
                # The first or last line can be on both sides for its BOM or ending, any other because it was typed.
                new = added - (signed([hunk], "-") & {*lines[:1], *lines[-1:]})
                seen.add(Stretch(hunk["id"], _stretch_of(hunk, lines), new, bool(hunk["removed"])))
                is_late = hunk["id"] not in self._beside and name in self._overtaken
                if is_late or has_twins or (not hunk["removed"] and name in in_conflict):
                    self.unanchored.add(hunk["id"])
                self._beside.setdefault(hunk["id"], {*lines})
            if hunk["id"] in self._beside:
                self._beside[hunk["id"]] &= {*lines}
            elif hunk["conflict"]:
                self.unanchored.add(hunk["id"])
                self._doubtful |= signed([hunk], "- ") if hunk["kind"] == "lines" else set()
            if hunk["kind"] == "lines" and any(each.hunk == hunk["id"] for each in seen):
                # A conflict can swallow several hunks. Lines that are there already would be doubled.
                own = [each for each in seen if each.added & added]
                # It may last have been anchored in a file that had its file's other name.
                own += [each for known in self._seen.values() for each in known if each.hunk == hunk["id"]]
                is_open = any(each.lines not in _text(lines) or each.added & {*lines} for each in own)
                is_open = is_open or (hunk["id"] in self.unanchored and name in self.contested)
                is_open, scope = is_open or has_twins, "stretch"
            else:
                is_open, scope = {name, hunk["file"]["path"]} & self.contested, "file"
            assert is_open or not hunk["conflict"], f"An invented conflict: {hunk['diff']!r}"
            if hunk["conflict"]:
                yield f"conflicts judged by {scope}"
            else:
                yield "clean hunks that might have conflicted" if is_open else "clean hunks that had to be"


def _text(lines):
    return " ".join(["^", *lines, "$"])


def _stretch_of(hunk, lines):
    removed = [line[1:] for line in marks(hunk["diff"]) if line.startswith("-")]
    return " ".join(removed or ["^", *lines, "$"][hunk["line"] - 1 : hunk["line"] + 1])
