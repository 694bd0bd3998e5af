"""Claude Code as the baseline: installing it, and playing it the same task from a server on loopback."""

import contextlib
import json
import os
import shlex
import subprocess
from unittest import mock

from galley.scripted.prompts import Prompt, Prompts, ToolResult
from galley.scripted.replies import call
from galley.scripted.server import ScriptedServer
from galley.workspace.listing import ripgrep
from tests.bench.trees import FOLDER

PROGRAM = FOLDER / "claude-code" / "node_modules" / ".bin" / "claude"
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}


def install():
    if not PROGRAM.exists():
        options = ["--silent", "--no-package-lock", "--prefix", FOLDER / "claude-code"]
        subprocess.run(["npm", "install", *options, "@anthropic-ai/claude-code@2.1"], check=True)


def command():
    tools = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,Read,Edit"]
    return [str(PROGRAM), "-p", "Do the task.", "--model", "claude-sonnet-4-6", *tools]


def translated(each, root):
    """One of Galley's calls as the call that Claude Code has for it."""
    given = each.input
    match each.name:
        case "read_file":
            return call("Read", file_path=str(root / given["path"]))
        case "edit_file":
            (edit,) = given["edits"]
            return call(
                "Edit", file_path=str(root / given["path"]), old_string=edit["old"], new_string=edit["new"]
            )
        case "search":
            return call(
                "Bash", command=shlex.join([ripgrep(), "-n", given["pattern"], "."]), description="Search"
            )
    return call("Bash", command=given["command"], description="Run")


class LenientPrompts(Prompts):
    """Takes any request, since Claude Code sends beta fields that the scripted server would refuse."""

    def read(self, data, *, counting=False):
        body = json.loads(data)
        for message in body["messages"][-2:]:
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block["type"] == "tool_result":
                    failed, call_id = bool(block.get("is_error")), block["tool_use_id"]
                    self.results[call_id] = ToolResult(call_id, str(block.get("content")), failed, block)
        return Prompt(body)


@contextlib.contextmanager
def scripted(turns):
    with ScriptedServer(turns) as server:
        server._prompts = LenientPrompts(server.models)
        kept = {name: os.environ[name] for name in ("HOME", "PATH")}
        with mock.patch.dict(os.environ, kept | server.environment() | QUIET, clear=True):
            yield server
