"""Galley against a server that it did not write, and a model too small to do the task. See docs/models.md."""

import json
import os
import socket
import subprocess
from pathlib import Path

import httpx2
import pytest

from galley.model.types import Call, ModelError
from galley.workspace.folders import config_folder
from tests.model.conversation import Conversation
from tests.support.driver import until
from tests.support.files import tree_state, write_tree
from tests.support.programs import require, unavailable

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(900)]

WINDOW = 8192
PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
PROJECT = {"calc.py": "def add(a, b):\n    return a - b\n", "README.md": "A calculator.\n"}


@pytest.fixture
async def llama(monkeypatch):
    weights = os.environ.get("SMOLLM_GGUF") or unavailable("SMOLLM_GGUF does not name the converted model")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {WINDOW} -t 1 -np 1 --temp 0 --jinja".split()
    template = Path(__file__).with_name("smollm.jinja")
    command = [require("llama-server"), "-m", weights, "--chat-template-file", template, *options]
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url := f"http://127.0.0.1:{port}")

    def ready():
        assert process.poll() is None
        try:
            return httpx2.get(f"{url}/health").is_success
        except httpx2.TransportError:
            return False

    with subprocess.Popen(command) as process:
        try:
            await until(ready, 60)
            yield
        finally:
            process.kill()


async def step(talk):
    """llama.cpp may close a connection that it promised to keep."""
    try:
        return await talk.step()
    except ModelError as error:
        if error.kind != "transient":
            raise
        return await talk.step()


async def test_the_client_speaks_to_it(llama, connect):
    model = connect(model="smollm")
    assert "smollm" in await model.diagnose()
    tools = [{"name": "read_file", "description": "Read a file.", "input_schema": PATH}]
    talk = Conversation(model, "smollm", "Show me calc.py.", tools=tools)
    first = await step(talk)
    assert [item.name for item in talk.items if isinstance(item, Call)] == ["read_file"]
    assert (first.stop_reason, first.usage.cost) == ("tool_use", None)
    assert (await step(talk)).usage.prompt_tokens > first.usage.prompt_tokens
    with pytest.raises(ModelError) as caught:
        await step(Conversation(model, "smollm", "word " * WINDOW))
    assert (caught.value.kind, model.limits("smollm").context_window) == ("overflow", WINDOW)


@pytest.mark.parametrize("task", ["Fix the bug in calc.py.", "Create fizzbuzz.py, then run it."])
def test_a_confused_model_ends_cleanly(llama, tmp_path, task):
    # The model may ramble until the window is full, which takes minutes on one core.
    write_tree(config_folder(), {"config.toml": "max_minutes = 0.75\n"})
    before = tree_state(write_tree(tmp_path, PROJECT))
    command = ["galley", "run", "--json", "--model", "smollm", "--max-steps", "6", task]
    run = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    events = [json.loads(line) for line in run.stdout.splitlines()]
    print(run.stdout, run.stderr)
    (end,) = [event for event in events if event["type"] == "run_finished"]
    assert (end["outcome"], run.returncode) in [("done", 0), ("stuck", 3), ("limit", 3)]
    assert end["usage"]["outputTokens"] > 0
    assert "Traceback" not in run.stderr
    assert tree_state(tmp_path) == before
