"""The fake editor with bad luck, and a server that is prepared before it starts."""

import asyncio
import functools
import inspect
import json
import pkgutil
import textwrap
from unittest import mock

from galley.scripted.replies import call
from galley.store.sessions import SessionStore
from tests.support import lsp_process
from tests.support.editor import FakeEditor, ReplyError

SERVE = lsp_process._serve
ERROR = 1


def edit(path, old, new):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


def impatient():
    """The waits for a silent editor are shorter than a user's."""
    from galley.apply import deliver
    from galley.lsp.plain import interface

    deliver.ARRIVAL_SECONDS, deliver.POLL_SECONDS, interface.FROZEN_SECONDS = 0.2, 0.002, 0.05


def plant(name, right, wrong):
    """In the server's process: give a function the code that it would have with `wrong` in place of `right`."""
    function, made = pkgutil.resolve_name(f"galley.{name}"), {}
    source = textwrap.dedent(inspect.getsource(function))
    assert right in source, f"{name} has changed. Plant this fault anew."
    exec(source.replace(right, wrong), function.__globals__, made)
    function.__code__ = made[function.__name__].__code__


def _serve(preparations, *arguments):
    for prepare in preparations:
        prepare()
    SERVE(*arguments)


class UnluckyEditor(FakeEditor):
    """`preparations` run in the server's process. `mishap` gets each edit of an apply, and may answer it."""

    def __init__(self, root, kind="vscode", *, preparations=(impatient,), arguments=(), **habits):
        super().__init__([root], kind, preloaded=True, arguments=["--allow", "shell", *arguments], **habits)
        self.mishap = self.on_save = None
        self.while_held = None
        """Awaited once, between the arrival of an apply's edit and making it."""
        self._holding, self._reports = None, []
        self._preparations = preparations

    async def start(self, buffers=None):
        """With the `buffers` of an editor whose server has ended."""
        with mock.patch.object(lsp_process, "_serve", functools.partial(_serve, self._preparations)):
            await super().start()
        for path, buffer in (buffers or {}).items():
            if ".galley" not in path.parts:
                self._add(path, buffer)
        return self

    async def kill(self):
        await self.process.close()
        await self._listening

    async def look(self, session, *, shown=True):
        """A frozen editor's command is answered early, with nothing, if it takes long."""
        while not (proposal := await self.command("galley.proposal", session=session, shown=shown)):
            pass
        return proposal

    async def deliver(self, command, **fields):
        """Apply or revert, and return what the user is told."""
        self._reports.clear()
        try:
            if report := await self.command(command, **fields):
                return report["message"]
        except ReplyError as error:
            return str(error)
        return (await self.until(lambda: self._reports))[0]

    def _take(self, message):
        is_edit = (
            message.get("method") == "workspace/applyEdit" and message["params"].get("label") == "Galley"
        )
        if not (is_edit and self.while_held):
            return super()._take(message)
        work, self.while_held = self.while_held, None
        self._holding = asyncio.create_task(work())
        return self._holding.add_done_callback(lambda _: self._take(message))

    def _on_workspace_applyedit(self, params):
        if params.get("label") != "Galley":
            return super()._on_workspace_applyedit(params)
        try:
            return (self.mishap and self.mishap(params)) or super()._on_workspace_applyedit(params)
        except OSError as error:
            return {"applied": False, "failureReason": error.strerror}

    def _on_window_showmessage(self, params):
        super()._on_window_showmessage(params)
        if params["type"] == ERROR or params["message"].startswith(("Applied ", "Reverted ", "Nothing was ")):
            self._reports.append(params["message"])

    def _on_window_showdocument(self, params):
        """A server that is stopped just then takes its document with it."""
        return (
            super()._on_window_showdocument(params)
            if self.path(params["uri"]).exists()
            else {"success": False}
        )

    def _on_galley_save(self, params):
        for uri in params["uris"]:
            if self.on_save and params["format"] and self.path(uri) in self.modified():
                self.on_save(self.path(uri))
        return super()._on_galley_save(params)


class Log:
    """A session's events as they are written, which is the same for every editor."""

    def __init__(self, root, session):
        self._path, self._offset = SessionStore(str(root)).path_of(session), 0

    async def until(self, done):
        """The events that are new, once `done` says that they are enough."""
        events = []
        async with asyncio.timeout(60):
            while True:
                if self._path.exists():
                    with self._path.open("rb") as stream:
                        stream.seek(self._offset)
                        *lines, _ = stream.read().split(b"\n")
                    self._offset += sum(len(line) + 1 for line in lines)
                    events += [json.loads(line) for line in lines if line.startswith(b'{"type"')]
                if done(events):
                    return events
                await asyncio.sleep(0.004)


def of(kind, events):
    return [event for event in events if event["type"] == kind]
