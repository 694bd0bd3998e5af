import os
from pathlib import Path

import pytest

from galley.sandbox.sandbox import Sandbox
from tests.support.programs import unavailable

NODE_PROGRAMS = Path(__file__).parents[2] / ".tools/node/node_modules/.bin"


@pytest.fixture(autouse=True)
def node_programs(home, monkeypatch):
    monkeypatch.setenv("PATH", str(NODE_PROGRAMS), prepend=os.pathsep)


@pytest.fixture
async def confinement(galley):
    client = galley().client
    sandbox = Sandbox(client.app.workspace, client.settings)
    backend = await sandbox.capabilities()
    await sandbox.close()
    if not backend.confined:
        unavailable(backend.advice)
