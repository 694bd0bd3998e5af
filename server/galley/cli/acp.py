"""`galley acp`: the Agent Client Protocol over standard input and output."""

import argparse
import asyncio
import os
import stat
import sys

from galley.acp.agent import GalleyAgent
from galley.cli import login, options
from galley.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "login", nargs="?", choices=["login"], help="run `galley login`, for a client that signs in"
    )
    options.add_allow(parser)
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.login:
        return login.ask_for_key()
    for stream in (sys.stdin, sys.stdout):
        mode = os.fstat(stream.fileno()).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stream.isatty()):
            raise UsageError("`galley acp` talks through pipes. Have your editor start it.")
    asyncio.run(GalleyAgent(options.settings_from(arguments), arguments.allow).serve())
    return 0
