"""The application: one workspace, and the sessions that all its clients share."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence

from galley.agent.skills import prompt_names
from galley.app.client import Client
from galley.app.items import Update
from galley.app.questions import Grants
from galley.app.session import Session
from galley.errors import GalleyError
from galley.events import Event
from galley.mcp.servers import McpServers
from galley.model.client import AnthropicModel, client_settings
from galley.model.credentials import KEY, current_credentials
from galley.settings import Settings
from galley.store.memory import Memory
from galley.store.sessions import SessionStore, SessionSummary
from galley.telemetry.export import Exporter
from galley.workspace.buffer import Buffer
from galley.workspace.known_secrets import values_of
from galley.workspace.listing import list_files
from galley.workspace.policy import PathPolicy
from galley.workspace.watcher import Watcher
from galley.workspace.workspace import Workspace

MAX_PATHS = 50_000
IDLE_SESSIONS = 3
"""How many stay open, with their sandboxes. The others are closed, and resumed from their logs when needed."""


class App:
    def __init__(
        self,
        roots: Sequence[str],
        secret_paths: Sequence[str],
        *,
        buffers: dict[str, Buffer] | None = None,
        make_model: Callable[[Settings], AnthropicModel] = AnthropicModel,
        store: SessionStore | None = None,
    ) -> None:
        """`buffers` are those of an editor that keeps them current by itself."""
        self.workspace = Workspace(PathPolicy(roots, secret_paths), buffers)
        root = self.workspace.policy.roots[0]
        self.watcher = Watcher(self.workspace)
        self.store = store or SessionStore(root)
        self.memory = Memory(root)
        self.mcp = McpServers(root)
        self.clients: list[Client] = []
        self.open_sessions: dict[str, Session] = {}
        """The one that was used last comes last."""
        self.grants: defaultdict[str, Grants] = defaultdict(dict)
        """What the user allowed for each session. It outlasts the closing of an idle one."""
        self._make_model = make_model
        self._models: dict[object, AnthropicModel] = {}
        self._telemetry = Exporter(self.workspace.redactor)
        self._closing: set[asyncio.Task[None]] = set()

    def model_for(self, settings: Settings) -> AnthropicModel:
        """Clients with the same settings and credentials share one, and so its connection."""
        credentials = current_credentials()
        if (key := (client_settings(settings), credentials)) not in self._models:
            self.workspace.redactor.add(values_of({KEY: credentials.api_key or ""}))
            self._models[key] = self._make_model(settings)
        return self._models[key]

    def change_folders(self, roots: Sequence[str], secret_paths: Sequence[str]) -> None:
        self.workspace.set_policy(PathPolicy(roots, secret_paths))
        self.watcher.wake()

    def publish(self, event: Event, update: Update | None) -> None:
        # What a session emits as it opens, such as the end of a run that crashed, belongs to its past.
        if session := self.open_sessions.get(event.session):
            if session.runner.client:
                self._telemetry.observe(event, session.runner.client.settings)
            for client in list(self.clients) if event.shown else ():
                client.notify(event, update)

    def open_session(self, session_id: str | None) -> Session:
        """The session with that id, resumed if need be, or else a new one."""
        if session_id is None:
            session = Session(self, SessionStore.new_id())
        elif session_id in self.open_sessions:
            session = self.open_sessions.pop(session_id)
        else:
            self.store.find(session_id)
            session = Session(self, session_id)
        in_use = {client.current for client in self.clients}
        idle = [each for each in self.open_sessions.values() if each.is_idle and each not in in_use]
        for each in idle[:-IDLE_SESSIONS]:
            self._put_away(each)
        self.open_sessions[session.id] = session
        return session

    def prompt_names(self) -> list[str]:
        """The user's reusable prompts, which a front can offer after `/`."""
        return prompt_names(self.workspace)

    async def paths(self) -> list[str]:
        """The workspace's files as the user names them, without ignored and secret ones."""
        policy = self.workspace.policy
        paths = (await list_files(policy.roots)).paths[:MAX_PATHS]
        return await asyncio.to_thread(sorted, (policy.display(p) for p in paths if not policy.refusal(p)))

    async def sessions(self) -> list[SessionSummary]:
        summaries = await asyncio.to_thread(self.store.summaries)
        for summary in summaries:
            session = self.open_sessions.get(summary.session)
            summary.running = session is not None and session.runner.running
        return summaries

    async def close_session(self, session_id: str) -> None:
        """Cancel its work, and let another process open it."""
        if session := self.open_sessions.get(session_id):
            await session.stop(closing=True)
            if session_id in self.open_sessions:
                await self._put_away(session)

    async def delete_session(self, session_id: str) -> None:
        if (session := self.open_sessions.get(session_id)) and session.runner.running:
            raise GalleyError("Cancel the run before you delete its session.")
        await self.close_session(session_id)
        self.store.delete(session_id)

    async def close(self) -> None:
        """Cancel what runs, and end every process that was started."""
        await asyncio.gather(*self._closing, *map(self.close_session, self.open_sessions))
        models = (model.close() for model in self._models.values())
        await asyncio.gather(self.watcher.close(), self.mcp.close(), *models)

    def _put_away(self, session: Session) -> asyncio.Task[None]:
        """Close an idle session. It can be opened again at once, while the result ends its processes."""
        del self.open_sessions[session.id]
        for client in self.clients:
            client.current = None if client.current is session else client.current
        closing = session.close()
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
        return closing
