"""`galley setup`: the configuration for an editor that has no plugin."""

import argparse
import sys
from importlib import resources

from galley.terminal import status

FILES = {"neovim": "neovim.lua", "helix": "helix.toml", "emacs": "emacs.el"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("editor", choices=FILES, help="its first lines say where the text goes")


def run(arguments: argparse.Namespace) -> int:
    sys.stdout.write((resources.files("galley.cli") / "editors" / FILES[arguments.editor]).read_text("utf-8"))
    return status.DONE
