"""`galley trust`."""

import argparse
import sys

from galley.app.configuration import load_configuration, project_settings, trust_project, withdraw_consent
from galley.cli import options
from galley.store.consent import load_consent
from galley.terminal import status
from galley.terminal.screen import Screen, shown_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Trust is for the file as it is now, and lapses when the file changes."
    action = parser.add_mutually_exclusive_group().add_argument
    action("--yes", action="store_true", help="do not ask on a terminal")
    action("--show", action="store_true", help='only show the file and the "always" approvals')
    action("--withdraw", action="store_true", help='withdraw the trust and every "always" approval')


def run(arguments: argparse.Namespace) -> int:
    root, screen = options.current_folder(), Screen(sys.stdout)
    if arguments.withdraw:
        withdraw_consent(root)
        screen.paragraph('This project is no longer trusted, and its "always" approvals are forgotten.')
        return status.DONE
    text, configuration = project_settings(root), load_configuration(root)
    screen.print(("bold", "galley.toml") if text else "This folder has no galley.toml.")
    for line in shown_lines(text) if text else ():
        for piece in screen.wrapped(4, line):
            screen.print(("dim", "  │ "), piece)
    for permission, subjects in load_consent(root).always.items():
        screen.paragraph(f"Always approved ({permission}): {', '.join(subjects)}")
    if configuration.trusted or arguments.show:
        screen.print(f"This project is {'' if configuration.trusted else 'not '}trusted.")
        return status.DONE
    screen.paragraph("Trust lets these settings widen access, raise limits and start programs.", "yellow")
    if sys.stdin.isatty() and not arguments.yes:
        print("Trust this project? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            screen.print("Nothing has changed.")
            return status.FAILED
    trust_project(root, text)
    screen.paragraph("Trusted, until galley.toml changes. `galley trust --withdraw` takes it back.", "green")
    return status.DONE
