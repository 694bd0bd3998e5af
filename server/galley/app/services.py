"""What all the sessions of one workspace share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from galley.app.configuration import Configuration
from galley.app.items import Update
from galley.apply.editor import Editor
from galley.events import Event
from galley.intel.repository_map import RepositoryMap
from galley.mcp.servers import McpServers
from galley.model.types import Model
from galley.settings import Permission, Settings
from galley.store.memory import Memory
from galley.store.sessions import SessionStore
from galley.workspace.watcher import Watcher
from galley.workspace.workspace import Workspace


@dataclass
class Services:
    configuration: Configuration
    workspace: Workspace
    watcher: Watcher
    model: Model
    store: SessionStore
    memory: Memory
    mcp: McpServers
    repository_map: RepositoryMap
    editor: Editor
    interactive: bool
    allowed: Collection[Permission]
    listeners: list[Callable[[Event, Update | None], None]] = field(default_factory=list)

    @property
    def settings(self) -> Settings:
        return self.configuration.settings
