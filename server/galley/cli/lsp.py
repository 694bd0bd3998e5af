"""`galley lsp`."""

import argparse
import asyncio

from galley.cli import options
from galley.lsp.main import serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for clients that pass it")
    options.add_allow(parser)
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    return asyncio.run(serve(options.settings_from(arguments), arguments.allow))
