"""`galley prune`."""

import argparse
import contextlib
import os
import sys
import time

from galley.cli import options
from galley.cli.reports import number
from galley.errors import GalleyError
from galley.insight.logs import eval_stores, workspace_stores
from galley.sandbox.scratch import Scratch, scratch_places
from galley.store.sessions import NO_TASK, SessionStore, SessionSummary
from galley.terminal import status
from galley.terminal.screen import Screen
from galley.text.format import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = "A session that is open stays. So do memory, trust and the results of evals."
    add("--days", type=number(float, 0), default=30, metavar="N", help="unused for N days (default: 30)")
    add("--all", action="store_true", help="every workspace, and the logs of evals; not only this folder")
    add(
        "--force",
        action="store_true",
        help="also sessions with a pending draft, and logs that cannot be read",
    )
    add("--dry-run", action="store_true", help="only say what would be deleted")


def run(arguments: argparse.Namespace) -> int:
    screen, before = Screen(sys.stdout), time.time() - arguments.days * 86_400
    own = workspace_stores() if arguments.all else [SessionStore(options.current_folder())]
    # An eval never applies its drafts, and nobody is waiting to.
    stores = [
        *((each, arguments.force) for each in own),
        *((each, True) for each in eval_stores() if arguments.all),
    ]
    verb, sizes = "Would delete" if arguments.dry_run else "Deleted", []
    for store, force in stores:
        for summary in (each for each in reversed(store.summaries()) if each.updated < before):
            try:
                sizes.append(_prune(store, summary, force=force, dry_run=arguments.dry_run))
                screen.brief(f"{verb} ", ("cyan", summary.session), ("dim", f"  {summary.title}"))
            except (GalleyError, OSError) as error:
                screen.paragraph(f"Kept {summary.session}. {error}", "yellow")
    if not arguments.dry_run:
        _sweep_scratch_space()
    size = f"{sum(sizes) / 1e6:.1f} MB" if sum(sizes) >= 1e6 else f"{sum(sizes) / 1e3:.0f} kB"
    screen.print(f"{verb} {count(len(sizes), 'session')} unused for {arguments.days:g} days: {size}.")
    return status.DONE


def _prune(store: SessionStore, summary: SessionSummary, *, force: bool, dry_run: bool) -> int:
    """Delete one session, and return its size. Without `force`, one that may hold work is refused."""
    if summary.files and not force:
        raise GalleyError("Its draft has pending changes; --force deletes those too.")
    if not (summary.runs or summary.title == NO_TASK or force):
        raise GalleyError(summary.title)
    size = store.path_of(summary.session).stat().st_size
    if dry_run:
        store.hold(summary.session)()
    else:
        store.delete(summary.session)
    return size


def _sweep_scratch_space() -> None:
    """Remove what killed processes have left."""
    for place in filter(os.path.isdir, scratch_places(())):
        with contextlib.suppress(OSError), contextlib.closing(Scratch(place)) as scratch:
            scratch.sweep()
