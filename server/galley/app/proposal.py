"""The proposal as fronts get it: the hunks, with the evidence for them."""

from collections.abc import Sequence
from typing import Literal

from galley.agent.checks import relevant_checks
from galley.agent.evidence import Evidence
from galley.draft.proposal import ProposedFile, ProposedHunk
from galley.draft.view import View
from galley.events import Data, Problem
from galley.settings import Check
from galley.text.figures import count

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
        if self.hunks is not None:
            words += f" on {count(len(self.hunks), 'hunk')}"
        return f"{words}, on older content" if self.stale else words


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


async def weigh(
    evidence: Evidence, view: View, checks: Sequence[Check]
) -> tuple[list[CheckStatus], Verdict, str]:
    """The checks' state, the verdict on the whole draft, and that verdict in words."""
    wanted = {(check.command, check.cwd) for check in relevant_checks(checks, view)}
    statuses: list[CheckStatus] = []
    for result in list(evidence.results.values()):
        key = result.command, result.cwd
        if key not in wanted and (wanted or result.configured):
            continue
        whole = await evidence.holds(result, view)
        hunks = None if whole else result.hunks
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
    return statuses, *_verdict(statuses, len(wanted), bool(checks))


def _verdict(statuses: list[CheckStatus], configured: int, has_checks: bool) -> tuple[Verdict, str]:
    whole = [status for status in statuses if status.hunks is None]
    for status in whole:
        if configured and status.exit_code and not status.stale:
            also = {
                True: " It fails without the draft too.",
                False: " It passes without the draft.",
                None: "",
            }
            return "failed", f"The check `{status.command}` fails.{also[status.fails_without_draft]}"
    if any(status.stale for status in whole):
        return "stale", "The content has changed since it was tested."
    if not configured:
        why = "covers these files" if has_checks else "is configured"
        if whole:
            return "commands", f"No check {why}. The agent ran these commands on this draft."
        return "untested", f"Untested: no check {why}, and the agent ran nothing on this draft."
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
