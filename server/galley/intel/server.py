"""The life of one language server: started when needed, confined or trusted, and ended when idle."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from galley.errors import GalleyError
from galley.intel.catalog import Profile, project_folders
from galley.intel.client import Client
from galley.intel.connection import RefusalError, ServerError
from galley.intel.grammars import extension_of
from galley.intel.snapshot import Snapshot
from galley.sandbox.environment import environment
from galley.sandbox.types import Launch
from galley.workspace.listing import list_files
from galley.workspace.workspace import Workspace

if TYPE_CHECKING:
    from galley.sandbox.sandbox import Sandbox

IDLE_SECONDS = 300.0
HUNG_SECONDS = 300.0
MAX_FAILURES = 3
MAX_DISK_CHANGES = 5000
CHANGES_AT_ONCE = 50

_T = TypeVar("_T")
_NEEDS_TRUST = (
    "Language servers run a project's code, and cannot be confined here, so Galley starts none. "
    "For type errors, exact references and renames, run `galley trust` in this project."
)


class Server:
    def __init__(
        self,
        profile: Profile,
        workspace: Workspace,
        sandbox: "Sandbox",
        trusted: bool,
        warn: Callable[[str], None],
    ) -> None:
        self.profile = profile
        self.is_warm = False
        """It is running, and has answered something."""
        self.unusable = ""
        """Why it will not be started again, as a sentence."""
        self._workspace = workspace
        self._policy = workspace.policy
        self._sandbox = sandbox
        self._trusted = trusted
        self._warn = warn
        self._turn = asyncio.Lock()
        self._wanted = 0
        self._background: asyncio.Timeout | None = None
        self._lives: set[asyncio.Task[None]] = set()
        self._life: asyncio.Task[None] | None = None
        self._client: asyncio.Future[Client | None] | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._failures = 0
        self._changed: set[str] = set()
        self._blanks: dict[str, str] = {}

    def serves(self, path: str) -> bool:
        return extension_of(path) in self.profile.extensions

    def note_change(self, path: str) -> None:
        if self._life:
            self._changed.add(path)

    @contextlib.asynccontextmanager
    async def use(self) -> AsyncIterator[Client]:
        """The running server, for one caller at a time, since each shows it other texts."""
        self._wanted += 1
        if self._background and not self._background.expired():
            self._background.reschedule(0)
        try:
            async with self._turn, self._watched() as client:
                yield client
        finally:
            self._wanted -= 1

    async def in_background(self, job: Callable[[Client], Awaitable[_T]]) -> _T:
        """The job gives way to whoever calls `use`, and then starts again."""
        while True:
            # The lock is fair, so asking for it again goes to the end of the queue.
            async with self._turn:
                if self._wanted:
                    await asyncio.sleep(0)
                    continue
                try:
                    async with asyncio.timeout(None) as self._background, self._watched() as client:
                        return await job(client)
                except TimeoutError:
                    continue
                finally:
                    self._background = None

    @contextlib.asynccontextmanager
    async def _watched(self) -> AsyncIterator[Client]:
        if self._idle:
            self._idle.cancel()
        try:
            async with asyncio.timeout(HUNG_SECONDS):
                yield await self._running()
            self.is_warm = True
        except RefusalError as error:
            raise GalleyError(f"{self.profile.name} {error}") from error
        except (ServerError, TimeoutError) as error:
            raise self._failed(str(error) or "does not answer") from error
        finally:
            self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._stop)

    async def show(self, client: Client, snapshot: Snapshot, paths: Iterable[str]) -> dict[str, str]:
        """Open these files and all that differ from the disk, and return their texts.

        LSP cannot hide a file that is on disk, so a deleted or secret one is opened as empty.
        """
        texts = await snapshot.sources(paths)
        unsaved = {path: snapshot.source(path) or "" for path in snapshot.overlay if self.serves(path)}
        await client.show(texts | unsaved | self._blanks, unsaved | self._blanks)
        return texts | unsaved

    async def close(self) -> None:
        self.unusable = "The session is closing."
        if self._idle:
            self._idle.cancel()
        self._stop()
        if self._lives:
            await asyncio.wait(self._lives)

    async def _running(self) -> Client:
        if self._life and self._life.done() and self.is_warm:
            self._failed("has stopped")
        if self.unusable:
            raise GalleyError(self.unusable)
        # The editor may have opened or closed a folder.
        if len(self._changed) > MAX_DISK_CHANGES or self._policy is not self._workspace.policy:
            self._policy = self._workspace.policy
            self._stop()
        if not self._client:
            self._client = asyncio.get_running_loop().create_future()
            self._life = asyncio.create_task(self._live(self._client), name=self.profile.name)
            self._lives.add(self._life)
            self._life.add_done_callback(self._lives.discard)
        # A caller that gives up leaves it starting, for the next one.
        client = await asyncio.shield(self._client)
        if client is None:
            raise GalleyError(self.unusable) if self.unusable else ServerError("could not start")
        secret = self._workspace.policy.secrets.covers
        while changed := {*islice(self._changed, CHANGES_AT_ONCE)}:
            self._changed -= changed
            self._blanks |= {path: "" for path in changed if self.serves(path) and secret(path)}
            client.tell_of_disk(changed - self._blanks.keys())
            await asyncio.sleep(0)
        return client

    async def _live(self, started: asyncio.Future[Client | None]) -> None:
        client = Client(self.profile, self._workspace.policy.roots)
        try:
            async with self._launch() as launch:
                await client.start(launch)
                try:
                    self._blanks = dict.fromkeys(await self._secret_sources(), "")
                    await client.initialize()
                    started.set_result(client)
                    await asyncio.wait([client.connection.ended])
                finally:
                    await client.connection.close()
        except ServerError as error:
            # It would fail to start in the same way again.
            self._give_up(f"The language server {self.profile.name} {error}, so Galley goes on without it.")
        except GalleyError as error:
            self._give_up(str(error))
        finally:
            if not started.done():
                started.set_result(None)

    @contextlib.asynccontextmanager
    async def _launch(self) -> AsyncIterator[Launch]:
        argv, root = self.profile.argv, self._workspace.policy.roots[0]
        if not os.path.isfile(argv[0]):
            raise ServerError(f"was not found as {argv[0]}")
        # A server asks the `python` or `node` on its PATH where the dependencies are.
        path = os.pathsep.join([*project_folders(root), os.environ.get("PATH", os.defpath)])
        # The programs that set up the confinement must not come from the project, so PATH changes after them.
        async with self._sandbox.confined(["/usr/bin/env", f"PATH={path}", *argv], root) as launch:
            if launch:
                yield launch
            elif self._trusted:
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as builds:
                    variables = {"PATH": path, "CARGO_TARGET_DIR": builds, "PYTHONDONTWRITEBYTECODE": "1"}
                    yield Launch([*argv], environment() | variables, root)
            else:
                raise GalleyError(_NEEDS_TRUST)

    async def _secret_sources(self) -> list[str]:
        """These are shown as empty, since a type error elsewhere can quote a constant's value."""
        if self.profile.is_linter:
            return []
        policy = self._workspace.policy
        options = ["--no-ignore", "--glob=!{node_modules,site-packages,target}/", "--type=served"]
        options[:0] = [f"--type-add=served:*{each}" for each in self.profile.extensions]
        listing = await list_files(policy.roots, options=options)
        return await asyncio.to_thread(lambda: [*filter(policy.secrets.covers, listing.paths)])

    def _failed(self, reason: str) -> GalleyError:
        self._stop()
        self._failures += 1
        if self._failures == MAX_FAILURES:
            self._give_up(
                f"The language server {self.profile.name} keeps failing, so Galley goes on without it."
            )
        return GalleyError(f"The language server {self.profile.name} {reason}.")

    def _give_up(self, reason: str) -> None:
        self.unusable = reason
        self._warn(reason)

    def _stop(self) -> None:
        if self._life:
            self._life.cancel()
        self._life = self._client = None
        self.is_warm = False
        self._changed.clear()
