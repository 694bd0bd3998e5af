"""No test sees the user's credentials, settings or folders, or reaches the real API."""

import os
import sysconfig

import pytest
from hypothesis import HealthCheck, settings

from galley.scripted.isolation import isolate
from galley.scripted.server import KEY, ScriptedServer

settings.register_profile(
    "galley", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("galley")

PRIVILEGE_NOT_HELD = 1314
NOBODY_LISTENS = "http://127.0.0.1:1"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except OSError as error:
        if getattr(error, "winerror", None) == PRIVILEGE_NOT_HELD:
            pytest.skip("Windows lets only some users make links.")
        raise


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home, apart from `tmp_path` so that it is never inside a test's workspace."""
    folder, environment = tmp_path_factory.mktemp("home"), dict(os.environ)
    isolate(environment, folder)
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items() - os.environ.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", NOBODY_LISTENS)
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
