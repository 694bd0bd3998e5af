import functools
import sys

import pytest

from tests.support.terminal import PseudoTerminal, run_galley


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, which is the current folder."""
    root = tmp_path / "my project"
    root.mkdir()
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def cli(project, capfdbinary):
    return functools.partial(run_galley, capfdbinary)


@pytest.fixture
def terminal(project):
    if sys.platform == "win32":
        pytest.skip("Windows has no pseudo-terminals")
    opened = []

    def start(*words, **options):
        opened.append(PseudoTerminal(words, project, **options))
        return opened[-1]

    yield start
    for each in opened:
        each.close()
