"""`galley lsp`: the process, from its streams to its exit."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Collection, Mapping
from typing import Any

from galley.lsp.stdio import Reader, Writer, take_streams
from galley.process.imports import importing
from galley.settings import Permission

# While a thread imports the SDK, each hop of a request between threads waits this long. Python's own is 5 ms.
SWITCH_SECONDS = 0.001


def serve(flags: Mapping[str, Any], allowed: Collection[Permission]) -> int:
    """Serve one editor until `exit`, the end of input or a signal. `flags` are the last layer of settings."""
    streams = take_streams()
    logging.basicConfig(format="galley: %(message)s")
    # pygls logs a traceback for every error reply, and most of ours are expected.
    logging.getLogger("pygls").setLevel(logging.CRITICAL)
    sys.setswitchinterval(SWITCH_SECONDS)
    return asyncio.run(_serve(*streams, flags, allowed))


async def _serve(source: int, sink: int, flags: Mapping[str, Any], allowed: Collection[Permission]) -> int:
    with importing("pygls"):
        from galley.lsp.connection import Connection
        from galley.lsp.server import Server

        # attrs makes each of the protocol's classes twice, and the first ones would be kept: 10 MB of them.
        gc.collect()

    writer, loop = Writer(sink), asyncio.get_running_loop()
    connection = Connection(writer)
    server = Server(connection, flags, allowed)
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if number := getattr(signal, name, None):
            # Windows has no signal handlers in the loop, and ends a process without a signal.
            with contextlib.suppress(NotImplementedError):
                loop.add_signal_handler(number, connection.stop)
    try:
        await connection.listen(Reader(source))
    finally:
        await server.close()
        writer.close()
    return server.exit_status
