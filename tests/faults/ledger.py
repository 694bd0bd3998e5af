"""The judge's account of one session: what its proposal may hold, and what it must."""

from collections import Counter

from tests.faults.oracle import DIGEST, digest, drafted, everywhere, hunks_of, signed, twins
from tests.faults.stretches import Stretches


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
        self.overruled = set()
        """Marks of draft sides that the user took. In doubt those keep the user's line, even beside its twin."""
        self.carried = set()
        """Marks that one apply took from one file and wrote into another. The editor can undo either half."""
        self.renamed = set()
        """The names in the renames that were seen. One that someone else has made too is hidden, but still there."""
        self.stretches = Stretches()
        self.earlier = {}
        """The proposal for each workspace that was seen since the draft last changed."""
        self.verified = Counter()
        self._names = set()
        """Every file that there has been during the run under way."""
        self._is_judged = {}

    def forgive(self, forgiven):
        self.added -= forgiven
        self.removed = {(name, mark) for name, mark in self.removed if mark not in forgiven}

    def audit(self, workspace, proposal, *, running):
        hunks = hunks_of(proposal)
        renames = [hunk["file"] for hunk in hunks if hunk["kind"] == "rename"]
        self.renamed |= {file[name] for file in renames for name in ("path", "oldPath")}
        self._nothing_else_changes(workspace, hunks, running)
        self._nothing_is_dropped(workspace, hunks)
        self.verified.update(self.stretches.audit(workspace, hunks))
        view = drafted(workspace, proposal)
        new = signed([hunk for hunk in hunks if not hunk["conflict"]], "+")
        doubled = twins(view, new) - twins(workspace, everywhere(workspace)) - self.overruled
        assert not doubled, f"The draft doubles {doubled}."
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
        for hunk in hunks:
            name = hunk["file"]["oldPath"]
            self.moved.update(mark for mark in signed([hunk]) if self.homes.get(mark, name) != name)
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
