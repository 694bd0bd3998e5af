"""The standard streams, reserved for the protocol. Threads read and write them, so the event loop never blocks."""

import asyncio
import contextlib
import os
import queue
import sys
import threading


def take_streams() -> tuple[int, int]:
    """Return private copies of stdin and stdout. A stray `print` then goes to stderr, and children read nothing."""
    sys.stdout.flush()
    descriptors = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return descriptors


class Reader(asyncio.StreamReader):
    def __init__(self, descriptor: int) -> None:
        super().__init__()
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._pump, args=(descriptor, loop), name="stdin", daemon=True).start()

    async def readexactly(self, n: int) -> bytes:
        # The previous message's handler starts first, so it sees the buffers as they were when it was sent.
        await asyncio.sleep(0)
        return await super().readexactly(n)

    def _pump(self, descriptor: int, loop: asyncio.AbstractEventLoop) -> None:
        # The loop raises RuntimeError once it is closed.
        with contextlib.suppress(RuntimeError):
            with contextlib.suppress(OSError):
                while data := os.read(descriptor, 1 << 18):
                    loop.call_soon_threadsafe(self.feed_data, data)
            loop.call_soon_threadsafe(self.feed_eof)


class Writer:
    def __init__(self, descriptor: int) -> None:
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, args=(descriptor,), name="stdout", daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> None:
        self._queue.put(data)

    def close(self) -> None:
        """Send what is left, unless the editor has stopped reading."""
        self._queue.put(None)
        self._thread.join(1)

    def _drain(self, descriptor: int) -> None:
        with contextlib.suppress(OSError):
            while (data := self._queue.get()) is not None:
                rest = memoryview(data)
                while rest:
                    rest = rest[os.write(descriptor, rest) :]
