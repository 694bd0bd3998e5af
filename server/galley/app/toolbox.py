"""What one session's tools work with, and its upkeep from run to run."""

from collections.abc import Awaitable, Callable, Hashable
from pathlib import Path

from galley.agent.agent import MAX_OUTPUT_CHARACTERS
from galley.app.services import Services
from galley.draft.files import DraftFiles
from galley.events import DraftChanged, Emit, Event, Rewound
from galley.intel.intel import Intel
from galley.outside.web import Web
from galley.sandbox.sandbox import Sandbox
from galley.settings import Mode
from galley.tools.context import Context, User


class Toolbox:
    def __init__(self, services: Services, files: DraftFiles, user: User, emit: Emit) -> None:
        self._sent: set[Hashable] = set()
        self._services = services
        self._files = files
        self._user = user
        self._emit = emit
        self._documents: dict[str, Path] = {}
        self._equip()

    async def context(self, mode: Mode, delegate: Callable[[Context, str], Awaitable[str]]) -> Context:
        """The context of one run, under the settings as they are now."""
        services = self._services
        if services.configuration != self._configuration:
            await self.close()
            self._equip()
        return Context(
            settings=services.settings,
            mode=mode,
            files=self._files,
            user=self._user,
            emit=self._emit,
            sandbox=self._sandbox,
            intel=self._intel,
            memory=services.memory,
            mcp=services.mcp,
            web=Web(),
            documents=self._documents,
            sent=self._sent,
            delegate=delegate,
            output_limit=MAX_OUTPUT_CHARACTERS,
            call_id="",
            reply_confirmed=_no_reply,
        )

    def observe(self, event: Event) -> None:
        if isinstance(event, Rewound):
            self._sent.clear()
        elif isinstance(event, DraftChanged):
            self._intel.draft_changed()

    async def close(self) -> None:
        # Language servers run in the sandbox, so they go first.
        await self._intel.close()
        await self._sandbox.close()

    def _equip(self) -> None:
        services = self._services
        self._configuration = services.configuration
        self._sandbox = Sandbox(services.workspace, services.settings)
        self._intel = Intel(
            services.workspace,
            services.settings,
            self._sandbox,
            self._configuration.trusted,
            services.repository_map,
        )


async def _no_reply() -> None:
    """Outside a step there is no reply to wait for."""
