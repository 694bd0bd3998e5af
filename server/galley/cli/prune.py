"""`galley prune`."""

import argparse
import contextlib
import os
import sys
import time

from galley.cli import options
from galley.cli.reports import number
from galley.insight.logs import eval_stores, prune, workspace_stores
from galley.sandbox.scratch import Scratch, scratch_places
from galley.store.sessions import SessionStore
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
        for old in prune(store, before, force=force, dry_run=arguments.dry_run):
            if old.kept_because:
                screen.paragraph(f"Kept {old.summary.session}. {old.kept_because}", "yellow")
            else:
                sizes.append(old.size)
                screen.brief(f"{verb} ", ("cyan", old.summary.session), ("dim", f"  {old.summary.title}"))
    if not arguments.dry_run:
        _sweep_scratch_space()
    size = f"{sum(sizes) / 1e6:.1f} MB" if sum(sizes) >= 1e6 else f"{sum(sizes) / 1e3:.0f} kB"
    screen.print(f"{verb} {count(len(sizes), 'session')} unused for {arguments.days:g} days: {size}.")
    return status.DONE


def _sweep_scratch_space() -> None:
    """Remove what killed processes have left."""
    for place in filter(os.path.isdir, scratch_places(())):
        with contextlib.suppress(OSError), contextlib.closing(Scratch(place)) as scratch:
            scratch.sweep()
