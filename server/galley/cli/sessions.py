"""`galley sessions`."""

import argparse
import json
import sys
from collections.abc import Iterable

from galley.app.wire import to_wire
from galley.cli import options
from galley.cli.reports import SHORT_MOMENT, moment, outcome_cell, price, short_run, show_table
from galley.errors import UsageError
from galley.events import Data, Event, Outcome, Rewound, RunFinished, RunStarted, Usage
from galley.store.log import read_log
from galley.store.sessions import SessionStore, SessionSummary
from galley.telemetry.trace import runs_in
from galley.terminal import status
from galley.terminal.screen import Screen, Span
from galley.text.format import count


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
    rows: list[list[Span]] = [
        [
            ("cyan", each.session),
            moment(each.updated, SHORT_MOMENT),
            outcome_cell(each.outcome),
            count(each.files, "file") if each.files else "-",
            each.title,
        ]
        for each in sessions
    ]
    show_table(screen, "<<<<<", ("SESSION", "USED", "OUTCOME", "DRAFT", "TASK"), rows)


def _list_runs(screen: Screen, runs: list[RunSummary]) -> None:
    rows: list[list[Span]] = [
        [
            ("cyan", short_run(each.run)),
            moment(each.started, SHORT_MOMENT),
            outcome_cell(each.outcome),
            str(each.steps),
            price(each.usage.cost),
            " ".join(each.task.split())[:200],
        ]
        for each in runs
    ]
    show_table(screen, "<<<>><", ("RUN", "STARTED", "OUTCOME", "STEPS", "COST", "TASK"), rows)
