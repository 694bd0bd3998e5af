"""The application: one workspace and its sessions. A front makes one, calls it, and listens to its events."""

import asyncio
import logging
from collections.abc import Callable, Collection, Sequence

from galley.app.configuration import Configuration
from galley.app.items import Update
from galley.app.services import Services
from galley.app.session import Session
from galley.apply.editor import Editor, NoEditor
from galley.errors import GalleyError, UsageError
from galley.events import Event
from galley.intel.repository_map import RepositoryMap
from galley.mcp.servers import McpServers
from galley.model.client import AnthropicModel, client_settings
from galley.model.types import Model
from galley.settings import Permission, Settings
from galley.store.memory import Memory
from galley.store.sessions import SessionStore, SessionSummary
from galley.workspace.policy import PathPolicy
from galley.workspace.watcher import Watcher
from galley.workspace.workspace import Workspace

log = logging.getLogger(__name__)

WARM_SESSIONS = 3
"""Older ones give up their sandbox, which may be a copy of the project, until their next run."""


class App:
    def __init__(
        self,
        roots: Sequence[str],
        configuration: Configuration,
        *,
        editor: Editor | None = None,
        interactive: bool = True,
        allowed: Collection[Permission] = (),
        make_model: Callable[[Settings], Model] = AnthropicModel,
        store: SessionStore | None = None,
    ) -> None:
        """Without `interactive`, every question goes unanswered. `allowed` approves in advance."""
        self.workspace = Workspace(PathPolicy(roots, configuration.settings.secret_paths))
        self.current: Session | None = None
        """The session that was used last."""
        self.open_sessions: dict[str, Session] = {}
        self._make_model = make_model
        self._models = [make_model(configuration.settings)]
        root = self.workspace.policy.roots[0]
        self._services = Services(
            configuration=configuration,
            workspace=self.workspace,
            watcher=Watcher(self.workspace),
            model=self._models[0],
            store=store or SessionStore(root),
            memory=Memory(root),
            mcp=McpServers(root),
            repository_map=RepositoryMap(self.workspace),
            editor=editor or NoEditor(),
            interactive=interactive,
            allowed=allowed,
        )

    @property
    def settings(self) -> Settings:
        return self._services.settings

    def subscribe(self, listener: Callable[[Event], None]) -> None:
        """`listener` gets every session's events on the event loop, and must be quick.

        If it raises, the run under way fails, since the user may no longer see it. Nothing else is cut short.
        """
        self._listen(lambda event, _: listener(event))

    def follow(self, listener: Callable[[Update], None]) -> None:
        """Like `subscribe`, for the changes to every session's transcript."""
        self._listen(lambda _, update: listener(update) if update else None)

    def _listen(self, listener: Callable[[Event, Update | None], None]) -> None:
        def guarded(event: Event, update: Update | None) -> None:
            # What a session emits as it opens, such as the end of a run that crashed, belongs to its past.
            if (session := self.open_sessions.get(event.session)) is None:
                return
            try:
                listener(event, update)
            except Exception as error:
                log.debug("A listener failed", exc_info=True)
                fault = GalleyError(f"Galley could not show its work, and the draft is kept: {error!r}")
                if session.running:
                    session.abort(fault)
                else:
                    log.warning("%s", fault)

        self._services.listeners.append(guarded)

    def warm_up(self) -> None:
        """Start loading the SDK in the background. It needs no event loop."""
        self._services.model.warm_up()

    def map_workspace(self) -> None:
        """Start on the repository map, for a front whose first task comes later."""
        self._services.repository_map.warm_up()

    def watch(self) -> None:
        """Keep proposals and checks current as files change on disk. Correctness does not depend on it."""
        self._services.watcher.start()

    def configure(self, configuration: Configuration, roots: Sequence[str] | None = None) -> None:
        """New settings or folders. A run under way keeps its settings."""
        services, settings = self._services, configuration.settings
        policy = self.workspace.policy
        if client_settings(settings) != client_settings(services.settings):
            # A run under way may still be using the old one.
            self._models.append(self._make_model(settings))
            services.model = self._models[-1]
        if roots or settings.secret_paths != services.settings.secret_paths:
            self.workspace.policy = PathPolicy(roots or policy.roots, settings.secret_paths)
            services.watcher.wake()
        services.configuration = configuration

    def new_session(self) -> Session:
        return self._open(SessionStore.new_id())

    def session(self, session_id: str | None = None) -> Session:
        """The session with that id, resumed if need be. By default, the one used last."""
        if session_id is None:
            if self.current is None:
                raise UsageError("There is no session yet. Run a task first.")
        elif session_id in self.open_sessions:
            self.current = self.open_sessions[session_id]
        else:
            self._services.store.find(session_id)
            return self._open(session_id)
        return self.current

    def latest_session(self) -> Session:
        """The workspace's most recently used session, from this process or an earlier one."""
        if ids := self._services.store.ids():
            return self.session(ids[0])
        raise UsageError("This workspace has no session to continue. Run a task first.")

    def has_sessions(self) -> bool:
        return bool(self._services.store.ids())

    async def sessions(self) -> list[SessionSummary]:
        summaries = await asyncio.to_thread(self._services.store.summaries)
        for summary in summaries:
            session = self.open_sessions.get(summary.session)
            summary.running = session is not None and session.running
        return summaries

    async def delete_session(self, session_id: str) -> None:
        if session := self.open_sessions.get(session_id):
            if session.running:
                raise GalleyError("Cancel the run before you delete its session.")
            del self.open_sessions[session_id]
            self.current = None if self.current is session else self.current
            await session.close()
        self._services.store.delete(session_id)

    async def close(self) -> None:
        """Cancel what runs, and end every process that was started."""
        await asyncio.gather(*(session.close() for session in self.open_sessions.values()))
        services = self._services
        models = (model.close() for model in self._models)
        await asyncio.gather(
            services.watcher.close(), services.mcp.close(), services.repository_map.close(), *models
        )

    def _open(self, session_id: str) -> Session:
        used = {each: each.last_run.time for each in self.open_sessions.values() if each.last_run}
        for session in sorted(used, key=used.__getitem__)[:-WARM_SESSIONS]:
            session.rest()
        self.current = self.open_sessions[session_id] = Session(self._services, session_id)
        return self.current
