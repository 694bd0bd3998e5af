"""Calls the file tools on a real workspace and draft, with no model."""

import os
from pathlib import Path

from galley.draft.transaction import DraftTransaction
from galley.intel.intel import Intel
from galley.settings import Settings
from galley.store.outputs import Outputs
from galley.tools.context import Context
from galley.tools.edit_file import edit_file, write_file
from galley.tools.move_and_delete import delete_file, move_file
from galley.tools.read_file import read_file
from galley.tools.search import search
from galley.workspace.buffer import Buffer
from galley.workspace.folders import cache_folder
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.support.files import write_tree

TOOLS = {each.name: each for each in (read_file, search, edit_file, write_file, move_file, delete_file)}


class FileTools:
    def __init__(self, root, files=(), *, other_roots=(), output_limit=30_000):
        self.root = write_tree(Path(os.path.realpath(root)), dict(files))
        self.workspace = Workspace(PathPolicy([self.root, *other_roots]))
        self.files = DraftTransaction(self.workspace, lambda event: self.files.observe(event))
        self.context = Context(
            settings=Settings(),
            mode="edit",
            files=self.files,
            user=None,
            emit=None,
            commands=None,
            outputs=Outputs(cache_folder() / "outputs"),
            intel=Intel(self.files, None, Settings(), None, trusted=False),
            memory=None,
            mcp=None,
            web=None,
            documents={},
            sent=set(),
            output_limit=output_limit,
            call_id="call",
            reply_confirmed=None,
        )

    async def call(self, tool, **arguments):
        output = await TOOLS[tool].call(self.context, arguments)
        await self.context.intel.parser.close()
        self.files.commit()
        assert "failed with" not in output.text
        output.text.encode()
        return output

    async def ok(self, tool, **arguments):
        output = await self.call(tool, **arguments)
        assert not output.is_error, output.text
        return output.text

    async def refused(self, tool, **arguments):
        before = self.files.committed
        output = await self.call(tool, **arguments)
        assert output.is_error, output.text
        assert self.files.committed is before
        return output.text

    async def edit(self, path, old, new):
        return await self.ok("edit_file", path=path, edits=[{"old": old, "new": new}])

    def drafted(self, name):
        return self.files.view.read(str(self.root / name))

    def type(self, name, text):
        self.workspace.buffers[str(self.root / name)] = Buffer(text, 1)
