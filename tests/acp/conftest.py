"""An editor built on the ACP library's own client."""

import asyncio
import os
import socket
from pathlib import Path

import acp
import pytest
from acp import schema

from galley.acp.agent import GalleyAgent
from tests.support.files import write_tree


class Editor:
    """Like Zed, it reads unsaved text with LF endings, and saves what it is told to write.

    Each of `choices` answers one permission request: an option's id, None to cancel, or a function giving either.
    """

    def __init__(self, root):
        self.root = root
        self.unsaved = {}
        self.choices = []
        self.asked = []
        self.updates = []
        self.written = []
        self.save = lambda path, text: path.write_bytes(text.encode())
        self.after_read = lambda: None
        self.slow_reads = []
        """Events. Each holds up one read until it is set."""

    async def connect(self, agent, *, read=True, write=True):
        self.agent = agent
        offers = schema.FileSystemCapabilities(read_text_file=read, write_text_file=write)
        self.welcome = await agent.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities(fs=offers))

    async def open(self, **options):
        self.session = (
            await self.agent.new_session(str(self.root), **{"mcp_servers": [], **options})
        ).session_id

    async def prompt(self, *blocks, choose=()):
        self.choices += choose
        content = [schema.TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
        stop_reason = (await self.agent.prompt(self.session, content)).stop_reason
        assert not self.choices
        return stop_reason

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    @property
    def said(self):
        return "".join(update.content.text for update in self.of("agent_message_chunk"))

    def text(self, name):
        return (self.root / name).read_bytes().decode()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        assert tool_call.tool_call_id in [call.tool_call_id for call in self.of("tool_call")]
        self.asked.append(tool_call)
        choice = self.choices.pop(0)
        choice = choice() if callable(choice) else choice
        choice = await choice if asyncio.iscoroutine(choice) else choice
        if choice is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(option_id=choice, outcome="selected")
        )

    async def read_text_file(self, session_id, path, **_):
        name = Path(path).relative_to(self.root).as_posix()
        if self.slow_reads:
            await self.slow_reads.pop().wait()
        if not os.path.exists(path):
            raise acp.RequestError.resource_not_found(path)
        content = self.unsaved.get(name, Path(path).read_text("utf-8-sig"))
        self.after_read()
        return schema.ReadTextFileResponse(content=content)

    async def write_text_file(self, session_id, path, content, **_):
        name = Path(path).relative_to(self.root).as_posix()
        self.written.append(name)
        self.save(Path(path), content)
        self.unsaved.pop(name, None)


@pytest.fixture
def editor(tmp_path):
    return Editor(write_tree(tmp_path / "my project", {"a.txt": "one\ntwo\nthree\n"}))


@pytest.fixture
async def start(editor, server):
    """Serves the agent in this process, over a real connection, and opens a session."""
    served = []

    async def serve(*, read=True, write=True, allowed=(), **flags):
        ends = [await asyncio.open_connection(sock=end, limit=1 << 24) for end in socket.socketpair()]
        (agent_reader, agent_writer), (reader, writer) = ends
        agent = GalleyAgent(flags, allowed)
        serving = asyncio.create_task(acp.run_agent(agent, agent_writer, agent_reader))
        connection = acp.connect_to_agent(editor, writer, reader)
        served.append((agent, serving, connection, writer, agent_writer))
        await editor.connect(connection, read=read, write=write)
        await editor.open()
        return editor

    yield serve
    for agent, serving, connection, writer, agent_writer in served:
        await connection.close()
        writer.close()
        await serving
        await agent.close()
        agent_writer.close()
