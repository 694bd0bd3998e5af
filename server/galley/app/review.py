"""What the user can do with a proposal: look at it, apply, discard, resolve and revert."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from galley import events
from galley.app.report import Report, report_of, with_setup
from galley.app.setup import Setup
from galley.apply.plan import plan_apply, plan_revert
from galley.changes import File, FileUpdate
from galley.checks import gate
from galley.checks.run import relevant_checks
from galley.checks.verdict import weigh
from galley.draft import decisions
from galley.draft.hunks import with_hunks
from galley.draft.patch import git_patch, repository_of
from galley.draft.proposal import outdated, proposed_files
from galley.draft.transaction import DraftTransaction
from galley.draft.view import Entry
from galley.errors import GalleyError, UsageError
from galley.proposal import Gate, Proposal, ProposedHunk
from galley.settings import Check, Settings
from galley.task import Task
from galley.text.format import count
from galley.workspace.disk import MAX_FILE_BYTES
from galley.workspace.workspace import alike

if TYPE_CHECKING:
    from galley.app.client import Client
    from galley.app.session import Session


@dataclass
class Shown:
    """What one client's user has seen of a session's proposal."""

    revision: int | None = None
    hunks: set[str] = field(default_factory=set)
    setup: list[str] = field(default_factory=list)


class Findings:
    """What a session's runs noticed about its draft: new errors, writes to ignored paths, and set-up."""

    def __init__(self, files: DraftTransaction) -> None:
        self.problems: list[events.Problem] = []
        self.ignored: dict[str, None] = {}
        self.setup_after: dict[str, list[str]] = {}
        """The set-up commands that were started, by the id of the apply before them."""
        self._last_apply = ""
        self._files = files

    def observe(self, event: events.Event) -> None:
        if isinstance(event, events.ProblemsFound):
            self.problems = event.problems
        elif isinstance(event, events.Discarded | events.Rewound):
            self.problems = []
        elif isinstance(event, events.IgnoredWritten):
            self.ignored |= dict.fromkeys(event.paths)
        elif isinstance(event, events.Applied):
            self._last_apply = event.id
        elif isinstance(event, events.SetupStarted):
            self.setup_after.setdefault(self._last_apply, []).append(event.command)
        elif isinstance(event, events.RunStarted) and not self._files.committed.changes:
            self.ignored = {}


class Review:
    """One client's view of a session's proposal. It keeps no state of its own, so make one when needed."""

    def __init__(self, session: "Session", client: "Client") -> None:
        self.session = session
        self.client = client
        self._files = session.files
        self._applier = session.applier
        self._shown = client.shown[session.id]

    @property
    def settings(self) -> Settings:
        return self.client.configuration_for(self.session).settings

    @property
    def can_revert(self) -> bool:
        return bool(self._applier.applied)

    @property
    def checks(self) -> list[Check]:
        """The configured checks, and those that the agent chose."""
        return self.session.evidence.chosen.beside(self.settings.checks)

    async def proposal(self, *, shown: bool = True) -> Proposal:
        """The proposal as it is now. `shown` says that the user will see it, which allows an apply."""
        self._applier.catch_up()
        while True:
            view, revision = self._files.committed_view, self._files.revision
            files = await asyncio.to_thread(proposed_files, view)
            proposal = Proposal(
                session=self.session.id,
                revision=revision,
                files=files,
                evidence="",
                problems=self.session.findings.problems if files else [],
                ignored=[self._display(path) for path in self.session.findings.ignored],
                branch_switch=self._files.branch.switch() if files else "",
                can_revert=self.can_revert,
                can_undo_discard=bool(self.session.discards.stack),
            )
            # The verdict comes last, so that it takes in what was typed meanwhile.
            await weigh(proposal, self.session.evidence, view, self.settings.checks)
            # An apply or a discard meanwhile keeps the revision, so nothing would mark this one as old.
            if view.draft is self._files.committed or revision != self._files.revision:
                break
        if shown:
            self.mark_shown(proposal)
        return proposal

    async def gate(self, *, setup: bool = False) -> Gate:
        """Whether the draft may be applied unasked. Checks without a fresh result for it are run first.

        `setup` says that the caller will run the set-up.
        """
        proposal = await self.proposal()
        hunks, runner = gate.ordinary_hunks(proposal), self.session.runner
        last_run = None if runner.running else runner.last_run
        view = self._files.committed_view.limited_to(hunks)
        checks = relevant_checks(self.checks, view) if hunks else []
        ended = gate.exit_codes(proposal, hunks, checks)
        # A check that an earlier process could not run may have been allowed since.
        is_resumed = last_run and last_run.time < self.session.opened
        in_doubt = ended.keys() != {*checks} or (is_resumed and None in ended.values())
        if checks and not gate.draft_obstacle(proposal, last_run):
            picked = None if len(hunks) == len(proposal.hunks) else hunks
            if in_doubt:
                self.check(picked)
                await runner.wait()
            await runner.compare(picked, self.client)
            proposal = await self.proposal()
            hunks = gate.ordinary_hunks(proposal)
        obstacle = gate.draft_obstacle(proposal, last_run) or gate.check_obstacle(proposal, hunks, checks)
        obstacle = obstacle or ("" if setup else gate.setup_obstacle(proposal))
        return Gate(proposal=proposal, hunks=hunks, obstacle=obstacle)

    def check(self, hunks: Sequence[str] | None = None) -> None:
        """Start the checks on the workspace plus these hunks. It returns at once."""
        if not self.checks:
            raise UsageError('No check is configured. Add one to galley.toml, such as check = ["pytest"].')
        self.hunks(hunks)
        self.session.runner.check(hunks, self.client)

    def updates(self, hunks: Collection[str]) -> list[FileUpdate]:
        """What applying these hunks would do to each file."""
        return plan_apply(self._files.committed_view, hunks)

    def patch(self, hunks: Collection[str]) -> bytes:
        """These hunks as a patch for `git apply`."""
        hashing, prefix = repository_of(self._files.workspace.policy.roots[0])
        return git_patch(self.updates(hunks), lambda path: prefix + self._display(path), hashing)

    def mark_shown(self, proposal: Proposal) -> None:
        if proposal.revision != self._shown.revision:
            self._shown.revision, self._shown.hunks = proposal.revision, set()
        self._shown.hunks.update(hunk.id for hunk in proposal.hunks)
        self._shown.setup = [each.command for each in proposal.setup]

    def versions(self, path: str) -> tuple[File | None, File | None]:
        """A proposed file as it is now, and with every hunk applied, the draft's side of conflicts too."""
        rebased = self._entry(path).rebased
        return rebased.current, with_hunks(rebased.current, rebased.offered)

    def edit(self, path: str, text: str, base: str | None = None) -> None:
        """Make `text` the proposed text of a file. `base` is the one that the user started from, if it may be old."""
        if len(text) > MAX_FILE_BYTES or "\0" in text:
            raise UsageError(f"A proposed text has at most {MAX_FILE_BYTES >> 20} MB, and no NUL character.")
        entry, after = self._entry(path), self.versions(path)[1]
        start = (after.text if after else "") if base is None else base
        earlier = self._files.committed
        self._files.amend(lambda view: decisions.edited(view, entry.destination, start, text))
        if self._files.committed is not earlier:
            self._files.note_edit(entry.path, entry.rebased.merged)
            # What the user wrote needs no second look. Hunks of a later revision are refused in any case.
            self._shown.hunks.update(hunk.id for hunk in self._entry(path).rebased.hunks)

    async def apply(
        self, revision: int | None = None, hunks: Sequence[str] | None = None, *, setup: bool = False
    ) -> Report:
        """Apply these hunks. By default, every hunk that the user was shown and that is not sensitive.

        With `setup`, it then runs the set-up that they were shown, and the checks, and waits for both.
        """
        if not setup:
            return with_setup(await self._apply(revision, hunks), self._shown.setup)
        lines = [each.command for each in (await self.proposal(shown=False)).setup]
        if not lines:
            return await self._apply(revision, hunks)
        if lines != self._shown.setup:
            raise GalleyError("The set-up is not the one that was shown. Review the proposal again.")
        if self.session.runner.running or self.session.runner.is_setting_up:
            raise GalleyError("The set-up cannot start while the session is busy. Wait, or cancel.")
        checks = relevant_checks(self.checks, self._files.committed_view)
        sent = {hunk.id for hunk in self.hunks(hunks) if hunks is not None or not hunk.sensitive}
        report = await self._apply(revision, hunks)
        if not sent.isdisjoint(report.pending):
            return with_setup(
                report, lines, "The set-up did not start, since not every hunk arrived.", failed=True
            )
        work = Setup(lines, checks, [*next(reversed(self._applier.applied.values()), ())])
        await self.session.runner.set_up(work, self.client)
        self._shown.setup = work.lines
        return with_setup(
            report if sent else replace(report, message=""),
            work.lines,
            work.outcome,
            failed=not work.succeeded,
        )

    async def _apply(self, revision: int | None, hunks: Sequence[str] | None) -> Report:
        passed_over: list[str] = []

        def plan() -> list[FileUpdate]:
            chosen = self._accepted(revision, hunks)
            passed_over[:] = [hunk.id for hunk in chosen if hunk.sensitive and hunks is None]
            return self.updates({hunk.id for hunk in chosen} - {*passed_over})

        self._applier.catch_up()
        delivery = await self._applier.deliver(plan, self.client.editor)
        return report_of(delivery, "Applied", self._display, passed_over)

    def _accepted(self, revision: int | None, hunks: Sequence[str] | None) -> list[ProposedHunk]:
        """These hunks, if they are what the user was shown and none is a conflict."""
        if (self._shown.revision if revision is None else revision) not in (self._files.revision, None):
            raise GalleyError("The draft has changed since that revision was shown. Review it again.")
        if self._shown.revision != self._files.revision:
            raise GalleyError("This revision has not been shown yet. Review the proposal first.")
        chosen = self.hunks(hunks)
        if conflicts := sum(hunk.conflict for hunk in chosen):
            raise GalleyError(f"Resolve the {count(conflicts, 'conflict')} first, or apply the other hunks.")
        if any(hunk.id not in self._shown.hunks for hunk in chosen):
            raise GalleyError("The proposal has hunks that were not shown. Review it again.")
        return chosen

    async def revert(self) -> Report:
        self._applier.catch_up()
        if not self.can_revert:
            raise GalleyError("Nothing has been applied in this session, so there is nothing to revert.")
        apply_id, applied = next(reversed(self._applier.applied.items()))

        def plan() -> list[FileUpdate]:
            return [plan_revert(self._files.workspace, update) for update in [*applied.values()]]

        workspace = self._files.workspace
        secrets = workspace.policy.secrets
        keys = [path for path in applied if secrets.covers(path)]
        with secrets.despite_content([key for key in keys if alike(workspace.read(key), applied[key].after)]):
            delivery = await self._applier.deliver(plan, self.client.editor, apply_id)
        report = report_of(delivery, "Reverted", self._display)
        if ran := self.session.findings.setup_after.get(apply_id):
            report.message += f" What the set-up did is not undone: {', '.join(f'`{line}`' for line in ran)}."
            report.warning = True
        # They were shown before they were applied.
        self._shown.hunks.update(report.applied)
        return report

    def discard(self, hunks: Sequence[str] | None = None, reason: str = "") -> None:
        if self._applier.is_busy:
            raise GalleyError("An apply is being written. Revert it when it is done, if you do not want it.")
        self._applier.catch_up()
        if hunks is None:
            ids = {hunk.id for change in self._files.committed.changes.values() for hunk in change.hunks}
        else:
            ids = {hunk.id for hunk in self.hunks(hunks)}
        if paths := decisions.holders(self._files.committed_view, ids):
            self._files.amend(
                lambda view: dict.fromkeys(paths) if hunks is None else decisions.without(view, ids)
            )
            self.session.journal.emit(events.Discarded(paths=paths, hunks=sorted(ids), reason=reason))

    def undo_discard(self) -> None:
        """Bring back the hunks of the latest discard. Calling it again brings back those of the one before."""
        if not self.session.discards.stack:
            raise GalleyError("Nothing has been discarded, so there is nothing to bring back.")
        discarded = self.session.discards.stack[-1]
        # The newer changes may be those of a step that is under way.
        back = set(decisions.restored(self._files.committed_view, discarded))
        back &= decisions.restored(self._files.view, discarded).keys()
        self._files.amend(lambda view: decisions.restored(view, discarded))
        self.session.journal.emit(events.DiscardUndone(paths=[path for path in discarded if path in back]))
        if lost := [self._display(path) for path in discarded if path not in back]:
            raise GalleyError(
                f"The draft has newer changes to {', '.join(lost)}, so those hunks are not back in it."
            )

    def resolve(self, hunk_id: str, take: Literal["mine", "draft", "redo"]) -> None:
        """Settle a conflict. With "redo", it stays until the agent has made its change again on the user's text."""
        files = proposed_files(self._files.committed_view)
        conflicts = {hunk.id: (file, hunk) for file in files for hunk in file.hunks if hunk.conflict}
        if hunk_id not in conflicts:
            raise UsageError(f"The proposal has no conflict {hunk_id!r}. Review it again.")
        file, hunk = conflicts[hunk_id]
        if take != "mine" and file.digest and self._files.workspace.is_outdated(self._entry(file.path).path):
            raise GalleyError(outdated(file.old_path))
        if take == "draft":
            if hunk.kind == "rename" and any(each.conflict for each in file.hunks[1:]):
                raise GalleyError(f"Resolve the other conflicts in {file.old_path} before its move.")
            self._overrule(hunk_id)
        elif take == "mine":
            self.discard([hunk_id], "It was in conflict.")
        else:
            text = (
                f"Your change to {file.path} conflicted with mine. Make it again on top of my text, and keep what "
                f"I wrote. Below, - is my text and + is your version.\n{hunk.diff}"
            )
            self.client.run(self.session, Task(text, mode="edit"))
            self._files.redoing.add(hunk_id)

    def _overrule(self, conflict: str) -> None:
        """Take the draft's side of a conflict. It becomes an ordinary hunk, which is still to be applied."""
        before = {
            hunk.id: hunk for each in self._files.committed_view.entries() for hunk in each.rebased.hunks
        }
        self._files.amend(lambda view: view.take_draft_side(before[conflict]))
        # A move onto the user's file turns into other hunks, which only spell out what they chose.
        self._shown.hunks |= {hunk.id for hunk in self.hunks(None)} - before.keys()

    def hunks(self, ids: Sequence[str] | None) -> list[ProposedHunk]:
        """The proposal's hunks with these ids, or all of them."""
        known = {hunk.id: hunk for file in proposed_files(self._files.committed_view) for hunk in file.hunks}
        if unknown := [each for each in ids or () if each not in known]:
            raise UsageError(f"The proposal has no hunk {unknown[0]!r} any more. Review it again.")
        return list(known.values()) if ids is None else [known[each] for each in ids]

    def _entry(self, path: str) -> Entry:
        """The entry of a proposed file, which may be named by its old or its new path."""
        view = self._files.committed_view
        real = view.workspace.policy.resolve(path, follow=False)
        return view.entry(real if real in view.draft.changes else view.draft.sources.get(real, real))

    def _display(self, path: str) -> str:
        return self._files.workspace.policy.display(path)
