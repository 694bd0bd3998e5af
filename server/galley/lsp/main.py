"""The `galley lsp` process: its streams, its signals and its exit status."""

import asyncio
import contextlib
import logging
import signal
from collections.abc import Collection, Mapping
from typing import Any

from galley.lsp.connection import Connection
from galley.lsp.server import Server
from galley.lsp.stdio import Reader, Writer, take_streams
from galley.settings import Permission


async def serve(flags: Mapping[str, Any], allowed: Collection[Permission]) -> int:
    """Serve one editor until `exit`, the end of input or a signal. `flags` are the last layer of settings."""
    source, sink = take_streams()
    logging.basicConfig(format="galley: %(message)s")
    # pygls logs a traceback for every error reply, and most of ours are expected.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    connection, writer = Connection(), Writer(sink)
    connection.set_writer(writer)
    server = Server(connection, flags, allowed)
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
