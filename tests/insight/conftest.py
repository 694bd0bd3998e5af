import asyncio
import io
from contextlib import chdir, redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from galley.cli.main import main


class Ended(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def project(tmp_path):
    """The folder that the `galley` fixture opens."""
    (tmp_path / "my project").mkdir(exist_ok=True)
    return (tmp_path / "my project").resolve()


@pytest.fixture
def command(project):
    """`await command("replay", "--verify")` runs the command in the project, on a loop of its own."""

    def run(words):
        out, err = io.StringIO(), io.StringIO()
        with chdir(project), redirect_stdout(out), redirect_stderr(err):
            try:
                status = main(words)
            except SystemExit as stop:
                status = stop.code
        return Ended(status, out.getvalue(), err.getvalue())

    return lambda *words: asyncio.to_thread(run, [*map(str, words)])
