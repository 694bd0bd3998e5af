"""Where the parser or ripgrep has no wheel, Galley works without it, and says what is missing."""

import os
import sys
from importlib import metadata

import pytest

from galley.events import Question
from galley.scripted.replies import call
from galley.workspace.listing import ripgrep
from tests.cli.conftest import run_galley
from tests.intel.steps import answer, edit, info, refusal


@pytest.fixture
def no_parser(monkeypatch):
    monkeypatch.setitem(sys.modules, "ast_grep_py", None)


@pytest.fixture
def no_ripgrep(monkeypatch):
    """Gives the folder of the ripgrep that Galley no longer has."""
    folder = os.path.dirname(ripgrep())
    monkeypatch.setattr(metadata, "files", lambda name: None)
    monkeypatch.setenv("PATH", "")
    ripgrep.cache_clear()
    yield folder
    ripgrep.cache_clear()


async def test_edits_rules_and_pythons_syntax_need_no_parser(galley, no_parser):
    files = {"a.py": "def f():\n    return 1\n", "a.js": "let a = 1;\n"}
    project = galley(files, confinement="none", allow_commands=["git --version"], answers=["deny"])

    assert "syntax error at line 2" in await answer(project, edit("a.py", "1", "(1"))
    assert "syntax" not in await answer(project, edit("a.js", "1", "2"))
    assert "a.py:1: def f" in await answer(project, info("references", name="f"))
    for query in (info("outline", path="a.js"), info("definition", name="f")):
        assert "no parser" in await refusal(project, query)
    await answer(project, call("run_shell", command="git --version"))
    await refusal(project, call("run_shell", command="git --version; id"))
    assert len(project.of(Question)) == 1


async def test_the_systems_ripgrep_stands_in(galley, no_ripgrep, monkeypatch):
    project = galley({"a.txt": "needle\n"})
    assert "Install ripgrep" in await refusal(project, call("search", pattern="needle"))
    monkeypatch.setenv("PATH", no_ripgrep)
    assert "a.txt" in await answer(project, call("search", pattern="needle"))


def test_doctor_says_what_is_missing(server, root, monkeypatch, capfdbinary, no_parser, no_ripgrep):
    monkeypatch.chdir(root)
    printed = " ".join(run_galley(capfdbinary, "doctor").out.decode().split())
    assert "ripgrep Install ripgrep" in printed
    assert "! parser Missing" in printed and "Python 3.11 to 3.14" in printed
