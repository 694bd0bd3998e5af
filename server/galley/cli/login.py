"""`galley login`."""

import argparse
import asyncio
import getpass
import os
import sys

from galley.app.configuration import load_configuration
from galley.cli import options
from galley.errors import UsageError
from galley.model.client import AnthropicModel
from galley.model.credentials import KEY, key_file, store_key
from galley.settings import Settings
from galley.terminal import status
from galley.terminal.screen import Screen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"The key is read from the terminal or from standard input. {KEY} wins over a stored key."
    parser.add_argument("--forget", action="store_true", help="delete the stored key or sign-in")
    parser.add_argument("--mcp", metavar="NAME", help="sign in to this hosted MCP server in your browser")


def run(arguments: argparse.Namespace) -> int:
    screen = Screen(sys.stderr)
    if arguments.mcp:
        return _sign_in(arguments.mcp, arguments.forget, screen)
    if arguments.forget:
        store_key(None)
        screen.print("No key is stored now.")
        return status.DONE
    return ask_for_key()


def ask_for_key() -> int:
    """Read an API key, try it, and store it if it works."""
    screen = Screen(sys.stderr)
    screen.paragraph("Create an API key at https://platform.claude.com/settings/keys, and paste it here.")
    try:
        key = (
            getpass.getpass("Key (not shown): ") if sys.stdin.isatty() else sys.stdin.readline(4096)
        ).strip()
    except (EOFError, UnicodeDecodeError):
        key = ""
    if not (key and key.isascii() and key.isprintable()):
        raise UsageError("That is no API key, so nothing was stored.")
    is_overridden, os.environ[KEY] = bool(os.environ.get(KEY)), key
    asyncio.run(_try_key())
    store_key(key)
    screen.paragraph(f"The key works. It is stored in {key_file()}, which only you can read.", "green")
    if is_overridden:
        screen.paragraph(f"{KEY} is set, and wins over it.", "yellow")
    return status.DONE


def _sign_in(name: str, forget: bool, screen: Screen) -> int:
    from galley.mcp import oauth

    servers = load_configuration(options.current_folder()).settings.mcp_servers
    hosted = {each: server for each, server in servers.items() if server.url}
    if name not in hosted:
        raise UsageError(
            f"No MCP server {name} has a `url`. These have: {', '.join(hosted) or 'none'}. "
            "A project's own servers count after `galley trust`."
        )
    asyncio.run((oauth.sign_out if forget else oauth.sign_in)(hosted[name]))
    screen.print(f"You are signed {'out of' if forget else 'in to'} {name}.")
    return status.DONE


async def _try_key() -> None:
    model = AnthropicModel(Settings())
    try:
        await model.diagnose()
    finally:
        await model.close()
