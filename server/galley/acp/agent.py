"""The protocol's methods. Each ACP session is a Galley session, with its own folders and settings."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, cast

import acp
from acp import PROTOCOL_VERSION, RequestError, schema

from galley import __version__
from galley.acp.choices import auth_methods, config_options, modes
from galley.acp.conversation import Conversation, SignInError
from galley.acp.files import ClientFiles
from galley.acp.incoming import Content, McpServer, mcp_settings
from galley.app.app import App
from galley.app.client import Client
from galley.app.configuration import Configuration, load_configuration
from galley.errors import GalleyError, UsageError
from galley.settings import Permission
from galley.store.sessions import SessionStore
from galley.text.display import visible

_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, audio=False, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=False),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        delete=schema.SessionDeleteCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        close=schema.SessionCloseCapabilities(),
        additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
    ),
)
_INVALID_PARAMS, _INTERNAL_ERROR, _NOT_FOUND, _AUTH_REQUIRED = -32602, -32603, -32002, -32000


class GalleyAgent:
    def __init__(self, flags: Mapping[str, Any], allowed: Collection[Permission]) -> None:
        self._flags = flags
        self._allowed = allowed
        self._file_system = schema.FileSystemCapabilities()
        self._conversations: dict[str, Conversation] = {}
        self._apps: dict[tuple[Sequence[str], Sequence[str]], App] = {}
        """By folders and secret paths. Sessions on one workspace share its watcher and its servers."""
        self._folders: dict[str, str] = {}
        """The folder of each session that was opened or listed, since a deletion names none."""

    async def serve(self) -> None:
        """Serve on standard input and output, until the client closes them."""
        # The library answers "method not found" for the parts of its interface that an agent leaves out.
        serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, self)))
        if sys.platform != "win32":
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await serving
        finally:
            await self.close()

    def on_connect(self, conn: acp.Client) -> None:
        self._connection = conn

    async def initialize(
        self, protocol_version: int, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._file_system = (client_capabilities and client_capabilities.fs) or self._file_system
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=_CAPABILITIES,
            auth_methods=auth_methods(client_capabilities or schema.ClientCapabilities()),
            agent_info=schema.Implementation(name="galley", title="Galley", version=__version__),
        )

    async def new_session(self, cwd: str, **options: Any) -> schema.NewSessionResponse:
        conversation = await self._open(cwd, None, **options)
        return schema.NewSessionResponse(session_id=conversation.session.id, **_pickers(conversation))

    async def load_session(self, cwd: str, session_id: str, **options: Any) -> schema.LoadSessionResponse:
        conversation = await self._open(cwd, session_id, **options)
        await conversation.replay()
        return schema.LoadSessionResponse(**_pickers(conversation))

    async def resume_session(self, cwd: str, session_id: str, **options: Any) -> schema.ResumeSessionResponse:
        conversation = await self._open(cwd, session_id, **options)
        return schema.ResumeSessionResponse(**_pickers(conversation))

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        """List the sessions of `cwd`, or else of every folder that this connection has used."""
        if cursor or (cwd and not os.path.isabs(cwd)):
            raise RequestError(
                _INVALID_PARAMS, "Give an absolute `cwd`, and no `cursor`: the list has one page."
            )
        sessions = {}
        for folder in [cwd] if cwd else dict.fromkeys([*self._folders.values(), os.getcwd()]):
            for summary in await asyncio.to_thread(SessionStore(os.path.realpath(folder)).summaries):
                self._folders[summary.session] = folder
                updated = datetime.fromtimestamp(summary.updated, UTC).isoformat()
                sessions[summary.session] = schema.SessionInfo(
                    session_id=summary.session, cwd=folder, title=visible(summary.title), updated_at=updated
                )
        return schema.ListSessionsResponse(sessions=list(sessions.values()))

    async def close_session(self, session_id: str, **_: Any) -> None:
        if conversation := self._conversations.pop(session_id, None):
            await conversation.close()
        unused = [key for key, app in self._apps.items() if not app.clients]
        await asyncio.gather(*(self._apps.pop(key).close() for key in unused))

    async def delete_session(self, session_id: str, **_: Any) -> None:
        await self.close_session(session_id)
        store = SessionStore(os.path.realpath(self._folders.get(session_id, ".")))
        # One that is gone already, or never had a run, is as good as deleted.
        with _as_request_errors(), contextlib.suppress(UsageError):
            store.delete(session_id)

    async def authenticate(self, method_id: str, **_: Any) -> schema.AuthenticateResponse:
        """`galley login` does the work. Each run reads the stored key anew, and asks again if there is none."""
        return schema.AuthenticateResponse()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("mode", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        conversation = self._conversation(session_id)
        if config_id not in ("mode", "model", "effort"):
            raise RequestError(_INVALID_PARAMS, "The options are mode, model and effort.")
        with _as_request_errors():
            conversation.choose(config_id, None if (config_id, value) == ("effort", "default") else value)
        return schema.SetSessionConfigOptionResponse(config_options=config_options(conversation.choices))

    async def prompt(self, session_id: str, prompt: Sequence[Content], **_: Any) -> schema.PromptResponse:
        with _as_request_errors():
            return schema.PromptResponse(stop_reason=await self._conversation(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if conversation := self._conversations.get(session_id):
            conversation.cancel()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._conversations)))

    async def _open(
        self,
        cwd: str,
        session_id: str | None,
        additional_directories: Sequence[str] | None = None,
        mcp_servers: Sequence[McpServer] | None = None,
        **_: Any,
    ) -> Conversation:
        folders = [cwd, *(additional_directories or ())]
        with _as_request_errors():
            for folder in folders:
                if not (os.path.isabs(folder) and os.path.isdir(folder)):
                    raise UsageError(f"{folder} is not the absolute path of a folder.")
            configuration = self._configuration(cwd, mcp_servers or ())
            if session_id is not None:
                with _as_request_errors(_NOT_FOUND):
                    SessionStore(os.path.realpath(cwd)).find(session_id)
                await self.close_session(session_id)
            key = tuple(map(os.path.realpath, folders)), configuration.settings.secret_paths
            if key not in self._apps:
                self._apps[key] = App(*key)
            session = self._apps[key].open_session(session_id)
        files = ClientFiles(self._connection, self._file_system, session, folders)
        client = Client(session.app, configuration, editor=files, allowed=self._allowed, stores_choices=True)
        client.current = session
        conversation = Conversation(self._connection, client, files)
        self._conversations[conversation.session.id] = conversation
        self._folders[conversation.session.id] = cwd
        conversation.announce_commands()
        return conversation

    def _configuration(self, cwd: str, mcp_servers: Sequence[McpServer]) -> Configuration:
        """The folder's settings, with the client's MCP servers.

        Those count as flags, since the client could as well start them itself.
        """
        servers, warnings = mcp_settings(mcp_servers)
        own = self._flags.get("mcp_servers", {})
        flags = {**self._flags, "mcp_servers": servers | own if isinstance(own, dict) else own}
        loaded = load_configuration(cwd, flags=flags)
        return Configuration(loaded.settings, (*loaded.warnings, *warnings), loaded.trusted)

    def _conversation(self, session_id: str) -> Conversation:
        if session_id not in self._conversations:
            raise RequestError.session_not_found(session_id)
        return self._conversations[session_id]


def _pickers(conversation: Conversation) -> dict[str, Any]:
    return {"modes": modes(conversation.choices), "config_options": config_options(conversation.choices)}


@contextlib.contextmanager
def _as_request_errors(usage_code: int = _INVALID_PARAMS) -> Iterator[None]:
    try:
        yield
    except GalleyError as error:
        code = usage_code if isinstance(error, UsageError) else _INTERNAL_ERROR
        code = _AUTH_REQUIRED if isinstance(error, SignInError) else code
        raise RequestError(code, visible(str(error))) from error
