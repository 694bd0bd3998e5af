"""`galley demo`: the real loop, tools, sandbox and review, on a temporary project."""

import argparse
import asyncio
import contextlib
import functools
import os
import sys
import tempfile
from pathlib import Path

from galley.cli import options
from galley.cli.connect import Request, in_this_process
from galley.cli.demo_project import FILES, TASK, script
from galley.scripted.isolation import isolate
from galley.scripted.server import ScriptedServer
from galley.terminal.screen import Screen
from galley.terminal.terminal import Options, Terminal

TOKENS_A_SECOND = 90

_SCRIPTED = (
    "The model is scripted: its replies are fixed, the cost is only what they would cost, and nothing leaves "
    "this machine. The tools, the tests and the review are real, on a temporary project."
)
_LIVE = "The model is real, and this run costs a few cents. It works on a temporary project."
_NO_SCRIPT = "I am only the demo's script, so I cannot do that. `galley demo --live` has a real model."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--live", action="store_true", help="use the real model, with your key")
    parser.add_argument("--sandbox", choices=("auto", "overlay", "copy"), help="what runs commands")
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    screen, interactive = Screen(sys.stderr), options.has_terminal()
    python = Path(sys.executable)
    test_command = f"{python.name} -m unittest"
    flags = {"check": [test_command], "mode": "edit", **options.settings_from(arguments, "sandbox")}
    with contextlib.ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="galley-demo-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(scratch)).resolve()
        project, home = folder / "bill", folder / "home"
        project.mkdir()
        home.mkdir()
        for name, text in FILES.items():
            (project / name).write_bytes(text.encode())
        os.environ["PATH"] = os.pathsep.join([str(python.parent), os.environ.get("PATH", os.defpath)])
        if arguments.live:
            os.environ["XDG_STATE_HOME"] = str(home)
        else:
            server = ScriptedServer(script(test_command, TOKENS_A_SECOND if interactive else None))
            server.author = lambda _: _NO_SCRIPT
            isolate(os.environ, home)
            os.environ.update(stack.enter_context(server).environment())
            # The script runs no other command, and on no other code than what is bundled.
            flags["allow_commands"] = [test_command]
        request = Request(str(project), flags, [], interactive, {"task": TASK})
        screen.print(("bold", "Galley demo"))
        screen.paragraph(_LIVE if arguments.live else _SCRIPTED, "dim")
        screen.gap()
        screen.paragraph(TASK, "bold", ("cyan", "> "))
        how = Options(interactive, yes=not interactive, demo=True)
        exit_status = asyncio.run(Terminal(screen, how).run(functools.partial(in_this_process, request)))
    screen.gap()
    screen.paragraph('The temporary project is gone. In one of your own, try: galley run "your task"', "dim")
    return exit_status
