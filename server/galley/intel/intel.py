"""A session's code intelligence: the one way in for the supervisor and the tools."""

from galley.draft.transaction import DraftTransaction
from galley.draft.view import View
from galley.events import Emit
from galley.intel.parsing import Parser
from galley.intel.problem_reporter import ProblemReporter
from galley.intel.repository_map import RepositoryMap
from galley.intel.server_pool import ServerPool
from galley.intel.snapshot import Snapshot
from galley.sandbox.sandbox import Sandbox
from galley.settings import Settings
from galley.workspace.workspace import Workspace


class Intel:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        sandbox: Sandbox | None,
        trusted: bool,
        shared_map: RepositoryMap | None = None,
    ) -> None:
        """Without a sandbox there are no servers. `shared_map` is older than the session, and its owner closes it."""
        self.servers = ServerPool(workspace, settings, sandbox, trusted)
        self.parser = Parser()
        self._problems = ProblemReporter(self.servers, self.parser)
        self._map = shared_map or RepositoryMap(workspace)
        self._owns_map = shared_map is None

    def snapshot(self, view: View) -> Snapshot:
        return Snapshot.of(view, self.parser)

    def warm_up(self) -> None:
        self._map.warm_up()

    def repository_map(self) -> str:
        """Empty until it is ready."""
        return self._map.text

    async def news(self, files: DraftTransaction, emit: Emit) -> str:
        """The draft's new errors that the model has not been told. It waits only for a warm and quick server."""
        return await self._problems.news(files, emit)

    async def settle(self, files: DraftTransaction, emit: Emit) -> str:
        """The same at the end of a run, where it waits for any server, and for longer."""
        return await self._problems.settle(files, emit)

    def draft_changed(self) -> None:
        """Keeps the proposal's errors true when the user applies or discards a part of it."""
        self._problems.follow()

    async def close(self) -> None:
        await self._problems.close()
        await self.servers.close()
        await self.parser.close()
        if self._owns_map:
            await self._map.close()
