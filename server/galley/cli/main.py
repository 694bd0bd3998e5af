"""The `galley` command. A command's module is imported only when it runs, so that the quick ones stay quick.

Each module exports `add_arguments(parser)` and `run(arguments) -> int`.
"""

import argparse
import contextlib
import importlib
import io
import os
import sys
from collections.abc import Sequence

from galley import __version__
from galley.errors import GalleyError, UsageError
from galley.terminal import status

COMMANDS = {
    "run": "give Galley a task in this folder, and review the result",
    "revert": "take back the last apply",
    "sessions": "list this folder's sessions, show one, or delete one",
    "demo": "watch Galley fix a small project; needs no key",
    "login": "store an API key, or sign in to an MCP server",
    "doctor": "check the set-up",
    "trust": "let this project's galley.toml widen access",
    "memory": "list or delete what Galley remembers about this folder",
    "replay": "play a session again from its log",
    "stats": "show time, tokens and cost from the session logs",
    "eval": "run a set of tasks and score the results",
    "prune": "delete old sessions and scratch space",
    "setup": "print the configuration for an editor",
    "lsp": "serve an editor over the Language Server Protocol",
    "acp": "serve an editor over the Agent Client Protocol",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    _prepare_streams()
    try:
        exit_status = _dispatch(words)
        sys.stdout.flush()
    except GalleyError as error:
        from galley.text.display import visible

        print(f"galley: {visible(str(error))}", file=sys.stderr)
        return status.USAGE if isinstance(error, UsageError) else status.FAILED
    except KeyboardInterrupt:
        return status.CANCELLED
    except OSError as error:
        closed = isinstance(error, BrokenPipeError)
        if not closed:
            with contextlib.suppress(OSError):
                print(f"galley: {error}", file=sys.stderr, flush=True)
        # Python flushes at exit, and would meet the closed pipe or the full disk again.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return status.PIPE_CLOSED if closed else status.FAILED
    return exit_status


def command_parser(name: str) -> argparse.ArgumentParser:
    summary = COMMANDS[name]
    module = importlib.import_module(f"galley.cli.{name}")
    parser = argparse.ArgumentParser(f"galley {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    module.add_arguments(parser)
    parser.set_defaults(run_command=module.run)
    return parser


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # Python has None for a stream that was closed, as by `2>&-`.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _dispatch(words: list[str]) -> int:
    if words and words[0] in COMMANDS:
        command = command_parser(words[0])
        # Older Pythons forget a `--` when flags and words are mixed, and would read a task as a flag.
        arguments = (command.parse_args if "--" in words else command.parse_intermixed_args)(words[1:])
        return int(arguments.run_command(arguments))
    parser = argparse.ArgumentParser(
        "galley",
        usage="galley [options]\n       galley COMMAND [options]",
        description="A coding agent that works on a draft, tests it, and offers one diff.\n"
        "Without a command, it starts a conversation.\n\ncommands:\n"
        + "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items()),
        epilog='Start with `galley demo`, `galley` or `galley run "your task"`. Each command takes --help.',
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"galley {__version__}")
    if words and not words[0].startswith("-"):
        raise UsageError(f"There is no command {words[0]!r}. {_advice(words[0])}")
    from galley.cli import connect, options

    connect.add_arguments(parser)
    arguments = parser.parse_args(words)
    if options.has_terminal() and os.environ.get("TERM") != "dumb":
        return int(importlib.import_module("galley.cli.talk").run(arguments))
    parser.print_help(sys.stderr)
    return status.USAGE


def _advice(word: str) -> str:
    import difflib

    if near := difflib.get_close_matches(word, COMMANDS, n=1):
        return f"Did you mean `galley {near[0]}`?"
    return 'To give a task, use `galley run "your task"`.'
