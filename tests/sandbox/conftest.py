import sys
import tempfile
from pathlib import Path

import pytest

from tests.sandbox.bench import Bench, choose
from tests.support.files import write_tree


@pytest.fixture
async def open_bench(tmp_path, monkeypatch, tmp_path_factory):
    benches = []

    async def open_project(way, files=(), *, roots=None, **settings):
        root = tmp_path / "my project"
        root.mkdir(exist_ok=True)
        write_tree(root, dict(files))
        settings |= choose(way, monkeypatch, tmp_path_factory)
        benches.append(Bench(roots or [root], **settings))
        await benches[-1].require_backend()
        return benches[-1]

    yield open_project
    for bench in benches:
        await bench.sandbox.close()


@pytest.fixture
def plain_host_folder():
    """A folder that is neither the home folder nor a temporary one, as far as the sandbox knows."""
    with tempfile.TemporaryDirectory(prefix=".test-", dir=sys.prefix) as folder:
        yield Path(folder)


def _opener(*ways):
    @pytest.fixture(params=ways)
    def opener(request, open_bench):
        return lambda *arguments, **options: open_bench(request.param, *arguments, **options)

    return opener


either = _opener("overlay", "copy", "polled copy")
"""Opens a project on each back end."""
confined = _opener("overlay", "old bubblewrap")
each_backend = _opener("overlay", "copy")
"""For slow tests."""
