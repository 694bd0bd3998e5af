"""`galley run`: one task, and then its review."""

import argparse
import functools
import os
import sys

from galley.cli import connect, options
from galley.errors import GalleyError, UsageError

# Enough to be over the limit for a task in any script, and no more of an endless pipe.
MAX_PIPED_BYTES = 4_000_004


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "galley run [options] TASK"
    parser.epilog = (
        "Without a task, an earlier session's draft is offered again. "
        "Without a terminal it denies every question, prints a patch and changes nothing. Exit status: "
        "0 done, 1 failed or checks failing, 2 wrong usage or settings, 3 limit or stuck, 130 cancelled."
    )
    add("task", nargs="*", metavar="TASK", help="what to do; - reads it from standard input")
    add("--yes", action="store_true", help="apply without review, if the run is done and the checks pass")
    add("--json", action="store_true", help="print the events as JSON Lines")
    add("--attach", action="append", default=[], metavar="PATH", help="a file or an image; repeatable")
    add("--editor", action="store_true", help="run in the editor that has this folder open, with its buffers")
    connect.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (
        arguments.task or arguments.resume or arguments.session is not None or arguments.rewind is not None
    ):
        raise UsageError('Say what Galley should do, as in `galley run "fix the failing test"`.')
    if arguments.attach and not arguments.task:
        raise UsageError("--attach needs a task to go with it.")
    task = _piped_task() if arguments.task == ["-"] else " ".join(arguments.task) if arguments.task else None
    interactive = options.has_terminal() and not arguments.json
    attach = [*map(os.path.abspath, arguments.attach)]
    request = connect.request_from(
        arguments, can_ask=interactive, task=task, attach=attach, events=arguments.json
    )
    if not arguments.editor:
        open_service = functools.partial(connect.in_this_process, request)
    elif connection := connect.greet_editor(request):
        open_service = functools.partial(connect.in_editor, connection)
    else:
        raise GalleyError("No editor runs Galley for this folder. Open it in one, or leave out --editor.")
    # An editor's server is at work on the task while these load.
    import asyncio

    from galley.terminal.screen import Screen
    from galley.terminal.terminal import Options, Terminal

    how = Options(
        interactive,
        has_task=task is not None,
        yes=arguments.yes,
        json=arguments.json,
        rewind=arguments.rewind,
    )
    return asyncio.run(Terminal(Screen(sys.stderr), how).run(open_service))


def _piped_task() -> str:
    data = sys.stdin.buffer.read(MAX_PIPED_BYTES)
    try:
        if b"\0" not in data or len(data) == MAX_PIPED_BYTES:
            return data.decode("utf-8-sig", "strict" if len(data) < MAX_PIPED_BYTES else "replace")
    except UnicodeDecodeError:
        pass
    raise UsageError("The task on standard input is not UTF-8 text. Convert it to UTF-8.")
