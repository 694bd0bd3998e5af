"""What one session's tools work with, and its upkeep from run to run."""

import asyncio
from collections.abc import Hashable
from pathlib import Path

from galley.agent.agent import MAX_OUTPUT_CHARACTERS
from galley.app.services import Services
from galley.draft.transaction import DraftTransaction
from galley.events import DraftChanged, Emit, Event, Rewound, RunFinished
from galley.intel.intel import Intel
from galley.sandbox.sandbox import Sandbox
from galley.settings import Mode
from galley.tools.context import Context, User
from galley.web.web import Web


class Toolbox:
    def __init__(self, services: Services, files: DraftTransaction, user: User, emit: Emit) -> None:
        self._sent: set[Hashable] = set()
        self._services = services
        self._files = files
        self._user = user
        self._emit = emit
        self._documents: dict[str, Path] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._equip()

    def context(self, mode: Mode) -> Context:
        """The context of one run, under the settings as they are now."""
        services = self._services
        if services.configuration != self._configuration:
            self.renew()
        self._is_used = True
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
            output_limit=MAX_OUTPUT_CHARACTERS,
            call_id="",
            reply_confirmed=_no_reply,
        )

    def observe(self, event: Event) -> None:
        # A run that was stopped may have been in the middle of a read.
        if isinstance(event, Rewound) or (isinstance(event, RunFinished) and event.outcome != "done"):
            self._sent.clear()
        elif isinstance(event, DraftChanged):
            self._intel.draft_changed()
        if isinstance(event, RunFinished):
            self._sandbox.rest()

    def renew(self) -> None:
        """Put a sandbox and language servers that have not started yet in place of the old ones."""
        if self._is_used:
            closing = asyncio.create_task(_close(self._intel, self._sandbox))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
        self._equip()

    async def close(self) -> None:
        await asyncio.gather(*self._closing, _close(self._intel, self._sandbox))

    def _equip(self) -> None:
        services = self._services
        self._configuration, self._is_used = services.configuration, False
        self._sandbox = Sandbox(services.workspace, services.settings)
        self._intel = Intel(
            services.workspace,
            services.settings,
            self._sandbox,
            self._configuration.trusted,
            services.repository_map,
        )


async def _close(intel: Intel, sandbox: Sandbox) -> None:
    # Language servers run in the sandbox, so they go first.
    await intel.close()
    await sandbox.close()


async def _no_reply() -> None:
    """Outside a step there is no reply to wait for."""
