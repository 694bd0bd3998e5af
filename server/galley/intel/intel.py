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


class Intel:
    def __init__(
        self,
        files: DraftTransaction,
        emit: Emit,
        settings: Settings,
        sandbox: Sandbox | None,
        trusted: bool,
        shared_map: RepositoryMap | None = None,
    ) -> None:
        """Without a sandbox there are no servers. `shared_map` is older than the session, and its owner closes it."""
        self.servers = ServerPool(files.workspace, settings, sandbox, trusted, emit)
        self.parser = Parser()
        self.problems = ProblemReporter(self.servers, self.parser, files, emit)
        self._map = shared_map or RepositoryMap(files.workspace)
        self._owns_map = shared_map is None

    def snapshot(self, view: View) -> Snapshot:
        return Snapshot.of(view, self.parser)

    def warm_up(self) -> None:
        self._map.warm_up()

    def repository_map(self) -> str:
        """Empty until it is ready."""
        return self._map.text

    async def close(self) -> None:
        await self.problems.close()
        await self.servers.close()
        await self.parser.close()
        if self._owns_map:
            await self._map.close()
