"""`galley doctor`."""

import argparse
import sys

from galley.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It asks the API about the model, which costs nothing."
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    import asyncio

    from galley.cli.diagnosis import Diagnosis
    from galley.terminal.screen import Screen

    diagnosis = Diagnosis(options.current_folder(), Screen(sys.stdout))
    return asyncio.run(diagnosis.run(options.settings_from(arguments)))
