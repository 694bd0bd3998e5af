"""What becomes of a proposal without a review: a patch, or `--yes`."""

import os
import subprocess
import sys

from galley.app.session import Session
from galley.apply.plan import plan_apply
from galley.changes import File
from galley.draft.patch import git_patch
from galley.proposal import Gate, Proposal
from galley.terminal.screen import Screen
from galley.text.display import visible
from galley.text.format import count

GIT_SECONDS = 10


def print_patch(session: Session, gate: Gate, screen: Screen) -> None:
    """A patch may be piped straight into git, so it has only what "all" would apply."""
    policy = session.files.workspace.policy
    hashing, prefix = _repository(policy.roots[0])
    updates = plan_apply(session.files.committed_view, gate.hunks)
    patch = git_patch(updates, lambda path: prefix + policy.display(path), hashing)
    _say_what_is_left(gate.proposal, screen, "Left out of the patch")
    if gate.obstacle:
        screen.paragraph(f"Review the patch before you apply it, because {gate.obstacle}.", "yellow")
    screen.gap()
    if sys.stdout.isatty():
        sys.stdout.write(visible(File.from_bytes(patch).text))
    else:
        sys.stdout.buffer.write(patch)
    sys.stdout.flush()


async def apply_if_sound(session: Session, gate: Gate, screen: Screen) -> bool:
    """Whether all that may be applied unasked has been."""
    screen.gap()
    if gate.obstacle:
        screen.paragraph(f"Nothing was applied, because {gate.obstacle}.", "yellow")
        return False
    report = await session.review.apply(gate.proposal.revision, gate.hunks) if gate.hunks else None
    if report:
        screen.paragraph(report.message, "yellow" if report.pending else "green")
    _say_what_is_left(gate.proposal, screen, "Not applied")
    return not (report and report.pending)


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
