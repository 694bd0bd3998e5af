"""`galley acp`."""

import argparse

from galley.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_allow(parser)
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    from galley.acp.main import serve

    return serve(options.settings_from(arguments), arguments.allow)
