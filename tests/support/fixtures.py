"""Fixtures for tests that open a project, through the application layer or an editor."""

import pytest

from tests.support.driver import Driver
from tests.support.files import write_tree


@pytest.fixture
def root(tmp_path):
    folder = tmp_path.resolve() / "my projé"
    folder.mkdir()
    return folder


@pytest.fixture
async def galley(tmp_path, server):
    """`galley(files, **options)` writes a project and opens it. A second call opens the same project again."""
    drivers = []

    def open_project(files=(), *, roots=None, **options):
        root = tmp_path / "my project"
        root.mkdir(exist_ok=True)
        write_tree(root, dict(files))
        drivers.append(Driver(roots or [root], server, **options))
        return drivers[-1]

    yield open_project
    for driver in drivers:
        await driver.app.close()
