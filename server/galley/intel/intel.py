"""A session's code intelligence: the one way in for the supervisor and the tools."""

from galley.draft.transaction import DraftTransaction
from galley.draft.view import View
from galley.events import Emit
from galley.intel.parsing import Parser
from galley.intel.problem_reporter import ProblemReporter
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
    ) -> None:
        """Without a sandbox there are no servers."""
        self.servers = ServerPool(files.workspace, settings, sandbox, trusted, emit)
        self.parser = Parser()
        self.problems = ProblemReporter(self.servers, self.parser, files, emit)

    def snapshot(self, view: View) -> Snapshot:
        return Snapshot.of(view, self.parser)

    async def close(self) -> None:
        await self.problems.close()
        await self.servers.close()
        await self.parser.close()
