"""`galley lsp`: the process, with its streams, its signals and its exit status."""

import argparse
import asyncio
import contextlib
import logging
import signal

from galley.cli import options
from galley.lsp.connection import Connection
from galley.lsp.server import Server
from galley.lsp.stdio import Reader, Writer, take_streams


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for clients that pass it")
    options.add_allow(parser)
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    return asyncio.run(_serve(arguments))


async def _serve(arguments: argparse.Namespace) -> int:
    """Serve one editor until `exit`, the end of input or a signal."""
    source, sink = take_streams()
    logging.basicConfig(format="galley: %(message)s")
    # pygls logs a traceback for every error reply, and most of ours are expected.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    connection, writer = Connection(), Writer(sink)
    connection.set_writer(writer)
    server = Server(connection, options.settings_from(arguments), arguments.allow)
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if number := getattr(signal, name, None):
            # Windows has no signal handlers in the loop, and ends a process without a signal.
            with contextlib.suppress(NotImplementedError):
                asyncio.get_running_loop().add_signal_handler(number, connection.stopped.set)
    try:
        await connection.listen(Reader(source))
    finally:
        await server.close()
        writer.close()
    return server.exit_status
