"""Heavy libraries are imported in a thread, so that the event loop goes on."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class Loading(Generic[T]):
    """A value made once, in a thread that does not hold up the exit. After a failure it is tried again."""

    def __init__(self, make: Callable[[], T]) -> None:
        self.value: T | None = None
        self._make = make
        self._future: Future[T] | None = None
        self._lock = threading.Lock()

    def start(self) -> Future[T]:
        with self._lock:
            if self._future is None or (self._future.done() and self._future.exception()):
                self._future = Future()
                # Once running it cannot be cancelled, so one waiter that gives up does not fail the others.
                self._future.set_running_or_notify_cancel()
                threading.Thread(target=self._run, args=(self._future,), name="import", daemon=True).start()
            return self._future

    async def get(self) -> T:
        if self.value is not None:
            return self.value
        return await asyncio.wrap_future(self.start())

    def _run(self, future: Future[T]) -> None:
        try:
            self.value = self._make()
        except Exception as error:  # noqa: BLE001 - raised again in whoever waits
            future.set_exception(error)
        else:
            future.set_result(self.value)
