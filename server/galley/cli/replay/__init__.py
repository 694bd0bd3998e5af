"""`galley replay`."""

import argparse
import asyncio
import sys
from pathlib import Path

from galley.cli import options
from galley.cli.replay.text import show_steps, show_verification
from galley.cli.replay.timeline import timeline_page
from galley.cli.reports import short_run, write_report
from galley.errors import GalleyError, UsageError
from galley.events import RunStarted
from galley.insight.logs import find_log
from galley.insight.replay.verify import verify
from galley.store.log import read_log
from galley.terminal import status
from galley.terminal.screen import Screen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = "It asks no model and changes nothing. Exit status: 1 if --verify finds a difference."
    add("session", nargs="?", metavar="SESSION", help="an id or a log file; by default this folder's latest")
    add("--run", metavar="RUN", help="only the run whose id starts like this")
    how = parser.add_mutually_exclusive_group().add_argument
    how("--full", action="store_true", help="also show all that the model was told, and its thinking")
    how("--verify", action="store_true", help="run the calls through today's tools, on the recorded files")
    how("--html", nargs="?", const="", metavar="FILE", help="write a timeline; by default to SESSION.html")


def run(arguments: argparse.Namespace) -> int:
    path = find_log(options.current_folder(), arguments.session)
    log, screen, only_run = read_log(path, exact=arguments.verify), Screen(sys.stdout), None
    runs = [event.run for event in log.events if isinstance(event, RunStarted)]
    if not (runs and log.header.roots):
        raise GalleyError(f"{path} holds no run.")
    if arguments.run is not None:
        if len(named := [each for each in runs if each.startswith(arguments.run)]) != 1:
            known = ", ".join(map(short_run, runs))
            raise UsageError(f"{arguments.run!r} names no single run. This session has: {known}.")
        only_run = named[0]
    if arguments.verify:
        result = asyncio.run(verify(log, only_run))
        show_verification(screen, result)
        return status.FAILED if result.difference else status.DONE
    if arguments.html is not None:
        target = Path(arguments.html or f"{path.stem}.html")
        if target.exists() and target.samefile(path):
            raise UsageError(f"{target} is the log itself. Name another file for the page.")
        write_report(target, timeline_page(log, only_run))
        screen.print(f"Wrote {target}. It holds the conversation and the diffs, so share it with care.")
    else:
        show_steps(screen, log, only_run, full=arguments.full)
    return status.DONE
