"""What a proposal may and must hold, worked out from unique lines and with none of Galley's code.

Every line in these projects is a mark that was made once, so where it stands says who put it there. A workspace is
a dictionary from each file's name to its marks.
"""

import hashlib
import itertools
import re
from collections import Counter, defaultdict

DIGEST = "grep -r --include='*.txt' '' . | grep -o '^[^:]*\\|[a-zA-Z][0-9]\\{5\\}' | paste - - | sort -s -k1,1 | md5sum"
"""A check that prints what it ran on."""


def marks(text):
    return text.replace("\ufeff", "").splitlines()


def everywhere(workspace):
    return {mark for lines in workspace.values() for mark in lines}


def digest(workspace):
    listing = "".join(f"./{name}\t{mark}\n" for name in sorted(workspace) for mark in workspace[name])
    return hashlib.md5(listing.encode()).hexdigest()


def hunks_of(proposal):
    return [hunk | {"file": file} for file in proposal["files"] for hunk in file["hunks"]]


def by_file(hunks):
    return [list(group) for _, group in itertools.groupby(hunks, lambda hunk: hunk["file"]["oldPath"])]


def signed(hunks, signs="+-"):
    """The marks that these hunks add, remove, or both."""
    lines = (line for hunk in hunks for line in marks(hunk["diff"]))
    return {line[1:] for line in lines if line[:1] in signs} - {""}


def modes(hunks):
    files = [hunk["file"] for hunk in hunks if "executable" in hunk["diff"]]
    return {f"mode of {file[name]}" for file in files for name in ("path", "oldPath")}


def patched(workspace, hunks):
    """The workspace after these hunks, by reading their diffs as a person would."""
    result, moves = dict(workspace), {}
    for group in by_file(hunks):
        file, kinds = group[0]["file"], {hunk["kind"] for hunk in group}
        old = workspace.get(name := file["oldPath"], [])
        result.pop(name, None)
        lines = _patched_lines(old, [line for hunk in group for line in marks(hunk["diff"])])
        if not (file["change"] == "delete" and "file" in kinds):
            moves[file["path"] if "rename" in kinds else name] = lines
    return result | moves


def _patched_lines(old, diff):
    removed, added, position = set(), defaultdict(list), 0
    for line in diff:
        if header := re.match(r"@@ -(\d+),(\d+)", line):
            position = int(header[1]) - (header[2] != "0")
        elif line[0] == "+":
            added[position].append(line[1:])
        elif line[0] in "- ":
            assert old[position : position + 1] == [line[1:]], f"{line!r} is not line {position} of {old}."
            removed |= {position} if line[0] == "-" else set()
            position += 1
    kept = ([] if index in removed else old[index : index + 1] for index in range(len(old) + 1))
    return [mark for index, own in enumerate(kept) for mark in (*added[index], *own)]


def drafted(workspace, proposal):
    return patched(workspace, [hunk for hunk in hunks_of(proposal) if not hunk["conflict"]])


def assert_bytes_kept(before, after, changed):
    """`before` and `after` hold each file's mode and bytes. `changed` has the marks and the modes that may differ."""
    for name in before.keys() & after.keys():
        (old_mode, old), (mode, new) = before[name], after[name]
        old, new = (dict(re.findall(r"(\ufeff?\w+)(\r?\n)", data.decode())) for data in (old, new))
        shared = {mark for mark in old.keys() & new.keys() if mark.lstrip("\ufeff") not in changed}
        assert all(old[mark] == new[mark] for mark in shared), f"Line endings changed in {name}."
        assert old_mode == mode or not shared or f"mode of {name}" in changed, f"The mode of {name} changed."


class Ledger:
    """The account of one session."""

    def __init__(self):
        self.allowed = set()
        """Marks that the agent added or removed, and that the user has not settled. No other may be in a hunk."""
        self.settled, self.reverted = set(), set()
        self.moved = set()
        """A move can leave a mark in two files, and settling one hunk then says nothing about the other."""
        self.homes = {}
        """The file in which each mark was first seen."""
        self.added = set()
        """Marks that must be on offer, until they are in the workspace."""
        self.removed = set()
        """Names and marks whose removal must be on offer, while the workspace has them."""
        self.applied = set()
        self.grounds = defaultdict(list)
        """The stretch of each file that each edit lay in, from the line above it to the line below."""
        self.contested = set()
        """Files in which someone else has changed such a stretch. Only these can have a conflict."""
        self.earlier = {}
        """The proposal for each workspace that was seen since the draft last changed."""
        self.verified = Counter()
        self._names = set()
        """Every file that there has been during the run under way."""
        self._is_judged = {}

    def stands_on(self, name, workspace, view, start, end):
        """The agent changes the lines from `start` up to `end` of its view."""
        lines = ["^", *workspace.get(name, []), "$"]
        above = next((mark for mark in reversed(view[:start]) if mark in lines), "^")
        below = next((mark for mark in view[end:] if mark in lines), "$")
        ground = " ".join(lines[lines.index(above) : lines.index(below) + 1])
        self.grounds[name].append(ground if name in workspace else None)

    def was_disturbed(self, name, workspace, *, latest_only=False):
        """Whether someone else has changed a stretch of this file that an edit lay in."""
        text = " ".join(["^", *workspace[name], "$"]) if name in workspace else None
        grounds = self.grounds[name][-1 if latest_only else 0 :]
        return not all(ground == text or (ground and text and ground in text) for ground in grounds)

    def forgive(self, forgiven):
        self.added -= forgiven
        self.removed = {(name, mark) for name, mark in self.removed if mark not in forgiven}

    def audit(self, workspace, proposal, *, running):
        hunks = hunks_of(proposal)
        self._nothing_else_changes(workspace, hunks, running)
        self._nothing_is_dropped(workspace, hunks)
        self._no_conflict_is_invented(workspace, hunks)
        view = drafted(workspace, proposal)
        self._names |= workspace.keys()
        for check in proposal["checks"]:
            if check["output"] not in self._is_judged:
                # A file that comes and goes during a command, between two looks of the watcher, leaves no trace.
                self._is_judged[check["output"]] = self._names <= workspace.keys()
            is_fresh = not (check["stale"] or check["hunks"] or check["exitCode"])
            if check["command"] == DIGEST and is_fresh and self._is_judged[check["output"]]:
                assert digest(view) in check["output"], "A check is shown for content that it did not run on."
                self.verified["fresh checks"] += 1
        self._names = self._names if running else set(workspace)
        # A workspace here has no modes, and an open file loses its mode when it is removed from the disk.
        content = [hunk for hunk in hunks if hunk["kind"] != "mode"]
        # Nor has it a BOM, for which a line can be on both sides.
        sides = [(hunk, signed([hunk], "+"), signed([hunk], "-")) for hunk in content]
        shape = [(hunk["id"], hunk["conflict"], new - old, old - new) for hunk, new, old in sides]
        key = repr(sorted(workspace.items()))
        assert self.earlier.setdefault(key, shape) == shape, "The same workspace had another proposal before."

    def _nothing_else_changes(self, workspace, hunks, running):
        for name, lines in workspace.items():
            self.moved.update(mark for mark in lines if self.homes.setdefault(mark, name) != name)
        # What a revert has put back is pending again, whatever hides it later.
        back = self.reverted & signed(hunks)
        self.settled, self.reverted = self.settled - back, self.reverted - back
        if not running:
            # A conflict does not show the lines that its hunk was written against.
            contested = {hunk["file"]["oldPath"] for hunk in hunks if hunk["conflict"]}
            hidden = {mark for mark in self.settled if self.homes.get(mark) in contested}
            hidden |= self.reverted if contested else set()
            self.allowed -= (self.settled | self.reverted) - signed(hunks) - self.moved - hidden
            self.settled, self.reverted = self.settled & hidden, set()
        for hunk in hunks:
            strays = (signed([hunk], "+") ^ signed([hunk], "-")) - self.allowed
            assert hunk["conflict"] or not strays, f"The agent's pending work does not include {strays}."

    def _nothing_is_dropped(self, workspace, hunks):
        self.added -= everywhere(workspace)
        self.removed = {(name, mark) for name, mark in self.removed if mark in workspace.get(name, ())}
        assert self.added <= signed(hunks, "+"), f"The draft has lost {self.added - signed(hunks, '+')}."
        kept = {mark for _, mark in self.removed} - signed(hunks, "-")
        assert not kept, f"The draft no longer removes {kept}."

    def _no_conflict_is_invented(self, workspace, hunks):
        self.contested.update(name for name in self.grounds if self.was_disturbed(name, workspace))
        for hunk in hunks:
            if hunk["conflict"]:
                assert {hunk["file"]["oldPath"], hunk["file"]["path"]} & self.contested, (
                    "An invented conflict."
                )
            self.verified["conflicts" if hunk["conflict"] else "clean hunks"] += 1
