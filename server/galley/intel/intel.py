"""A session's code intelligence: the one way in for the supervisor and the tools."""

from typing import TYPE_CHECKING

from galley.draft.files import DraftFiles
from galley.events import Emit
from galley.intel.repository_map import RepositoryMap
from galley.settings import Settings
from galley.workspace.workspace import Workspace

if TYPE_CHECKING:
    from galley.sandbox.sandbox import Sandbox


class Intel:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        sandbox: "Sandbox",
        trusted: bool,
        shared_map: RepositoryMap | None = None,
    ) -> None:
        """`shared_map` is one that was started before this session, and that its owner closes."""
        self._map = shared_map or RepositoryMap(workspace)
        self._owns_map = shared_map is None

    def warm_up(self) -> None:
        self._map.warm_up()

    def repository_map(self) -> str:
        """Empty until it is ready."""
        return self._map.text

    async def news(self, files: DraftFiles, emit: Emit) -> str:
        return ""

    async def settle(self, files: DraftFiles, emit: Emit) -> str:
        return ""

    async def close(self) -> None:
        if self._owns_map:
            await self._map.close()
