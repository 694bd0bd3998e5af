"""`galley lsp`."""

import argparse

from galley.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for clients that pass it")
    options.add_allow(parser)
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    from galley.lsp.main import serve

    return serve(options.settings_from(arguments), arguments.allow)
