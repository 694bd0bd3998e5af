"""`galley trust`."""

import argparse
import os
import sys

from galley.app.configuration import load_configuration
from galley.app.project_files import project_files, withdraw_consent
from galley.cli import options
from galley.store.consent import load_consent
from galley.terminal import status
from galley.terminal.screen import Screen, shown_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It covers galley.toml and .mcp.json, here and up to the repository's top, until they change."
    )
    action = parser.add_mutually_exclusive_group().add_argument
    action("--yes", action="store_true", help="do not ask on a terminal")
    action("--show", action="store_true", help='only show the files and the "always" approvals')
    action("--withdraw", action="store_true", help='withdraw the trust and every "always" approval')


def run(arguments: argparse.Namespace) -> int:
    root, screen = options.current_folder(), Screen(sys.stdout)
    if arguments.withdraw:
        withdraw_consent(root)
        screen.paragraph('This project is no longer trusted, and its "always" approvals are forgotten.')
        return status.DONE
    files = project_files(root)
    load_configuration(root)  # A mistake in them shows now, and not after they were trusted.
    for file in files:
        name = os.path.relpath(file.path, root)
        screen.print(("bold", name) if file.text else "This folder has no galley.toml.")
        for line in shown_lines(file.text) if file.text else ():
            for piece in screen.wrapped(4, line):
                screen.print(("dim", "  │ "), piece)
    for permission, subjects in load_consent(root).always.items():
        screen.paragraph(f"Always approved ({permission}): {', '.join(subjects)}")
    if (is_trusted := all(file.is_trusted for file in files)) or arguments.show:
        screen.print(f"This project is {'' if is_trusted else 'not '}trusted.")
        return status.DONE
    screen.paragraph("Trust lets these settings widen access, raise limits and start programs.", "yellow")
    if sys.stdin.isatty() and not arguments.yes:
        print("Trust this project? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            screen.print("Nothing has changed.")
            return status.FAILED
    for file in files:
        file.trust()
    screen.paragraph(
        "Trusted, until those settings change. `galley trust --withdraw` takes it back.", "green"
    )
    return status.DONE
