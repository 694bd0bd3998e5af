"""The editor's folders and settings, and the application that serves them."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from galley.app.app import App
from galley.app.client import Client
from galley.app.configuration import Configuration, load_configuration
from galley.app.door import Door
from galley.app.review import Review
from galley.app.session import Session
from galley.errors import GalleyError, UsageError
from galley.lsp.editor import LspEditor
from galley.lsp.focus import Focus, Place
from galley.lsp.peer import Peer
from galley.settings import Permission, Settings


class SettingsError(UsageError):
    """A bad setting, which the user has been shown already."""


class Project:
    def __init__(
        self,
        peer: Peer,
        flags: Mapping[str, Any],
        allowed: Collection[Permission],
        on_open: Callable[[Client], None],
    ) -> None:
        """`on_open` gets each new client: there is another whenever the first folder changes."""
        self._client: Client | None = None
        self.has_stored_sessions = False
        """Whether the folder had sessions when it was opened."""
        self._on_open = on_open
        self.editor = LspEditor(peer, lambda: self.client.app.workspace)
        self.peer = peer
        self._flags = flags
        self._allowed = allowed
        self._implied_root: list[str] = []
        self._warned: set[str] = set()
        self._closing: list[asyncio.Task[None]] = []
        self._door: Door | None = None
        self.focus = Focus(peer.documents)
        self.focus.listeners.append(lambda _: self._door.touch() if self._door else None)
        peer.connection.on_notification("galley/focus", Place, self.focus.move)
        peer.documents.listeners.append(lambda path: self.app.workspace.changed(path) if self.app else None)

    @property
    def client(self) -> Client:
        if self._client is None:
            raise UsageError("No folder is open. Open one, or run the task from a saved file.")
        return self._client

    @property
    def root(self) -> str:
        return self.client.app.workspace.policy.roots[0]

    @property
    def app(self) -> App | None:
        return self._client.app if self._client else None

    @property
    def current(self) -> Session | None:
        return self._client.current if self._client else None

    @property
    def open_sessions(self) -> Mapping[str, Session]:
        return self.app.open_sessions if self.app else {}

    def covers(self, path: str) -> bool:
        """Whether a task can start from this file."""
        return not (self.app and self.peer.documents.folders and self.app.workspace.policy.refusal(path))

    def session(self, session_id: str | None) -> Session:
        session = self.client.session(session_id)
        self.client.app.watcher.start()
        return session

    def uri_of(self, shown: str) -> str:
        """The URI of a path from a proposal, which may be relative to the first folder."""
        return self.peer.documents.uri_of(os.path.normpath(os.path.join(self.root, shown)))

    def review(self, session_id: str | None) -> Review:
        return self.client.review(self.session(session_id))

    def change_settings(self, params: object) -> None:
        """Editors also send this notification with nothing for Galley in it, which must not drop the settings."""
        settings = params.get("settings") if isinstance(params, dict) else None
        if isinstance(settings, dict) and "galley" in settings:
            self.peer.options.settings = settings["galley"]
            self.refresh()

    def change_folders(self, params: lsp.DidChangeWorkspaceFoldersParams) -> None:
        self.peer.documents.remove_folders(folder.uri for folder in params.event.removed)
        self.peer.documents.add_folders(folder.uri for folder in params.event.added)
        self.refresh()

    def refresh(self) -> None:
        """Like `load`, but a bad setting is only shown, not raised."""
        with contextlib.suppress(SettingsError):
            self.load()

    def load(self, active_file: str | None = None) -> None:
        """Read the settings again. With no folder, the repository or folder of `active_file` stands in."""
        if active_file and not self.peer.documents.folders:
            self._imply_root(active_file)
        roots = list(self.peer.documents.folders) or self._implied_root
        if self.app and roots[:1] != self.app.workspace.policy.roots[:1]:
            # Sessions, trust and relative paths all belong to the first folder.
            self._close_app()
        if not roots:
            return
        try:
            configuration = load_configuration(roots[0], self._editor_settings(), self._flags)
        except UsageError as error:
            self._configure(roots, Configuration(self._client.settings if self._client else Settings()))
            self.peer.connection.show(str(error), lsp.MessageType.Error)
            raise SettingsError(str(error)) from error
        self._configure(roots, configuration)
        for warning in configuration.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self.peer.connection.show(warning, lsp.MessageType.Warning)

    async def close(self) -> None:
        self._close_app()
        await asyncio.gather(*self._closing)

    def _close_app(self) -> None:
        async def close(door: Door, app: App) -> None:
            await door.close()
            await app.close()

        if self._door and self.app:
            self._closing.append(asyncio.create_task(close(self._door, self.app)))
        self._client = self._door = None

    def _configure(self, roots: list[str], configuration: Configuration) -> None:
        secret_paths = configuration.settings.secret_paths
        if client := self._client:
            if (roots, secret_paths) != (client.app.workspace.policy.roots, client.settings.secret_paths):
                client.app.change_folders(roots, secret_paths)
            client.configuration = configuration
            return
        app = App(roots, secret_paths, buffers=self.peer.documents.buffers)
        self._client = Client(app, configuration, editor=self.editor, allowed=self._allowed)
        self.has_stored_sessions = bool(app.store.ids())
        self._on_open(self._client)
        self._door = Door(
            self._client, self.peer.quirks.name, self.refresh, lambda task: self.focus.add_to(task, app)
        )
        self._client.model.warm_up()

    def _imply_root(self, path: str) -> None:
        if self.app and self._implied_root and self.app.workspace.policy.root_of(path):
            return
        if any(session.runner.running for session in self.open_sessions.values()):
            raise GalleyError(f"A run is under way in another folder than that of {path}. Cancel it first.")
        # A repository of dotfiles must not make the whole home folder the workspace.
        above = [folder for folder in Path(path).parents if not Path.home().is_relative_to(folder)]
        root = next((folder for folder in above if (folder / ".git").exists()), Path(path).parent)
        if root.is_dir():
            self._implied_root = [str(root)]

    def _editor_settings(self) -> Mapping[str, Any]:
        settings = self.peer.options.settings or {}
        if not isinstance(settings, dict):
            raise UsageError("Galley's settings in the editor must be an object of keys and values.")
        return settings
