"""The editor's folders and settings, and the application that serves them."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from galley.app.app import App
from galley.app.configuration import Configuration, load_configuration
from galley.app.session import Session
from galley.errors import GalleyError, UsageError
from galley.events import Event
from galley.insight.telemetry import attach
from galley.lsp.client import Client
from galley.lsp.editor import LspEditor
from galley.settings import Permission, Settings


class SettingsError(UsageError):
    """The user has been shown it already."""


class Project:
    def __init__(self, client: Client, flags: Mapping[str, Any], allowed: Collection[Permission]) -> None:
        self.app: App | None = None
        """None while there is no folder."""
        self.has_stored_sessions = False
        """When the folder was opened."""
        self.listeners: list[Callable[[Event], None]] = []
        self.editor = LspEditor(client, lambda: self.require_app().workspace)
        self._client = client
        self._flags = flags
        self._allowed = allowed
        self._implied_root: list[str] = []
        self._warned: set[str] = set()
        self._closing: list[asyncio.Task[None]] = []
        client.documents.listeners.append(self._buffer_changed)

    @property
    def current(self) -> Session | None:
        return self.app.current if self.app else None

    @property
    def open_sessions(self) -> Mapping[str, Session]:
        return self.app.open_sessions if self.app else {}

    def covers(self, path: str) -> bool:
        """Whether a task can start from this file."""
        return not (self.app and self._client.documents.folders and self.app.workspace.policy.refusal(path))

    def require_app(self) -> App:
        if self.app is None:
            raise UsageError("No folder is open. Open one, or run the task from a saved file.")
        return self.app

    def session(self, session_id: str | None) -> Session:
        session = self.require_app().session(session_id)
        self.require_app().watch()
        return session

    def new_session(self) -> Session:
        return self.session(self.require_app().new_session().id)

    def refresh(self) -> None:
        """The folders or the settings have changed. A bad setting is only a message until it is needed."""
        with contextlib.suppress(SettingsError):
            self.load()

    def load(self, active_file: str | None = None) -> None:
        """Read the settings again. With no folder, the repository or folder of `active_file` stands in."""
        if active_file and not self._client.documents.folders:
            self._imply_root(active_file)
        roots = list(self._client.documents.folders) or self._implied_root
        if self.app and roots[:1] != self.app.workspace.policy.roots[:1]:
            # Sessions, trust and relative paths all belong to the first folder.
            self._closing.append(asyncio.create_task(self.app.close()))
            self.app = None
        if not roots:
            return
        try:
            configuration = load_configuration(roots[0], self._editor_settings(), self._flags)
        except UsageError as error:
            self._configure(roots, Configuration(self.app.settings if self.app else Settings()))
            self._client.show_error(str(error))
            raise SettingsError(str(error)) from error
        self._configure(roots, configuration)
        for warning in configuration.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._client.connection.show(warning, lsp.MessageType.Warning)

    async def close(self) -> None:
        await asyncio.gather(*self._closing, *([self.app.close()] if self.app else []))

    def _configure(self, roots: list[str], configuration: Configuration) -> None:
        if self.app:
            self.app.configure(configuration, None if roots == self.app.workspace.policy.roots else roots)
            return
        self.app = App(roots, configuration, editor=self.editor, allowed=self._allowed)
        self.app.workspace.buffers = self._client.documents.buffers
        self.has_stored_sessions = self.app.has_sessions()
        attach(self.app)
        self.app.subscribe(self._forward)
        self.app.warm_up()
        self.app.map_workspace()

    def _imply_root(self, path: str) -> None:
        if self.app and self._implied_root and self.app.workspace.policy.root_of(path):
            return
        if any(session.running for session in self.open_sessions.values()):
            raise GalleyError(f"A run is under way in another folder than that of {path}. Cancel it first.")
        # A repository of dotfiles must not make the whole home folder the workspace.
        above = [folder for folder in Path(path).parents if not Path.home().is_relative_to(folder)]
        root = next((folder for folder in above if (folder / ".git").exists()), Path(path).parent)
        if root.is_dir():
            self._implied_root = [str(root)]

    def _editor_settings(self) -> Mapping[str, Any]:
        settings = self._client.options.settings or {}
        if not isinstance(settings, dict):
            raise UsageError("Galley's settings in the editor must be an object of keys and values.")
        return settings

    def _forward(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _buffer_changed(self, path: str) -> None:
        if self.app:
            self.app.workspace.changed(path)
