"""The lifecycle of one language server: started on demand, confined or trusted, and stopped when idle."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from typing import TypeVar

from galley.errors import GalleyError
from galley.intel.catalog import Profile, project_folders
from galley.intel.grammars import extension_of
from galley.intel.json_rpc import JsonRpc, RefusalError, ServerError
from galley.intel.lsp_client import LspClient
from galley.intel.snapshot import Snapshot
from galley.sandbox.environment import environment
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.types import Launch
from galley.workspace.environ import environ
from galley.workspace.listing import list_files
from galley.workspace.workspace import Workspace

IDLE_SECONDS = 300.0
HUNG_SECONDS = 300.0
MAX_FAILURES = 3
MAX_DISK_CHANGES = 1000
"""After more changes than this, the server is restarted instead of being told of each."""

_T = TypeVar("_T")
_NEEDS_TRUST = (
    "Language servers run a project's code, and cannot be confined here, so Galley starts none. "
    "For type errors, exact references and renames, run `galley trust` in this project."
)


class ServerProcess:
    def __init__(
        self,
        profile: Profile,
        workspace: Workspace,
        sandbox: Sandbox,
        trusted: bool,
        warn: Callable[[str], None],
    ) -> None:
        self.profile = profile
        self.is_warm = False
        """True once it is running and has answered a request."""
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
        self._tasks: set[asyncio.Task[None]] = set()
        self._task: asyncio.Task[None] | None = None
        self._client: asyncio.Future[LspClient | None] | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._failures = 0
        self._changed: set[str] = set()
        self._blanks: dict[str, str] = {}
        self._packages = sandbox.packages
        self._is_confined = False

    def cannot_see(self, message: str) -> bool:
        """Whether a diagnostic is about an installed package that this server is not shown.

        An unconfined server would run a package's code with the user's rights.
        """
        return not self._is_confined and self._sandbox.packages.explain(message)

    def serves(self, path: str) -> bool:
        return extension_of(path) in self.profile.extensions

    def note_change(self, path: str) -> None:
        if self._task:
            self._changed.add(path)

    @contextlib.asynccontextmanager
    async def use(self) -> AsyncIterator[LspClient]:
        """Lend the running server to one caller at a time, since each opens different texts in it."""
        self._wanted += 1
        if self._background and not self._background.expired():
            self._background.reschedule(0)
        try:
            async with self._turn, self._supervised() as client:
                yield client
        finally:
            self._wanted -= 1

    async def in_background(self, job: Callable[[LspClient], Awaitable[_T]]) -> _T:
        """Run a job at low priority: a call of `use` interrupts it, and it starts again afterwards."""
        while True:
            # The lock is fair, so asking for it again goes to the end of the queue.
            async with self._turn:
                if self._wanted:
                    await asyncio.sleep(0)
                    continue
                try:
                    async with asyncio.timeout(None) as self._background, self._supervised() as client:
                        return await job(client)
                except TimeoutError:
                    continue
                finally:
                    self._background = None

    @contextlib.asynccontextmanager
    async def _supervised(self) -> AsyncIterator[LspClient]:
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

    async def show(self, client: LspClient, snapshot: Snapshot, paths: Collection[str]) -> dict[str, str]:
        """Open these files and all that differ from the disk, and return their texts.

        LSP cannot hide a file that is on disk, so a deleted or secret one is opened as empty.
        """
        texts = await snapshot.sources(paths)
        unsaved = {path: snapshot.source(path) or "" for path in snapshot.overlay if self.serves(path)}
        client.show(texts | unsaved | self._blanks, unsaved | self._blanks)
        return texts | unsaved

    async def close(self) -> None:
        self.unusable = "The session is closing."
        if self._idle:
            self._idle.cancel()
        self._stop()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _running(self) -> LspClient:
        if self._task and self._task.done() and self.is_warm:
            self._failed("has stopped")
        if self.unusable:
            raise GalleyError(self.unusable)
        # The editor may have opened or closed a folder.
        if (
            len(self._changed) > MAX_DISK_CHANGES
            or self._policy is not self._workspace.policy
            or self._is_behind()
        ):
            self._policy = self._workspace.policy
            self._stop()
        if not self._client:
            self._client = asyncio.get_running_loop().create_future()
            self._task = asyncio.create_task(self._run(self._client), name=self.profile.name)
            self._tasks.add(self._task)
            self._task.add_done_callback(self._tasks.discard)
        # A caller that gives up leaves it starting, for the next one.
        client = await asyncio.shield(self._client)
        if client is None:
            raise GalleyError(self.unusable) if self.unusable else ServerError("could not start")
        secret = self._workspace.policy.secrets.covers
        changed, self._changed = self._changed, set()
        self._blanks |= {path: "" for path in changed if self.serves(path) and secret(path)}
        client.notify_disk_changes(changed - self._blanks.keys())
        return client

    def _is_behind(self) -> bool:
        """Whether it must restart to see an install, or a saved file under the overlay that shows an install."""
        if not self._is_confined:
            return False
        is_overlaid = any(map(self._policy.root_of, self._packages.leftovers))
        is_saved = is_overlaid and not all(map(self._workspace.is_unsaved, self._changed))
        return is_saved or self._packages is not self._sandbox.packages

    async def _run(self, started: asyncio.Future[LspClient | None]) -> None:
        client = LspClient(self.profile, self._workspace.policy.roots)
        try:
            async with self._launch() as launch:
                client.connection = await JsonRpc.open(launch, client.handle)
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
        path = os.pathsep.join([*project_folders(root), environ().get("PATH", os.defpath)])
        # The programs that set up the confinement must not come from the project, so PATH changes after them.
        async with self._sandbox.confined(["/usr/bin/env", f"PATH={path}", *argv], root) as launch:
            self._is_confined, self._packages = launch is not None, self._sandbox.packages
            if launch:
                yield launch
            elif self._trusted:
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as builds:
                    variables = {"PATH": path, "CARGO_TARGET_DIR": builds, "PYTHONDONTWRITEBYTECODE": "1"}
                    yield Launch([*argv], environment() | variables, root)
            else:
                raise GalleyError(_NEEDS_TRUST)

    async def _secret_sources(self) -> list[str]:
        """The secret source files. They are opened as empty, since an error elsewhere can quote a constant."""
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
        if self._task:
            self._task.cancel()
        self._task = self._client = None
        self.is_warm = self._is_confined = False
        self._changed.clear()
