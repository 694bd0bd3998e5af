"""The language servers of one session."""

import asyncio
from collections.abc import Callable, Iterable

from galley.errors import GalleyError
from galley.events import Emit, Notice
from galley.intel.catalog import profiles_for
from galley.intel.grammars import extension_of
from galley.intel.server_process import ServerProcess
from galley.sandbox.sandbox import Sandbox
from galley.settings import Settings
from galley.workspace.workspace import Workspace


class ServerPool:
    def __init__(
        self, workspace: Workspace, settings: Settings, sandbox: Sandbox | None, trusted: bool, emit: Emit
    ) -> None:
        self.changes = 0
        """How often the workspace has changed since a server was first wanted."""
        self.on_change: Callable[[], None] = lambda: None
        self._workspace = workspace
        self._settings = settings
        self._sandbox = sandbox
        self._packages = sandbox and sandbox.packages
        self._trusted = trusted
        self._emit = emit
        self._by_name: dict[str, ServerProcess] = {}
        self._by_extension: dict[str, list[ServerProcess]] = {}
        self._warnings: set[str] = set()

    def of(self, path: str) -> list[ServerProcess]:
        """The servers for this kind of file, the main one first, whether or not they can be used."""
        if self._sandbox is None:
            return []
        if (extension := extension_of(path)) not in self._by_extension:
            profiles = profiles_for(
                extension, self._workspace.policy.roots[0], self._settings.language_servers
            )
            if profiles and not self._by_name:
                self._workspace.listeners.append(self._note_change)
            new = (
                ServerProcess(each, self._workspace, self._sandbox, self._trusted, self.warn)
                for each in profiles
            )
            self._by_extension[extension] = [
                self._by_name.setdefault(each.profile.name, each) for each in new
            ]
        return self._by_extension[extension]

    def main_for(self, path: str) -> ServerProcess:
        """The server that answers definitions, references and renames for this kind of file."""
        server = next((each for each in self.of(path) if not each.profile.is_linter), None)
        if server is None:
            raise GalleyError(f"No language server is installed for {extension_of(path) or 'such'} files.")
        return server

    def of_all(self, paths: Iterable[str]) -> list[ServerProcess]:
        servers = dict.fromkeys(server for path in paths for server in self.of(path))
        return sorted(servers, key=lambda each: each.profile.is_linter)

    def note_leftovers(self) -> None:
        """A command may have installed something, so that earlier findings are out of date."""
        if self._sandbox and self._packages is not self._sandbox.packages:
            self._packages, self.changes = self._sandbox.packages, self.changes + 1
            self.on_change()

    def warn(self, text: str) -> None:
        """Tell the user, once for each text."""
        if text not in self._warnings:
            self._warnings.add(text)
            self._emit(Notice(text=text, level="warning"))

    async def close(self) -> None:
        if self._note_change in self._workspace.listeners:
            self._workspace.listeners.remove(self._note_change)
        await asyncio.gather(*(server.close() for server in self._by_name.values()))

    def _note_change(self, path: str) -> None:
        self.changes += 1
        for server in self._by_name.values():
            server.note_change(path)
        self.on_change()
