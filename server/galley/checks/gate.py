"""The one rule for whether a draft may be applied without a review."""

from collections.abc import Collection, Sequence

from galley.checks.verdict_tests import merged
from galley.events import Comparison, RunFinished
from galley.proposal import Proposal
from galley.sandbox.types import listed
from galley.settings import Check
from galley.text.format import count


def ordinary_hunks(proposal: Proposal) -> list[str]:
    """The hunks that need no decision of their own."""
    return [hunk.id for hunk in proposal.hunks if not (hunk.sensitive or hunk.conflict)]


def draft_obstacle(proposal: Proposal, last_run: RunFinished | None) -> str:
    """Why the draft needs a review whatever the checks say, or nothing."""
    if not last_run or last_run.outcome != "done":
        return "the run is not done"
    if proposal.branch_switch:
        return proposal.branch_switch
    if conflicts := sum(hunk.conflict for hunk in proposal.hunks):
        return f"the proposal has {count(conflicts, 'conflict')} with your own changes"
    return ""


def exit_codes(
    proposal: Proposal, hunks: Collection[str], checks: Sequence[Check]
) -> dict[Check, int | None]:
    """How each of `checks` ended on exactly these hunks. One whose result is stale or missing is left out."""
    found = {(each.command, each.cwd): each.exit_code for each in proposal.results_on(hunks)}
    return {check: found[check.command, check.cwd] for check in checks if (check.command, check.cwd) in found}


def check_obstacle(proposal: Proposal, hunks: Collection[str], checks: Sequence[Check]) -> str:
    """Why `checks`, which have just run on these hunks, do not vouch for them, or nothing."""
    ended = exit_codes(proposal, hunks, checks)
    for check in checks:
        if check not in ended:
            return (
                f"files changed while the check `{check.command}` ran. "
                "If a log is being written in this folder, move it or have git ignore it"
            )
        if ended[check] != 0:
            how = "has no result for this content" if ended[check] is None else "fails"
            scope = "" if len(hunks) == len(proposal.hunks) else " without the sensitive hunks"
            return f"the check `{check.command}` {how}{scope}"
    return _tests_obstacle(merged(proposal.results_on(hunks)))


def _tests_obstacle(comparison: Comparison) -> str:
    if dropped := [name for name, how in comparison.weakened.items() if how != "loosened"]:
        return (
            f"the draft removes or skips {count(len(dropped), 'test')} that would fail: {listed(dropped, 5)}"
        )
    return "the draft changes tests, and the original ones could not be run" if comparison.not_made else ""


def setup_obstacle(proposal: Proposal) -> str:
    """Why the draft must not be applied by someone who will not run its set-up, or nothing."""
    lines = ", ".join(f"`{each.command}`" for each in proposal.setup)
    return (
        lines and f"it needs set-up that runs unconfined: {lines}. To run that too, pass --yes --allow host"
    )
