"""What the user can do with a proposal: look at it, apply, discard, resolve and revert."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Sequence

from galley.apply.deliver import Applier, Delivery
from galley.apply.editor import Editor
from galley.apply.plan import plan_apply, plan_revert
from galley.changes import Change, File
from galley.checks import gate
from galley.checks.results import Evidence
from galley.checks.run import relevant_checks
from galley.checks.verdict import weigh
from galley.draft.hunks import with_hunks
from galley.draft.proposal import proposed_files
from galley.draft.transaction import DraftTransaction
from galley.draft.view import View
from galley.errors import GalleyError, UsageError
from galley.events import (
    Data,
    Discarded,
    Emit,
    Event,
    IgnoredWritten,
    Problem,
    ProblemsFound,
    Rewound,
    RunFinished,
    RunStarted,
)
from galley.proposal import Gate, Proposal, ProposedFile, ProposedHunk
from galley.settings import Settings
from galley.text.format import count

_NOT_MADE = "The editor did not make the edit, as happens if you type just then. Try again."


class Report(Data, kw_only=True):
    """How an apply or a revert went."""

    applied: list[str]
    """The ids of the hunks that were applied, or taken back."""
    pending: list[str]
    """Those that were asked for and did not arrive, and the sensitive ones that "all" passes over."""
    unsaved: list[str]
    message: str


class Review:
    def __init__(
        self,
        session: str,
        files: DraftTransaction,
        applier: Applier,
        editor: Editor,
        evidence: Evidence,
        emit: Emit,
        settings: Callable[[], Settings],
    ) -> None:
        self._session = session
        self._files = files
        self._applier = applier
        self._editor = editor
        self._evidence = evidence
        self._emit = emit
        self._settings = settings
        self._problems: list[Problem] = []
        self._ignored: dict[str, None] = {}
        self._opened = time.time()
        self._last_run: RunFinished | None = None
        self._shown_revision: int | None = None
        self._shown_hunks: set[str] = set()

    def observe(self, event: Event) -> None:
        if isinstance(event, ProblemsFound):
            self._problems = event.problems
        elif isinstance(event, Discarded | Rewound):
            self._problems = []
        elif isinstance(event, IgnoredWritten):
            self._ignored |= dict.fromkeys(event.paths)
        elif isinstance(event, RunFinished):
            self._last_run = event
        elif isinstance(event, RunStarted):
            self._last_run = None
            if not self._files.committed.changes:
                self._ignored = {}

    @property
    def can_revert(self) -> bool:
        return bool(self._applier.applied)

    async def proposal(self, *, shown: bool = True) -> Proposal:
        """`shown` says that the user gets to see it, which is what allows it to be applied."""
        self._applier.catch_up()
        while True:
            view, revision = self._files.committed_view, self._files.revision
            files = await asyncio.to_thread(proposed_files, view)
            proposal = Proposal(
                session=self._session,
                revision=revision,
                files=files,
                evidence="",
                problems=self._problems if files else [],
                ignored=[self._display(path) for path in self._ignored],
                can_revert=self.can_revert,
            )
            # The verdict comes last, so that it takes in what was typed meanwhile.
            await weigh(proposal, self._evidence, view, self._settings().checks)
            # An apply or a discard meanwhile keeps the revision, so nothing would mark this one as old.
            if view.draft is self._files.committed or revision != self._files.revision:
                break
        if shown:
            self.mark_shown(proposal)
        return proposal

    async def gate(self, run_checks: Callable[[list[str] | None], Awaitable[None]]) -> Gate:
        """Whether the draft may be applied unasked. Checks without a fresh result for it are run first."""
        proposal = await self.proposal()
        hunks = gate.ordinary_hunks(proposal)
        view = self._files.committed_view.limited_to(hunks)
        checks = relevant_checks(self._settings().checks, view) if hunks else []
        ended = gate.exit_codes(proposal, hunks, checks)
        # A check that an earlier process could not run may have been allowed since.
        is_resumed = self._last_run and self._last_run.time < self._opened
        in_doubt = ended.keys() != {*checks} or (is_resumed and None in ended.values())
        if in_doubt and not gate.draft_obstacle(proposal, self._last_run):
            await run_checks(None if len(hunks) == len(proposal.hunks) else hunks)
            proposal = await self.proposal()
            hunks = gate.ordinary_hunks(proposal)
        obstacle = gate.draft_obstacle(proposal, self._last_run) or gate.check_obstacle(
            proposal, hunks, checks
        )
        return Gate(proposal=proposal, hunks=hunks, obstacle=obstacle)

    def mark_shown(self, proposal: Proposal) -> None:
        if proposal.revision != self._shown_revision:
            self._shown_revision, self._shown_hunks = proposal.revision, set()
        self._shown_hunks.update(hunk.id for hunk in proposal.hunks)

    def versions(self, path: str) -> tuple[File | None, File | None]:
        """A proposed file as it is now, and with every hunk applied, the draft's side of conflicts too."""
        view = self._files.committed_view
        real = view.workspace.policy.resolve(path, follow=False)
        rebased = view.entry(
            real if real in view.draft.changes else view.draft.sources.get(real, real)
        ).rebased
        return rebased.current, with_hunks(rebased.current, rebased.hunks)

    async def apply(self, revision: int | None = None, hunks: Sequence[str] | None = None) -> Report:
        """The user's confirmation. By default it covers every hunk that they were shown and is not sensitive."""
        self._applier.catch_up()
        if (self._shown_revision if revision is None else revision) not in (self._files.revision, None):
            raise GalleyError("The draft has changed since that revision was shown. Review it again.")
        if self._shown_revision != self._files.revision:
            raise GalleyError("This revision has not been shown yet. Review the proposal first.")
        chosen = self.hunks(hunks)
        if conflicts := sum(hunk.conflict for hunk in chosen):
            raise GalleyError(f"Resolve the {count(conflicts, 'conflict')} first, or apply the other hunks.")
        if any(hunk.id not in self._shown_hunks for hunk in chosen):
            raise GalleyError("The proposal has hunks that were not shown. Review it again.")
        passed_over = [hunk.id for hunk in chosen if hunk.sensitive and hunks is None]
        updates = plan_apply(self._files.committed_view, {hunk.id for hunk in chosen} - {*passed_over})
        delivery = await self._applier.deliver(updates, self._editor) if updates else Delivery()
        report = self._report(delivery, "Applied")
        if passed_over:
            report.pending += passed_over
            report.message += (
                f" Left pending, to be accepted by name: {count(len(passed_over), 'sensitive hunk')}."
            )
        return report

    async def revert(self) -> Report:
        self._applier.catch_up()
        if not self.can_revert:
            raise GalleyError("Nothing has been applied in this session, so there is nothing to revert.")
        apply_id, applied = next(reversed(self._applier.applied.items()))
        plans = [plan_revert(self._files.workspace, update) for update in applied.values()]
        delivery = await self._applier.deliver([update for update, _ in plans], self._editor, apply_id)
        report = self._report(delivery, "Reverted")
        # They were shown before they were applied.
        self._shown_hunks.update(report.applied)
        if kept := [self._display(update.path) for update, conflicted in plans if conflicted]:
            report.message += (
                f" Where you have changed the same lines since, your text stays: {', '.join(kept)}."
            )
        return report

    def discard(self, hunks: Sequence[str] | None = None, reason: str = "") -> None:
        if self._applier.is_busy:
            raise GalleyError("An apply is being written. Revert it when it is done, if you do not want it.")
        self._applier.catch_up()
        if hunks is None:
            ids = {hunk.id for change in self._files.committed.changes.values() for hunk in change.hunks}
        else:
            ids = {hunk.id for hunk in self.hunks(hunks)}
        paths = _holders(self._files.committed_view, ids)

        def without(view: View) -> dict[str, Change | None]:
            if hunks is None:
                return dict.fromkeys(paths)
            entries = [view.entry(key) for key in _holders(view, ids)]
            return {k: v for each in entries for k, v in each.replaced_by(each.rebased.without(ids)).items()}

        if paths:
            self._files.amend(without)
            self._emit(Discarded(paths=paths, hunks=sorted(ids), reason=reason))

    def overrule(self, conflict: str) -> None:
        """Take the draft's side of a conflict. It becomes an ordinary hunk, which is still to be applied."""
        before = {
            hunk.id: hunk for each in self._files.committed_view.entries() for hunk in each.rebased.hunks
        }
        self._files.amend(lambda view: view.take_draft_side(before[conflict]))
        # A move onto the user's file turns into other hunks, which only spell out what they chose.
        self._shown_hunks |= {hunk.id for hunk in self.hunks(None)} - before.keys()

    def conflict(self, hunk_id: str) -> tuple[ProposedFile, ProposedHunk]:
        for file in proposed_files(self._files.committed_view):
            for hunk in file.hunks:
                if hunk.id == hunk_id and hunk.conflict:
                    return file, hunk
        raise UsageError(f"The proposal has no conflict {hunk_id!r}. Review it again.")

    def hunks(self, ids: Sequence[str] | None) -> list[ProposedHunk]:
        """The proposal's hunks with these ids, or all of them."""
        known = {hunk.id: hunk for file in proposed_files(self._files.committed_view) for hunk in file.hunks}
        if unknown := [each for each in ids or () if each not in known]:
            raise UsageError(f"The proposal has no hunk {unknown[0]!r} any more. Review it again.")
        return list(known.values()) if ids is None else [known[each] for each in ids]

    def _report(self, delivery: Delivery, verb: str) -> Report:
        applied = [hunk for update in delivery.arrived for hunk in update.hunks]
        unsaved = [self._display(path) for path in delivery.unsaved]
        if delivery.faults and not delivery.arrived:
            raise GalleyError(" ".join(delivery.faults[:3]))
        sentences = [f"{verb} {count(len(applied), 'hunk')} in {count(len(delivery.arrived), 'file')}."]
        begun = {update.path for update in delivery.arrived}
        if missing := [
            self._display(update.destination) + " (in part)" * (update.path in begun)
            for update in delivery.missing
        ]:
            sentences += [f"Not changed: {', '.join(missing)}.", *(delivery.faults[:3] or [_NOT_MADE])]
        if unsaved:
            sentences.append(f"Not saved yet: {', '.join(unsaved)}.")
        if dropped := [self._display(path) for path in delivery.dropped]:
            sentences.append(
                f"The draft has newer changes to {', '.join(dropped)}, so those hunks are not back in it."
            )
        done = set(applied)
        pending = [hunk for update in delivery.missing for hunk in update.hunks if hunk not in done]
        return Report(applied=applied, pending=pending, unsaved=unsaved, message=" ".join(sentences))

    def _display(self, path: str) -> str:
        return self._files.workspace.policy.display(path)


def _holders(view: View, ids: Collection[str]) -> list[str]:
    return [key for key, change in view.draft.changes.items() if any(hunk.id in ids for hunk in change.hunks)]
