"""`galley stats`."""

import argparse
import json
import sys
import time
from collections.abc import Sequence

from galley.app.wire import to_wire
from galley.cli import options
from galley.cli.reports import (
    SHORT_MOMENT,
    moment,
    number,
    outcome_cell,
    percent,
    price,
    short_run,
    show_table,
)
from galley.insight.logs import workspace_stores
from galley.insight.stats import Figures, Group, RunFigures, Stats, SuddenChange, gather
from galley.store.sessions import SessionStore
from galley.terminal import status
from galley.terminal.screen import Screen, Span
from galley.text.format import count, dollars, tokens

SHOWN_DAYS = 14
_FIGURES = ("STEPS", "TOKENS", "COST", "CACHED", "ERRORS")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--all", action="store_true", help="every workspace, not only this folder")
    add("--days", type=number(float, 0), metavar="N", help="only the runs of the last N days")
    add("--runs", type=number(int, 1), default=10, metavar="N", help="how many runs to list (default: 10)")
    add("--fail-on-change", action="store_true", help="exit with 1 if the latest run is a sudden change")
    add("--json", action="store_true", help="print one JSON object, with every run")


def run(arguments: argparse.Namespace) -> int:
    stores = workspace_stores() if arguments.all else [SessionStore(options.current_folder())]
    stats = gather(stores, 0.0 if arguments.days is None else time.time() - arguments.days * 86_400)
    for reason in stats.unreadable:
        Screen(sys.stderr).paragraph(f"Left out: {reason}", "yellow")
    if arguments.json:
        print(json.dumps(to_wire(stats)))
    else:
        _show(Screen(sys.stdout), stats, arguments.runs)
    return status.FAILED if arguments.fail_on_change and stats.latest_changes else status.DONE


def _show(screen: Screen, stats: Stats, listed: int) -> None:
    if stats.runs:
        _show_runs(screen, stats.runs[-listed:])
        _show_groups(screen, "DAY", [*stats.days[-SHOWN_DAYS:], stats.total])
        _show_groups(screen, "MODEL", stats.models)
    else:
        screen.print("There are no runs to sum up. --all looks at every workspace.")
    screen.gap()
    if latest := stats.eval:
        day = moment(latest.started, "%Y-%m-%d")
        score = f"{latest.passed} of {count(latest.planned, 'attempt')} passed ({percent(latest.score)})"
        screen.paragraph(
            f"Latest eval: {score}; {latest.suite}, {latest.model}, {day}, {price(latest.cost)}."
        )
    else:
        screen.paragraph("No eval has run to its end yet. `galley eval` runs one.", "dim")
    for each in stats.runs[-listed:]:
        if each.changes:
            words = "; ".join(map(_in_words, each.changes))
            text = f"Sudden change in run {short_run(each.run)} of session {each.session}: {words}."
            screen.paragraph(text, "yellow", ("yellow", "! "))


def _show_runs(screen: Screen, runs: Sequence[RunFigures]) -> None:
    rows: list[list[Span]] = [
        [
            ("yellow", f"{short_run(each.run)} !") if each.changes else ("cyan", short_run(each.run)),
            moment(each.started, SHORT_MOMENT),
            outcome_cell(each.outcome),
            *_cells(each),
            each.task,
        ]
        for each in runs
    ]
    show_table(screen, "<<<>>>>><", ("RUN", "STARTED", "OUTCOME", *_FIGURES, "TASK"), rows)


def _show_groups(screen: Screen, title: str, groups: Sequence[Group]) -> None:
    screen.gap()
    rows = [[group.name, f"{group.runs:,}", *_cells(group)] for group in groups]
    show_table(screen, "<>>>>>>", (title, "RUNS", *_FIGURES), rows)


def _cells(figures: Figures) -> list[str]:
    rates = figures.cache_hit_rate, figures.tool_error_rate
    return [f"{figures.steps:,}", tokens(figures.tokens), price(figures.cost), *map(percent, rates)]


def _in_words(change: SuddenChange) -> str:
    value, usual = (
        {"steps": f"{each:g}", "tokens": tokens(round(each)), "cost": dollars(each)}.get(
            change.measure, percent(each)
        )
        for each in (change.value, change.usual)
    )
    return f"{change.measure.replace('_', ' ')} {value}, usually {usual}"
