"""What becomes of a proposal without a review: a patch, or `--yes`."""

import sys

from galley.app.service import Service
from galley.changes import File
from galley.proposal import Gate, Proposal
from galley.terminal.proposal import show_report
from galley.terminal.screen import Screen
from galley.text.display import visible
from galley.text.format import count


async def print_patch(service: Service, gate: Gate, screen: Screen) -> None:
    """Print the draft as a patch. It may be piped into git, so conflicts and sensitive hunks are left out."""
    patch = await service.patch(gate.hunks)
    _say_what_is_left(gate.proposal, screen, "Left out of the patch")
    if gate.obstacle:
        screen.paragraph(f"Review the patch before you apply it, because {gate.obstacle}.", "yellow")
    screen.gap()
    if sys.stdout.isatty():
        sys.stdout.write(visible(File.from_bytes(patch).text))
    else:
        sys.stdout.buffer.write(patch)
    sys.stdout.flush()


async def apply_if_sound(service: Service, gate: Gate, screen: Screen) -> bool:
    """Apply what the gate lets through. False if that is nothing, a hunk did not arrive, or the set-up failed."""
    screen.gap()
    if gate.obstacle:
        screen.paragraph(f"Nothing was applied, because {gate.obstacle}.", "yellow")
        return False
    report = (
        await service.apply(gate.proposal.revision, gate.hunks, bool(gate.proposal.setup))
        if gate.hunks
        else None
    )
    if report:
        show_report(screen, report)
    _say_what_is_left(gate.proposal, screen, "Not applied")
    return not (report and (report.pending or report.setup_failed))


def _say_what_is_left(proposal: Proposal, screen: Screen, opening: str) -> None:
    for file in proposal.files:
        if any(hunk.sensitive for hunk in file.hunks):
            screen.paragraph(f"{opening}: {file.path}, which is sensitive and needs a review.", "yellow")
        elif conflicts := sum(hunk.conflict for hunk in file.hunks):
            screen.paragraph(f"{opening}: {count(conflicts, 'conflict')} in {file.path}.", "yellow")
