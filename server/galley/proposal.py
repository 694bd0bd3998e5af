"""The proposal as fronts get it: the hunks, and the evidence for them, already in words."""

from collections.abc import Collection
from typing import Literal

from galley.events import Comparison, Data, Problem, TestSummary

Verdict = Literal["passed", "needs_setup", "failed", "stale", "commands", "untested"]
"""`commands` means that no configured check applies, and the agent ran commands of its own on this draft."""

Tone = Literal["good", "bad", "warning", "plain"]
"""How a front should colour a piece of evidence."""


class CellLines(Data, kw_only=True):
    """A hunk's `line` and `new_line` in the text of a notebook's cells, and not in its JSON."""

    line: int
    new_line: int


class ProposedHunk(Data, kw_only=True):
    id: str
    diff: str
    """A unified diff of this hunk alone, or one line that names a file operation."""
    conflict: bool
    sensitive: bool
    kind: Literal["lines", "file", "mode", "rename"]
    origin: str
    line: int
    """Where it starts in the workspace's text, from 1."""
    new_line: int
    """Where it starts once the hunks above it are applied too."""
    removed: int
    added: int
    cells: CellLines | None = None
    """None unless the file is a notebook, and its cells show all that its hunks change."""


class ProposedFile(Data, kw_only=True):
    path: str
    """For a rename, the new path."""
    change: Literal["edit", "create", "delete", "rename"]
    hunks: list[ProposedHunk]
    old_path: str
    """Where the workspace has it now. It equals `path`, except for a rename."""
    digest: str
    """Of the workspace's content, or empty where there is none. It tells a front which files to redraw."""
    editable: bool = True
    """False if an editor would garble it: it is binary, a link, not UTF-8, or has mixed line endings."""


class CheckStatus(Data, kw_only=True):
    command: str
    exit_code: int | None
    stale: bool
    configured: bool
    cwd: str
    output: str
    hunks: list[str] | None
    """The hunks that it was limited to, unless they are all there is."""
    fails_without_draft: bool | None
    obstacle: str = ""
    """How Galley's own confinement may have made it fail, or skip tests."""
    picked: list[str] = []
    """Where `hunks` are, such as `app.py:12`."""
    setup: list[str] = []
    """The commands that ran before it."""
    tests: TestSummary | None = None
    flaky: list[str] = []
    comparison: Comparison | None = None


class SetupCommand(Data, kw_only=True):
    id: str
    command: str


class Detail(Data, kw_only=True):
    """One line of evidence under the verdict, such as a check's result or a new error."""

    text: str
    tone: Tone = "plain"
    output: str = ""
    """Lines to show verbatim under it: the end of a failed check's output."""
    command: str = ""
    """The check's command, with which `text` ends, for a front that sets it as code."""
    tests: list[str] = []
    """The tests that `text` lists, for a front that gives each a line."""


class Proposal(Data, kw_only=True):
    session: str = ""
    revision: int = 0
    files: list[ProposedFile] = []
    checks: list[CheckStatus] = []
    verdict: Verdict = "untested"
    evidence: str
    """The verdict as a sentence."""
    tone: Tone = "warning"
    details: list[Detail] = []
    """`checks`, `problems` and `ignored` in words. A front shows these under `evidence`."""
    problems: list[Problem] = []
    ignored: list[str] = []
    """Ignored paths that commands wrote to. An install may have to be repeated."""
    setup: list[SetupCommand] = []
    """What the user's machine needs for the draft to work, such as an install. It runs unconfined."""
    tests: TestSummary | None = None
    """Of all the checks on the whole draft, as it is now. None if no test results could be read."""
    branch_switch: str = ""
    """A clause that names both branches, if the draft was made on another than the current one."""
    can_revert: bool = False
    can_undo_discard: bool = False

    @property
    def hunks(self) -> list[ProposedHunk]:
        return [hunk for file in self.files for hunk in file.hunks]

    def results_on(self, hunks: Collection[str]) -> list[CheckStatus]:
        """The configured checks' results that still hold for exactly these hunks."""
        everything = {hunk.id for hunk in self.hunks}
        fresh = (each for each in self.checks if each.configured and not each.stale)
        return [each for each in fresh if {*(everything if each.hunks is None else each.hunks)} == {*hunks}]


class Gate(Data, kw_only=True):
    """Whether a proposal may be applied without a review."""

    proposal: Proposal
    hunks: list[str]
    """What would be applied: the hunks that are neither sensitive nor in conflict."""
    obstacle: str
    """Why they must not be applied, as a clause that follows "because". Empty if they may."""
