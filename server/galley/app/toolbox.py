"""What one session's tools work with, and its upkeep from run to run."""

import asyncio
from collections.abc import Coroutine, Hashable
from pathlib import Path
from typing import TYPE_CHECKING

from galley.agent.agent import MAX_OUTPUT_CHARACTERS
from galley.app.configuration import Configuration
from galley.events import DraftChanged, Event, IgnoredWritten, Rewound, RunFinished
from galley.intel.intel import Intel
from galley.sandbox.files.backend import dropped_notes
from galley.sandbox.leftovers import stored_folders
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.scratch import remove
from galley.settings import Mode, Settings
from galley.tools.commands import Asked, Commands
from galley.tools.context import Context
from galley.tools.grants import Grants
from galley.web.web import Web
from galley.workspace.environ import environ

if TYPE_CHECKING:
    from galley.app.client import Client
    from galley.app.session import Session


class Toolbox:
    def __init__(self, session: "Session") -> None:
        self._app, self._files, self._user, self._journal = (
            session.app,
            session.files,
            session.questions,
            session.journal,
        )
        self._configuration = Configuration(Settings())
        self._session = session
        self._sent: set[Hashable] = set()
        self._documents: dict[str, Path] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._ignored: dict[str, None] = {}
        """What commands left, until the model is told that they are gone."""
        self._notes: list[str] = []
        self._asked = Asked()
        self._grants = Grants(self._user)
        self._new_sandbox()
        self._new_intel()

    def _new_sandbox(self) -> None:
        self._sandbox_inputs, self._is_used = self._inputs(), False
        self._sandbox = Sandbox(self._app.workspace, self._configuration.settings, self._session.id)

    def _new_intel(self) -> None:
        self._intel = Intel(
            self._files,
            self._journal.emit,
            self._configuration.settings,
            self._sandbox,
            self._configuration.trusted,
        )

    def commands(self, client: "Client") -> Commands:
        """The way to run commands, under the client's settings as they are now."""
        before, self._configuration = self._configuration, client.configuration_for(self._session)
        if self._inputs() != self._sandbox_inputs:
            self._renew()
        elif before != self._configuration:
            self._retire(self._intel.close())
            self._new_intel()
        if self._ignored and not (self._is_used or stored_folders(self._session.id)):
            self._notes += dropped_notes(self._ignored, self._app.workspace.policy)
            self._ignored = {}
        self._is_used = True
        outputs = self._journal.outputs
        return Commands(
            self._sandbox,
            self._user,
            self._configuration.settings,
            self._app.workspace,
            outputs,
            self._notes,
            self._grants,
            self._session.jobs,
            self._asked,
            self._configuration.settings.checks if self._configuration.has_own_checks else (),
        )

    def context(self, client: "Client", mode: Mode) -> Context:
        """The context of one run, under the settings as they are now."""
        return Context(
            settings=client.configuration_for(self._session).settings,
            mode=mode,
            files=self._files,
            user=self._user,
            emit=self._journal.emit,
            commands=self.commands(client),
            outputs=self._journal.outputs,
            intel=self._intel,
            memory=self._app.memory,
            mcp=self._app.mcp,
            web=Web(),
            documents=self._documents,
            sent=self._sent,
            output_limit=MAX_OUTPUT_CHARACTERS,
            call_id="",
            reply_confirmed=_no_reply,
            fetch=client.editor.fetch,
        )

    def observe(self, event: Event) -> None:
        # A run that was stopped may have been in the middle of a read.
        if isinstance(event, Rewound) or (isinstance(event, RunFinished) and event.outcome != "done"):
            self._sent.clear()
        elif isinstance(event, DraftChanged):
            self._intel.problems.follow()
        elif isinstance(event, IgnoredWritten):
            self._intel.servers.note_leftovers()
            self._ignored |= dict.fromkeys([*event.paths, *event.others])

    def _renew(self) -> None:
        """Close the sandbox and the language servers. New ones start when they are needed."""
        if self._session.jobs.any_running:
            self._retire(self._session.jobs.stop_all("stopped, since the settings for commands have changed"))
        if self._is_used:
            self._retire(_close(self._intel, self._sandbox))
        self._new_sandbox()
        self._new_intel()

    async def close(self) -> None:
        """What commands left lasts as long as the draft."""
        has_draft = bool(self._files.committed.changes)
        await asyncio.gather(*self._closing, _close(self._intel, self._sandbox, keep_leftovers=has_draft))
        for folder in () if has_draft else stored_folders(self._session.id):
            await asyncio.to_thread(remove, folder)

    def _inputs(self) -> object:
        """All that a sandbox is built from. It keeps its installs through a change of any other setting."""
        settings, policy = self._configuration.settings, self._app.workspace.policy
        return (
            environ().get("PATH"),
            settings.sandbox,
            settings.confinement,
            settings.expose,
            policy.roots,
            policy.secrets.patterns,
        )

    def _retire(self, closing: Coroutine[None, None, None]) -> None:
        self._closing.add(task := asyncio.create_task(closing))
        task.add_done_callback(self._closing.discard)


async def _close(intel: Intel, sandbox: Sandbox, *, keep_leftovers: bool = False) -> None:
    # Language servers run in the sandbox, so they go first.
    await intel.close()
    await sandbox.close(keep_leftovers=keep_leftovers)


async def _no_reply() -> None:
    """Outside a step there is no reply to wait for."""
