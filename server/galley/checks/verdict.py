"""The proposal as fronts get it: the hunks, with the evidence for them."""

from collections.abc import Sequence
from typing import Literal

from galley.checks.results import Evidence
from galley.checks.run import relevant_checks
from galley.draft.proposal import ProposedFile, ProposedHunk
from galley.draft.view import View
from galley.events import Data, Problem
from galley.settings import Check
from galley.text.format import count

Verdict = Literal["passed", "failed", "stale", "commands", "untested"]
"""`commands` means that no configured check applies, and the agent ran commands of its own on this draft."""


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

    @property
    def result(self) -> str:
        """In words. The agent's own command never "passed": it may test nothing."""
        words = "no result" if self.exit_code is None else f"exit status {self.exit_code}"
        words = "passed" if self.configured and self.exit_code == 0 else words
        return words + scope_of(self.hunks) + (", on older content" if self.stale else "")


class Proposal(Data, kw_only=True):
    session: str
    revision: int
    files: list[ProposedFile]
    checks: list[CheckStatus]
    verdict: Verdict
    evidence: str
    """The verdict as a sentence."""
    problems: list[Problem]
    ignored: list[str]
    """Ignored paths that commands wrote to. An install may have to be repeated."""
    can_revert: bool

    @property
    def hunks(self) -> list[ProposedHunk]:
        return [hunk for file in self.files for hunk in file.hunks]


def scope_of(hunks: Sequence[str] | None) -> str:
    """What follows a result, so that one for a part of the draft never passes for the whole draft's."""
    return "" if hunks is None else f" on {count(len(hunks), 'picked hunk')} alone"


async def weigh(
    evidence: Evidence, view: View, checks: Sequence[Check]
) -> tuple[list[CheckStatus], Verdict, str]:
    """The checks' state, the verdict on the whole draft, and in words that and the verdict on picked hunks."""
    wanted = {(check.command, check.cwd) for check in relevant_checks(checks, view)}
    statuses: list[CheckStatus] = []
    for result in list(evidence.results.values()):
        key = result.command, result.cwd
        if key not in wanted and (wanted or result.configured):
            continue
        whole = await evidence.holds(result, view)
        hunks = None if whole else result.hunks
        if hunks is not None and not _are_pending(hunks, view):
            # Once a picked hunk is settled, its result would be taken for that of the hunks that are left.
            continue
        if whole:
            # The hunks that it was limited to may be all that is left, which outdates the result for more.
            statuses = [status for status in statuses if (status.command, status.cwd) != key]
        statuses.append(
            CheckStatus(
                command=result.command,
                exit_code=result.exit_code,
                stale=not (
                    whole or (hunks is not None and await evidence.holds(result, view.limited_to(hunks)))
                ),
                configured=key in wanted,
                cwd=result.cwd,
                output=result.output,
                hunks=hunks,
                fails_without_draft=result.fails_without_draft,
            )
        )
    verdict, words = _verdict(statuses, len(wanted), bool(checks))
    return statuses, verdict, words + _on_picked(statuses)


def _are_pending(hunks: Sequence[str], view: View) -> bool:
    return {*hunks} <= {hunk.id for entry in view.entries() for hunk in entry.rebased.hunks}


def _on_picked(statuses: list[CheckStatus]) -> str:
    """Some fronts answer a check of picked hunks with the sentence alone."""
    sentences = []
    for status in statuses:
        if status.hunks is not None and not status.stale:
            how = {0: "passes", None: "gave no result"}.get(status.exit_code, "fails")
            sentences.append(f" The check `{status.command}` {how}{scope_of(status.hunks)}.")
    return "".join(sentences)


def _verdict(statuses: list[CheckStatus], configured: int, has_checks: bool) -> tuple[Verdict, str]:
    whole = [status for status in statuses if status.hunks is None]
    for status in whole:
        if configured and status.exit_code and not status.stale:
            also = {
                True: " It fails without the draft too.",
                False: " It passes without the draft.",
                None: "",
            }
            return (
                "failed",
                f"The check `{status.command}` fails on this draft.{also[status.fails_without_draft]}",
            )
    # A check without a result has tested nothing, old or new.
    if any(status.stale and (status.exit_code is not None or not configured) for status in whole):
        since = "it was tested" if configured else "the agent's commands ran"
        return "stale", f"The content has changed since {since}."
    if not configured:
        why = "covers these files" if has_checks else "is configured"
        if whole:
            return "commands", f"No check {why}. The agent ran these commands on this draft."
        return (
            "untested",
            f"Untested: no check {why}, and no command has run on the draft since it last changed.",
        )
    for status in whole:
        if status.exit_code is None:
            why = status.output.strip().rpartition("\n")[2]
            return "untested", f"Untested: the check `{status.command}` gave no result. {why}"
    if len(whole) < configured:
        return "untested", "Untested: the checks have not run on the whole draft."
    return (
        "passed",
        "The check passes on this draft." if configured == 1 else "All checks pass on this draft.",
    )
