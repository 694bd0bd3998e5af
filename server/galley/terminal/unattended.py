"""What becomes of a proposal without a review: a patch, or `--yes`."""

import os
import subprocess
import sys

from galley.app.session import Session
from galley.apply.plan import plan_apply
from galley.changes import File
from galley.checks.run import relevant_checks
from galley.checks.verdict import Proposal
from galley.draft.patch import git_patch
from galley.settings import Settings
from galley.terminal.screen import Screen
from galley.text.display import visible
from galley.text.format import count

GIT_SECONDS = 10


def print_patch(session: Session, proposal: Proposal, screen: Screen) -> None:
    """A patch may be piped straight into git, so it has only what "all" would apply."""
    policy = session.files.workspace.policy
    hashing, prefix = _repository(policy.roots[0])
    updates = plan_apply(session.files.committed_view, _ordinary(proposal))
    patch = git_patch(updates, lambda path: prefix + policy.display(path), hashing)
    _say_what_is_left(proposal, screen, "Left out of the patch")
    screen.gap()
    if sys.stdout.isatty():
        sys.stdout.write(visible(File.from_bytes(patch).text))
    else:
        sys.stdout.buffer.write(patch)
    sys.stdout.flush()


async def apply_if_sound(session: Session, proposal: Proposal, settings: Settings, screen: Screen) -> bool:
    """Whether all that may be applied unasked has been."""
    hunks = _ordinary(proposal)
    if not (session.last_run and session.last_run.outcome == "done"):
        obstacle = "the run is not done"
    elif conflicts := sum(hunk.conflict for hunk in proposal.hunks):
        obstacle = f"the proposal has {count(conflicts, 'conflict')} with your own changes"
    else:
        obstacle = await _failing_check(session, proposal, settings, hunks) if hunks else ""
    screen.gap()
    if obstacle:
        screen.paragraph(f"Nothing was applied, because {obstacle}.", "yellow")
        return False
    report = await session.review.apply(proposal.revision, hunks) if hunks else None
    if report:
        screen.paragraph(report.message, "yellow" if report.pending else "green")
    _say_what_is_left(proposal, screen, "Not applied")
    return not (report and report.pending)


async def _failing_check(session: Session, proposal: Proposal, settings: Settings, hunks: list[str]) -> str:
    """The checks must have passed on exactly what is to be applied, so they run again if that is in doubt."""
    whole = len(hunks) == len(proposal.hunks)
    if whole and proposal.verdict == "passed":
        return ""
    wanted = relevant_checks(settings.checks, session.files.committed_view.limited_to(hunks))

    def results() -> dict[tuple[str, str], int | None]:
        covered = None if whole else hunks
        fresh = [check for check in proposal.checks if not check.stale and check.hunks == covered]
        return {(check.command, check.cwd): check.exit_code for check in fresh}

    if any((check.command, check.cwd) not in results() for check in wanted):
        session.check(None if whole else hunks)
        await session.wait()
        proposal = await session.review.proposal(shown=False)
    for check in wanted:
        if (check.command, check.cwd) not in results():
            return (
                f"files changed while the check `{check.command}` ran. "
                "If a log is being written in this folder, move it or have git ignore it"
            )
        if (exit_code := results()[check.command, check.cwd]) != 0:
            how = "has no result for this content" if exit_code is None else "fails"
            return f"the check `{check.command}` {how}{'' if whole else ' without the sensitive hunks'}"
    return ""


def _ordinary(proposal: Proposal) -> list[str]:
    return [hunk.id for hunk in proposal.hunks if not (hunk.sensitive or hunk.conflict)]


def _say_what_is_left(proposal: Proposal, screen: Screen, opening: str) -> None:
    for file in proposal.files:
        if any(hunk.sensitive for hunk in file.hunks):
            screen.paragraph(f"{opening}: {file.path}, which is sensitive and needs a review.", "yellow")
        elif conflicts := sum(hunk.conflict for hunk in file.hunks):
            screen.paragraph(f"{opening}: {count(conflicts, 'conflict')} in {file.path}.", "yellow")


def _repository(root: str) -> tuple[str, str]:
    """The hash that git uses here, and the way from the repository's top down to `root`.

    `git apply` reads paths from the top, and in a subfolder it silently skips those that start elsewhere.
    """
    try:
        command = ["git", "rev-parse", "--show-object-format", "--show-prefix"]
        printed = subprocess.run(
            command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=GIT_SECONDS
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return "sha1", ""
    hashing, _, prefix = os.fsdecode(printed).removesuffix("\n").partition("\n")
    return "sha256" if hashing == "sha256" else "sha1", prefix
