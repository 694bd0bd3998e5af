"""`galley eval`."""

import argparse
import asyncio
import fnmatch
import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from galley.app.wire import to_wire
from galley.cli import options
from galley.cli.eval_report import Scoreboard, show_result
from galley.cli.reports import number, show_table, write_report
from galley.errors import UsageError
from galley.insight.evals.conditions import Conditions
from galley.insight.evals.results import (
    EvalResult,
    compare,
    evals_folder,
    load_result,
    stored_results,
)
from galley.insight.evals.suite import eval_settings, flaws_of, planned_attempts, run_suite
from galley.insight.evals.task import BUNDLED, EvalTask, load_suite
from galley.scripted.isolation import isolate
from galley.scripted.server import ScriptedServer
from galley.settings import Permission, Settings
from galley.store.sessions import SessionStore
from galley.terminal import status
from galley.terminal.screen import Screen
from galley.text.format import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = (
        "It asks the real model, and costs money. Exit status: 0 passed, 1 a task failed or the score is "
        "below the threshold, 2 wrong usage, 3 the cost ceiling cut it short, 130 cancelled."
    )
    add(
        "folders", nargs="*", type=Path, metavar="FOLDER", help="a task or a folder of them; default: bundled"
    )
    add("--task", action="append", default=[], metavar="GLOB", help="only tasks of this name; repeatable")
    add(
        "--repeat",
        type=number(int, 1, 100),
        default=1,
        metavar="N",
        help="attempts at each task (default: 1)",
    )
    add("--jobs", type=number(int, 1, 32), default=4, metavar="N", help="attempts at once (default: 4)")
    add("--max-cost", type=number(float, 1e-6), default=10, metavar="DOLLARS", help="in all (default: 10)")
    add(
        "--threshold",
        type=number(float, 0, 1),
        default=1,
        metavar="SHARE",
        help="that must pass (default: 1)",
    )
    add("--compare", metavar="RESULT", help="an eval's id or file; default: the latest with these tasks")
    add("--output", type=Path, metavar="FILE", help="also write the result there, to compare with later")
    add("--json", action="store_true", help="print the result as one JSON object")
    add("--model", help="the model that does the work")
    add("--sandbox", choices=("auto", "overlay", "copy"), help="what runs commands and the hidden tests")
    options.add_allow(parser)
    options.add_settings(parser)
    free = parser.add_argument_group("without a model").add_mutually_exclusive_group().add_argument
    free("--list", action="store_true", help="list the tasks")
    free(
        "--validate", action="store_true", help="check that each task fails untouched and its solution passes"
    )


def run(arguments: argparse.Namespace) -> int:
    tasks = _chosen(load_suite(arguments.folders or [BUNDLED]), arguments.task)
    if (arguments.list or arguments.validate) and (arguments.json or arguments.output or arguments.compare):
        raise UsageError(
            "--list and --validate give no result, so --json, --output and --compare do not apply."
        )
    if arguments.list:
        _list(Screen(sys.stdout), tasks)
        return status.DONE
    settings = eval_settings(options.settings_from(arguments, "model", "sandbox"))
    # The agent finds a `python` even on a machine that has none of its own.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    if arguments.validate:
        return asyncio.run(_validate(tasks, settings, arguments.allow))
    return _evaluate(tasks, settings, arguments)


def _chosen(tasks: Sequence[EvalTask], patterns: Sequence[str]) -> list[EvalTask]:
    names = [task.name for task in tasks]
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            raise UsageError(f"No task is called {pattern!r}. `galley eval --list` lists them.")
    return [task for task in tasks if any(fnmatch.fnmatch(task.name, each) for each in patterns or "*")]


def _list(screen: Screen, tasks: Sequence[EvalTask]) -> None:
    rows = [[task.name, " ".join(task.definition.prompt.split())] for task in tasks]
    show_table(screen, "<<", ("TASK", "PROMPT"), rows)
    folders = dict.fromkeys(str(task.folder.parent) for task in tasks)
    screen.print(("dim", f"{count(len(tasks), 'task')} in {', '.join(folders)}"))


def _evaluate(tasks: Sequence[EvalTask], settings: Settings, arguments: argparse.Namespace) -> int:
    # A mistake in these should show before the money is spent.
    earlier = [load_result(arguments.compare)] if arguments.compare is not None else None
    if arguments.output and (arguments.output.is_dir() or not os.access(arguments.output.parent, os.W_OK)):
        raise UsageError(f"Cannot write {arguments.output}. Name a file in a folder that you can write to.")
    suite = ", ".join(os.path.basename(os.path.realpath(each)) for each in arguments.folders) or "bundled"
    result = EvalResult(
        id=SessionStore.new_id(),
        started=time.time(),
        suite=f"{suite} ({', '.join(arguments.task)})" if arguments.task else suite,
        model=settings.model,
        attempts=planned_attempts(tasks, arguments.repeat),
    )
    conditions = Conditions(settings, arguments.allow, evals_folder() / result.id, arguments.max_cost)
    board, interrupted = Scoreboard(sys.stderr, result, conditions), False
    try:
        asyncio.run(board.follow(run_suite(tasks, result, conditions, arguments.jobs, board.report)))
    except KeyboardInterrupt:
        interrupted = True
    comparisons = (compare(each, result) for each in earlier or stored_results() if each.id != result.id)
    comparison = next((each for each in comparisons if each.tasks or earlier), None)
    extras = {"summary": result.summary, "score": result.summary.score, "comparison": comparison}
    record = json.dumps(to_wire(result) | to_wire(extras))
    if arguments.json:
        print(record)
    else:
        show_result(Screen(sys.stdout), result, comparison)
    if arguments.output:
        write_report(arguments.output, record + "\n")
    return status.CANCELLED if interrupted else _exit_status(result, arguments.threshold)


def _exit_status(result: EvalResult, threshold: float) -> int:
    summary, statuses = result.summary, [attempt.status for attempt in result.attempts]
    if summary.scored and summary.score >= threshold:
        return status.DONE
    could_have_passed = (summary.passed + statuses.count("skipped")) / summary.planned >= threshold
    return status.LIMIT if could_have_passed and "error" not in statuses else status.FAILED


async def _validate(tasks: Sequence[EvalTask], settings: Settings, allowed: Sequence[Permission]) -> int:
    screen, flawed = Screen(sys.stdout), 0
    screen.paragraph(
        "Scripted: each task's own solution is played. This checks the tasks, not a model.", "dim"
    )
    with ScriptedServer() as server:
        isolate(os.environ, None)
        os.environ.update(server.environment())
        for task in tasks:
            flaws = await flaws_of(task, server, settings, allowed)
            flawed += bool(flaws)
            screen.print(("red", "✗ ") if flaws else ("green", "✓ "), task.name)
            for flaw in flaws:
                screen.paragraph(flaw, "dim", "    ")
    if flawed:
        screen.paragraph(f"Fix {count(flawed, 'task')} before you score a model with this suite.", "red")
    else:
        screen.paragraph("Each task fails untouched, and passes with its scripted solution.", "green")
    return status.FAILED if flawed else status.DONE
