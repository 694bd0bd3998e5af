"""`galley sessions`."""

import argparse
import json
import sys
import time
from collections.abc import Iterable

from galley.app.wire import to_wire
from galley.cli import options, status
from galley.cli.screen import Screen, Style
from galley.errors import UsageError
from galley.events import Data, Event, Outcome, Rewound, RunFinished, RunStarted, Usage
from galley.insight.trace import runs_in
from galley.store.log import read_log
from galley.store.sessions import SessionStore, SessionSummary
from galley.text.figures import count, dollars

SHORT_RUN_ID = 8


class RunSummary(Data, kw_only=True):
    run: str
    task: str
    started: float
    outcome: Outcome | None
    steps: int
    usage: Usage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", nargs="?", metavar="ID", help="show this session's runs")
    parser.add_argument("--delete", action="store_true", help="delete that session, with its pending draft")
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def run(arguments: argparse.Namespace) -> int:
    store, screen = SessionStore(options.current_folder()), Screen(sys.stdout)
    if arguments.delete:
        if arguments.session is None:
            raise UsageError("Name the session to delete, as in `galley sessions --delete ID`.")
        store.delete(arguments.session)
        Screen(sys.stderr).print(f"Deleted session {arguments.session}.")
    elif arguments.session is not None:
        log = read_log(store.find(arguments.session), only=(RunStarted, RunFinished, Rewound))
        runs = standing_runs(log.events)
        _print_json(runs) if arguments.json else _list_runs(screen, runs)
    elif arguments.json:
        _print_json(store.summaries())
    else:
        _list_sessions(screen, store.summaries())
    return status.DONE


def standing_runs(events: Iterable[Event]) -> list[RunSummary]:
    """The runs that no rewind has taken back, oldest first."""
    return [
        RunSummary(
            run=run.id,
            task=run.started.task,
            started=run.started.time,
            outcome=run.finished.outcome if run.finished else None,
            steps=run.steps,
            usage=run.finished.usage if run.finished else run.usage,
        )
        for run in runs_in(events)
        if not run.rewound
    ]


def _print_json(value: object) -> None:
    print(json.dumps(to_wire(value)))


def _list_sessions(screen: Screen, sessions: list[SessionSummary]) -> None:
    if not sessions:
        screen.print('This folder has no sessions yet. Start one with `galley run "your task"`.')
        return
    screen.print(("dim", f"{'SESSION':<20}{'USED':<14}{'OUTCOME':<11}{'DRAFT':<9}TASK"))
    for each in sessions:
        draft = count(each.files, "file") if each.files else "-"
        outcome = _outcome(each.outcome)
        screen.brief(
            ("cyan", f"{each.session:<20}"), _when(each.updated), outcome, f"{draft:<8} ", each.title
        )


def _list_runs(screen: Screen, runs: list[RunSummary]) -> None:
    screen.print(("dim", f"{'RUN':<10}{'STARTED':<14}{'OUTCOME':<11}STEPS {'COST':>7}  TASK"))
    for each in runs:
        cost = "?" if each.usage.cost is None else dollars(each.usage.cost)
        screen.brief(
            ("cyan", f"{each.run[:SHORT_RUN_ID]:<10}"),
            _when(each.started),
            _outcome(each.outcome),
            f"{each.steps:>5} {cost:>7}  ",
            " ".join(each.task.split())[:200],
        )


def _when(moment: float) -> str:
    return time.strftime("%b %d %H:%M  ", time.localtime(moment))


def _outcome(outcome: Outcome | None) -> tuple[Style, str]:
    return "plain" if outcome == "done" else "yellow", f"{outcome or 'unfinished':<11}"
