"""Noticing that the editor has died while some other process still holds our input open."""

import asyncio
import contextlib
import threading
from collections.abc import Callable

import psutil


def when_gone(process_id: int, callback: Callable[[], None]) -> None:
    """Call back when that process ends, if it is an ancestor. An id from outside a container may be anyone's."""
    loop = asyncio.get_running_loop()

    def wait(editor: psutil.Process) -> None:
        # The loop raises RuntimeError once it is closed.
        with contextlib.suppress(psutil.Error, OSError, RuntimeError):
            editor.wait()
            loop.call_soon_threadsafe(callback)

    with contextlib.suppress(psutil.Error):
        for ancestor in psutil.Process().parents():
            if ancestor.pid == process_id:
                threading.Thread(target=wait, args=(ancestor,), name="editor", daemon=True).start()
