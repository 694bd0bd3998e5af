import pytest

from tests.support.editor import FakeEditor
from tests.support.files import write_tree

LITERALS = {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}}}


class Editor(FakeEditor):
    """It takes code actions as literals, like every real editor that the tests drive."""

    def _introduction(self):
        introduction = super()._introduction()
        introduction["capabilities"]["textDocument"] = LITERALS
        return introduction


@pytest.fixture
async def connect(root, server):
    """`await connect(files, kind, **habits)` writes a project and opens it in a fake editor."""
    editors = []

    async def open_project(files=(), kind="vscode", *, folders=None, initialize=True, **options):
        write_tree(root, dict(files))
        folders = [root] if folders is None else folders
        editors.append(Editor(folders, kind, **{"preloaded": True, "root": root, **options}))
        return await editors[-1].start(initialize=initialize)

    yield open_project
    for editor in editors:
        await editor.stop()
