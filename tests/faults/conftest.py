import pytest

from tests.faults.unlucky import UnluckyEditor
from tests.support.files import write_tree


@pytest.fixture
async def connect(root, server):
    """`await connect(files, **options)` writes a project and opens it, with the `buffers` of an earlier editor."""
    editors = []

    async def open_project(files=(), *, buffers=None, **options):
        write_tree(root, dict(files))
        editors.append(UnluckyEditor(root, **options))
        return await editors[-1].start(buffers)

    yield open_project
    for editor in editors:
        await editor.stop()
