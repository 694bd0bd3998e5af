"""No test sees the user's credentials, settings or folders, or reaches the real API."""

import os
import sysconfig

import pytest
from hypothesis import HealthCheck, settings

from galley.scripted.server import KEY, ScriptedServer

settings.register_profile(
    "galley", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("galley")

PRIVATE_PREFIXES = ("ANTHROPIC_", "CLAUDE_", "AWS_", "GOOGLE_", "GCLOUD_", "CLOUD_ML_", "CLOUDSDK_", "AZURE_")
OUTSIDE_PREFIXES = ("XDG_", "OTEL_")
NOBODY_LISTENS = "http://127.0.0.1:1"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home, apart from `tmp_path` so that it is never inside a test's workspace."""
    for name in list(os.environ):
        if name.upper().startswith(PRIVATE_PREFIXES + OUTSIDE_PREFIXES) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_APPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", NOBODY_LISTENS)
    monkeypatch.setenv("GALLEY_FIND_SERVERS", "0")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    return folder


@pytest.fixture
def server(home, monkeypatch):
    """An empty script. A test that expects a rejection collects it with `server.take_rejections()`."""
    with ScriptedServer() as scripted:
        for name, value in scripted.environment().items():
            monkeypatch.setenv(name, value)
        yield scripted
    assert not scripted.rejections, "\n".join(map(str, scripted.rejections))
