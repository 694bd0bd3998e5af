"""`galley run`: its arguments, and the session and the task that they name."""

import argparse
import asyncio
import contextlib
import os
import sys

from galley.app.app import App
from galley.app.client import Client
from galley.app.configuration import load_configuration
from galley.app.session import Session
from galley.changes import File
from galley.cli import options
from galley.errors import GalleyError, UsageError
from galley.images import image_block
from galley.task import MAX_ATTACHMENTS, MAX_TASK_CHARACTERS, Task
from galley.terminal.screen import Screen
from galley.terminal.terminal import Options, Terminal, has_terminal
from galley.workspace.disk import read_file

_SETTINGS = ("model", "max_steps", "max_cost", "sandbox", "check", "mode")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "galley run [options] TASK"
    parser.epilog = (
        "Without a terminal it denies every question, prints a patch and changes nothing. Exit status: "
        "0 done, 1 failed or checks failing, 2 wrong usage or settings, 3 limit or stuck, 130 cancelled."
    )
    add("task", nargs="*", metavar="TASK", help="what to do; - reads it from standard input")
    add("--yes", action="store_true", help="apply without review, if the run is done and the checks pass")
    add("--json", action="store_true", help="print the events as JSON Lines")
    add("--attach", action="append", default=[], metavar="PATH", help="a file or an image; repeatable")
    options.add_allow(parser)
    options.add_settings(parser)
    earlier = parser.add_argument_group("an earlier session (without a task, its draft is offered again)")
    which = earlier.add_mutually_exclusive_group().add_argument
    which("--continue", dest="resume", action="store_true", help="go on with this folder's latest session")
    which("--session", metavar="ID", help="go on with this session")
    earlier.add_argument("--rewind", metavar="RUN", help="first go back to just before this run")
    setting = parser.add_argument_group("settings")
    setting.add_argument("--model", help="the model that does the work")
    setting.add_argument("--mode", choices=("edit", "plan", "ask"), help="edit, plan first, or only answer")
    setting.add_argument("--check", action="append", metavar="COMMAND", help="run on the draft; repeatable")
    setting.add_argument("--max-steps", type=int, metavar="N", help="model replies in one run")
    setting.add_argument("--max-cost", type=float, metavar="DOLLARS", help="spending in one run")
    setting.add_argument("--sandbox", choices=("auto", "overlay", "copy"), help="what runs commands")


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.task or _names_session(arguments)):
        raise UsageError('Say what Galley should do, as in `galley run "fix the failing test"`.')
    root, screen = options.current_folder(), Screen(sys.stderr)
    configuration = load_configuration(root, flags=options.settings_from(arguments, *_SETTINGS))
    how = Options(has_terminal() and not arguments.json, yes=arguments.yes, json=arguments.json)
    app = App([root], configuration.settings.secret_paths)
    with contextlib.suppress(OSError):
        app.watcher.own_outputs = [os.fstat(1), os.fstat(2)]
    client = Client(app, configuration, can_ask=how.interactive, allowed=arguments.allow)
    if arguments.task:
        client.model.warm_up()
    task = _task(arguments, app)
    for warning in configuration.warnings:
        screen.paragraph(warning, "yellow")
    return asyncio.run(Terminal(client, screen, how).run(lambda: _session(arguments, client, screen), task))


def _names_session(arguments: argparse.Namespace) -> bool:
    return bool(arguments.resume or arguments.session is not None or arguments.rewind is not None)


def _session(arguments: argparse.Namespace, client: Client, screen: Screen) -> Session:
    if not _names_session(arguments):
        return client.new_session()
    session = client.latest_session() if arguments.session is None else client.session(arguments.session)
    if arguments.rewind is not None:
        runs = [run for run in session.runner.history.run_starts if run.startswith(arguments.rewind)]
        if len(runs) != 1 or not arguments.rewind:
            raise UsageError(
                f"{arguments.rewind!r} names no single run. `galley sessions {session.id}` lists them."
            )
        session.rewind(runs[0])
        screen.paragraph(f"Rewound to just before run {arguments.rewind}. No file has changed.")
    return session


def _task(arguments: argparse.Namespace, app: App) -> Task | None:
    if not arguments.task:
        if arguments.attach:
            raise UsageError("--attach needs a task to go with it.")
        return None
    text = " ".join(arguments.task)
    if text == "-":
        text = _piped_task(MAX_TASK_CHARACTERS)
    if len(arguments.attach) > MAX_ATTACHMENTS:
        raise UsageError(f"A task takes at most {MAX_ATTACHMENTS} attachments.")
    policy, attachments, images, documents = app.workspace.policy, [], [], []
    for given in arguments.attach:
        path = os.path.realpath(given)
        try:
            if not os.path.exists(path):
                raise GalleyError("There is no such file.")
            if policy.root_of(path):
                attachments.append(policy.resolve(given))
            elif policy.secrets.covers(path):
                raise GalleyError("It is withheld as a secret.")
            elif (file := read_file(path)) and (image := image_block(given, file)):
                images.append(image)
            elif file and file.is_text:
                documents.append((given, file.text))
            else:
                raise GalleyError("It is outside the workspace, and neither UTF-8 text nor an image.")
        except GalleyError as error:
            raise UsageError(f"Cannot attach {given}. {error}") from error
    return Task(text, attachments=attachments, images=images, documents=documents)


def _piped_task(most: int) -> str:
    # Enough to be over the limit in any script, and no more of an endless pipe.
    piped = File.from_bytes(sys.stdin.buffer.read(4 * most + 4))
    if len(piped.text) <= most and not (piped.is_text and piped.is_utf8):
        raise UsageError("The task on standard input is not UTF-8 text. Convert it to UTF-8.")
    return piped.text.removeprefix("\ufeff")
