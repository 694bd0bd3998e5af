"""One job: its process, its output, its ports and its files."""

import asyncio
import contextlib
import math
import os
from collections.abc import Callable
from dataclasses import replace

import psutil

from galley.errors import GalleyError
from galley.sandbox.executor import Executor
from galley.sandbox.jobs.mirror import Mirror
from galley.sandbox.jobs.preview import Relay, ports_of
from galley.sandbox.probe import Opened
from galley.sandbox.types import Command, Result, Snapshot

KEPT_BYTES = 1_000_000
MAX_CHARACTERS = 100_000_000
"""A job that has printed more is stopped, since reading it would keep a core busy for ever."""
MAX_PORTS = 8
POLL_SECONDS = 0.1, 2.0
"""How often its ports are looked up: just after its start or some output, and at the least."""


class Job:
    def __init__(self, executor: Executor, command: Command) -> None:
        """`executor` is its own, so that what it writes stays apart from the draft and from other commands."""
        self.command = command
        self._output = bytearray()
        self._printed = 0
        self.urls: dict[int, str] = {}
        """By the port on which the job listens."""
        self.has_ended = False
        self.started = asyncio.Event()
        self._executor = executor
        self._holder = command.shared.holder if command.shared and command.access == "draft" else 0
        self._relays: dict[int, Relay] = {}
        self._leader = 0
        self._mirror: Mirror | None = None
        self._stirred = asyncio.Event()

    @property
    def output(self) -> str:
        """The end of what it has printed, raw. A line that lost its start is left out, since it may split a secret."""
        text = bytes(self._output).decode(errors="replace")
        return text.partition("\n")[2] if len(self._output) == KEPT_BYTES else text

    async def run(self, snapshot: Snapshot, on_ports: Callable[[], None]) -> Result:
        """Run it to its end. Cancelling this stops it."""
        try:
            self._mirror = await self._executor.call(lambda opened: Mirror(opened.project, snapshot))
            command = replace(self.command, timeout=math.inf, on_start=self._note_start)
            async with asyncio.TaskGroup() as group:
                watching = group.create_task(self._watch(on_ports))
                result = await self._executor.run(command, snapshot, self._add_output)
                watching.cancel()
        except* GalleyError as errors:
            raise errors.exceptions[0] from None
        finally:
            self.started.set()
            self.has_ended, self._mirror, self.urls = True, None, {}
            for relay in self._relays.values():
                relay.close()
            await self._executor.close()
        return result

    async def follow(self, snapshot: Snapshot) -> None:
        """Bring its files up to date. It does nothing before the job has started, or after its end."""
        if (mirror := self._mirror) and self._leader:
            with contextlib.suppress(GalleyError):
                await self._executor.call(lambda opened: self._update(mirror, opened, snapshot))

    def _update(self, mirror: Mirror, opened: Opened, snapshot: Snapshot) -> None:
        if opened.capabilities.name == "copy":
            # The job may write to the copy's own folder, but not to the one that holds that.
            base = opened.scratch.place
            mirror.update(snapshot, lambda path: (base, os.path.relpath(opened.backend.laid_at(path), base)))
        elif root := _root_of(self._leader, opened.project.mount_roots[0]):
            mirror.update(snapshot, lambda path: (root, path.lstrip("/")))

    def _note_start(self, leader: int) -> None:
        self._leader = leader
        self.started.set()

    def _add_output(self, text: str) -> None:
        self._printed += len(text)
        self._output += text.encode(errors="replace")
        del self._output[:-KEPT_BYTES]
        self._stirred.set()

    async def _watch(self, on_ports: Callable[[], None]) -> None:
        await self.started.wait()
        pause = POLL_SECONDS[0]
        while self._printed <= MAX_CHARACTERS:
            self._stirred.clear()
            ports = dict(list((await asyncio.to_thread(ports_of, self._leader)).items())[:MAX_PORTS])
            urls = {port: await self._url(host, port) for port, host in ports.items()}
            if urls != self.urls:
                self.urls = urls
                on_ports()
            # A server that logs every request must not have its ports looked up at that rate.
            await asyncio.sleep(pause / 4)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._stirred.wait()
            pause = min(pause * 1.2, POLL_SECONDS[1])
        raise GalleyError(f"It printed over {MAX_CHARACTERS:,} characters.")

    async def _url(self, host: str, port: int) -> str:
        """A relay outlasts a restart of the server, so that the user's link goes on working."""
        if not self._holder:
            return f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        if port not in self._relays:
            if len(self._relays) == 2 * MAX_PORTS:
                self._relays.pop(next(each for each in self._relays if each not in self.urls)).close()
            self._relays[port] = Relay(self._holder)
            await self._relays[port].open()
        self._relays[port].address = host, port
        return f"http://127.0.0.1:{self._relays[port].port}/"


def _root_of(leader: int, project: str) -> str | None:
    """The root of the sandbox that `leader` started, as seen from outside. None until its project is mounted."""
    with contextlib.suppress(psutil.Error, OSError):
        for process in psutil.Process(leader).children():
            root = f"/proc/{process.pid}/root"
            # Until then, the same path leads to the user's real files.
            if os.stat(root + project).st_dev != os.stat(project).st_dev:
                return root
    return None
