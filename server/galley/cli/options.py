"""The options that several commands share."""

import argparse
import contextlib
import os
import sys
import tomllib
from typing import Any

from galley.errors import UsageError


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=TOML",
        help="override a setting, such as max_minutes=10; repeatable",
    )


def add_folders(parser: argparse.ArgumentParser) -> None:
    def folder(path: str) -> str:
        if not os.path.isdir(path):
            raise argparse.ArgumentTypeError(f"there is no folder {path!r}")
        return os.path.realpath(path)

    parser.add_argument(
        "--add-dir",
        type=folder,
        action="append",
        default=[],
        metavar="PATH",
        help="one more folder; repeatable",
    )


def add_allow(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        choices=("shell", "network", "host", "mcp"),
        metavar="KIND",
        help="approve in advance: shell (where nothing confines), network, host or mcp; repeatable",
    )


def settings_from(arguments: argparse.Namespace, *named: str) -> dict[str, Any]:
    """The layer that `--set` and the `named` flags give. A dotted key reaches into a table."""
    settings: dict[str, Any] = {}
    for assignment in arguments.set:
        key, equals, value = assignment.partition("=")
        if not (key and equals):
            raise UsageError(f"--set takes KEY=VALUE, such as max_steps=20, not {assignment!r}.")
        *tables, name = key.strip().split(".")
        table = settings
        for each in tables:
            table = table.setdefault(each, {})
            if not isinstance(table, dict):
                raise UsageError(f"--set gives {each} both a value and keys of its own. Keep one.")
        table[name] = _value(key, value.strip())
    return settings | {key: value for key in named if (value := getattr(arguments, key)) is not None}


def current_folder() -> str:
    try:
        return os.path.realpath(os.getcwd())
    except OSError as error:
        raise UsageError("The current folder no longer exists. Change to one that does.") from error


def _value(key: str, text: str) -> object:
    """A bare word is a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        if text.startswith(("[", "{", '"', "'")):
            raise UsageError(f"The value for --set {key} is not valid TOML: {error}.") from error
        return text


def has_terminal() -> bool:
    """Whether someone can be asked. A job in the background would be stopped for trying."""
    if not all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        return False
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True
