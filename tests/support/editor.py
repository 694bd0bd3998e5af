"""A strict fake editor that talks to `galley lsp` over real stdio.

Its text model shares no code with the server's. `HABITS` has what each real editor was seen to do. Whatever
breaks the protocol or would damage a buffer is collected in `faults`, and `stop` fails on it.

    editor = await FakeEditor([root], "vscode").start()
    editor.open("a.py"); editor.type("a.py", "x = 1\\n")
    await editor.run("Do it."); await editor.command("galley.proposal"); await editor.command("galley.apply")
    await editor.stop()
"""

import asyncio
import itertools
import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tests.support import lsp_process

UNITS = {
    "utf-8": lambda character: len(character.encode()),
    "utf-16": lambda character: 1 + (ord(character) > 0xFFFF),
    "utf-32": lambda character: 1,
}
ENDING = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Habits:
    name: str = "Some Editor"
    encodings: tuple = ("utf-16",)
    options: dict = field(default_factory=dict)
    applies_edits: bool | None = True
    """None takes edits without advertising it."""
    document_changes: bool = True
    operations: tuple = ("create", "rename", "delete")
    shows_documents: bool = True
    dialogs: bool = True
    normalises: bool = False
    """New text takes the buffer's line ending."""
    hides_endings: bool = False
    """Buffers have LF, and get the file's ending back when saved."""
    first_version: int = 1
    stale: str = "refuse all"
    """Or "refuse the rest", or "skip the first", which compares only the first file and always says yes."""
    keeps_deleted: bool = False
    renames_into_new_folders: bool = True
    silent_in_commands: bool = False
    unadvertised: tuple = ()


HABITS = {
    "generic": Habits(),
    "vscode": Habits("Visual Studio Code", options={"events": True, "save": True}, normalises=True),
    "neovim": Habits(
        "Neovim",
        ("utf-8", "utf-16", "utf-32"),
        {"save": True},
        normalises=True,
        first_version=0,
        stale="skip the first",
        unadvertised=("documentChanges",),
    ),
    "helix": Habits(
        "helix",
        ("utf-8", "utf-32", "utf-16"),
        dialogs=False,
        first_version=0,
        stale="refuse the rest",
        keeps_deleted=True,
        renames_into_new_folders=False,
        unadvertised=("showDocument",),
    ),
    "eglot": Habits(
        "Eglot",
        ("utf-32", "utf-8", "utf-16"),
        {"save": True},
        operations=(),
        dialogs=False,
        hides_endings=True,
        first_version=0,
        stale="refuse the rest",
        silent_in_commands=True,
    ),
}


class ReplyError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


@dataclass
class Buffer:
    text: str
    version: int
    ending: str
    bom: bool
    attached: bool
    modified: bool = False


class FakeEditor:
    """Files are named relative to the first folder. Keywords replace single habits.

    `preloaded` forks the server from a process that has done its imports, which saves a test two seconds.
    """

    def __init__(self, folders, kind="generic", *, arguments=(), preloaded=False, root=None, **habits):
        self.habits = replace(HABITS[kind], **habits)
        self.folders = [Path(folder) for folder in folders]
        self.root = Path(root or self.folders[0])
        self.buffers = {}
        self.events, self.messages, self.progress, self.faults = [], [], [], []
        self.edits, self.shown, self.dialogs, self.updates, self.changed_proposals = [], [], [], [], []
        self.diagnostics = {}
        self.declines = False
        self.before_edit = None
        """Called once, when an edit has arrived and before it is made."""
        self.dialog_answer = None
        self._start = lsp_process.fork if preloaded else lsp_process.spawn
        self._arguments = arguments
        self._ids = itertools.count(1)
        self._replies = {}
        self._tokens = set()
        self._commands = 0
        self._leaving = False
        self._held = []
        self._heard = asyncio.Event()

    async def start(self, *, initialize=True):
        self.process = await self._start(["lsp", "--stdio", *self._arguments], self.root)
        self._listening = asyncio.create_task(self._listen())
        if initialize:
            await self.initialize()
        return self

    async def initialize(self):
        self.capabilities = (await self.request("initialize", self._introduction()))["capabilities"]
        self.encoding = self.capabilities.get("positionEncoding", "utf-16")
        assert self.encoding in self.habits.encodings
        self.notify("initialized", {})

    async def stop(self):
        """Shut down as the protocol asks, unless the server has ended already."""
        self._leaving = True
        try:
            if not self._listening.done():
                await self.request("shutdown")
                self.notify("exit")
                assert await self.process.wait() == 0
        finally:
            await self.process.close()
            await self._listening
        assert not self.faults, self.faults

    # What a user does.

    def path(self, name):
        if not str(name).startswith("file:"):
            return self.root / name
        return Path(re.sub("^/(?=[A-Za-z]:)", "", unquote(urlsplit(name).path)))

    def uri(self, name):
        return self.path(name).as_uri()

    def open(self, name, *, attached=True):
        """Without `attached`, the server is not told of this buffer."""
        path = self.path(name)
        if path not in self.buffers:
            text = path.read_bytes().decode("utf-8", "replace") if path.exists() else ""
            ending = "\r\n" if "\r\n" in text else "\n"
            buffer = Buffer("", self.habits.first_version, ending, text.startswith("\ufeff"), attached)
            text = text.removeprefix("\ufeff")
            buffer.text = ENDING.sub("\n", text) if self.habits.hides_endings else self.adapted(buffer, text)
            self._add(path, buffer)
        return self.buffers[path]

    def close(self, name):
        if self.buffers.pop(self.path(name)).attached:
            self.notify("textDocument/didClose", {"textDocument": {"uri": self.uri(name)}})

    def text(self, name):
        """The buffer, or else the file; None if there is neither."""
        path = self.path(name)
        if path in self.buffers:
            return self.buffers[path].text
        return path.read_bytes().decode() if path.exists() else None

    def type(self, name, text, *, after=None, over=None):
        """Insert at the start, or `after` some text, or `over` it."""
        current = self.open(name).text
        end = current.index(over or after) + len(over or after) if over or after else 0
        self.splice(name, end - len(over or ""), end, text)

    def splice(self, name, start, end, text):
        buffer = self.buffers[self.path(name)]
        span = {"start": self._position(buffer.text, start), "end": self._position(buffer.text, end)}
        buffer.text = buffer.text[:start] + text + buffer.text[end:]
        buffer.version += 1 if buffer.version else 3
        buffer.modified = True
        if buffer.attached:
            document = {"uri": self.uri(name), "version": buffer.version}
            change = {"textDocument": document, "contentChanges": [{"range": span, "text": text}]}
            if self.habits.silent_in_commands and self._commands:
                self._held.append(change)
            else:
                self.notify("textDocument/didChange", change)

    def save(self, *names):
        """By default, every modified buffer."""
        for path in [*map(self.path, names)] or self.modified():
            buffer = self.buffers[path]
            text = buffer.text.replace("\n", buffer.ending) if self.habits.hides_endings else buffer.text
            path.write_bytes(("\ufeff" * buffer.bom + text).encode())
            buffer.modified = False

    def modified(self):
        return [path for path, buffer in self.buffers.items() if buffer.modified]

    def span(self, name, text):
        """The range of some text in a file."""
        whole = self.text(name)
        start = whole.index(text)
        return {"start": self._position(whole, start), "end": self._position(whole, start + len(text))}

    async def command(self, command, /, *arguments, **fields):
        self._commands += 1
        try:
            params = {"command": command, "arguments": list(arguments) or [fields]}
            return await self.request("workspace/executeCommand", params)
        finally:
            self._commands -= 1
            while self._held and not self._commands:
                self.notify("textDocument/didChange", self._held.pop(0))

    async def run(self, task="Do the task.", **fields):
        """Start a run, and wait for its end. It returns `run_finished`."""
        await self.command("galley.run", task=task, **fields)
        return await self.finished()

    async def finished(self):
        while (history := await self.command("galley.history"))["running"]:
            await self._hear(0.05)
        return [event for event in history["events"] if event["type"] == "run_finished"][-1]

    async def actions(self, name, at=None, *, select=False, **context):
        """The code actions with the cursor on some text, by title."""
        span = self.span(name, at or "")
        params = {
            "textDocument": {"uri": self.uri(name)},
            "range": span if select else {"start": span["start"], "end": span["start"]},
            "context": {"diagnostics": [], **context},
        }
        actions = await self.request("textDocument/codeAction", params) or []
        assert len({action["title"] for action in actions}) == len(actions), "Eglot picks by title."
        return {action["title"]: action for action in actions}

    async def choose(self, title, name, at=None, **options):
        """Run the first code action whose title has this text."""
        actions = await self.actions(name, at, **options)
        chosen = [action["command"] for each, action in actions.items() if title in each]
        assert chosen, f"No {title!r} among {list(actions)}"
        assert chosen[0]["command"] in self.capabilities["executeCommandProvider"]["commands"]
        return await self.command(chosen[0]["command"], *chosen[0]["arguments"])

    async def until(self, condition, seconds=30):
        async with asyncio.timeout(seconds):
            while not (value := condition()):
                await self._hear(0.05)
        return value

    async def event(self, kind):
        """The latest event of this type, once there is one."""
        return (await self.until(lambda: [each for each in self.events if each["type"] == kind]))[-1]

    async def message(self, text):
        return (await self.until(lambda: [each for each in self.messages if text in each]))[-1]

    # The wire.

    def notify(self, method, params=None):
        self.send({"method": method} | ({} if params is None else {"params": params}))

    async def request(self, method, params=None):
        number = next(self._ids)
        self._replies[number] = reply = asyncio.get_running_loop().create_future()
        self.send({"id": number, "method": method} | ({} if params is None else {"params": params}))
        return await asyncio.wait_for(reply, 60)

    def send(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode()
        self.process.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _hear(self, seconds):
        self._heard.clear()
        await asyncio.wait([waiting := asyncio.create_task(self._heard.wait())], timeout=seconds)
        waiting.cancel()

    async def _listen(self):
        try:
            while True:
                header = await self.process.output.readuntil(b"\r\n\r\n")
                match = re.fullmatch(rb"Content-Length: (\d+)\r\n(Content-Type: [^\r]+\r\n)?\r\n", header)
                assert match, f"Not a header: {header!r}"
                message = json.loads(await self.process.output.readexactly(int(match[1])))
                json.dumps(message, ensure_ascii=False).encode()  # Several editors drop a lone surrogate.
                self._take(message)
                self._heard.set()
        except asyncio.IncompleteReadError as ending:
            self.faults += [f"Stray output: {ending.partial!r}"] if ending.partial else []
        except Exception as fault:  # noqa: BLE001 - `stop` raises it in the test
            self.faults.append(repr(fault))
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(ConnectionError(f"The server is gone. {self.faults}"))

    def _take(self, message):
        if "method" not in message:
            reply = self._replies.pop(message["id"])
            if "error" in message:
                reply.set_exception(ReplyError(message["error"]))
            else:
                reply.set_result(message["result"])
            return
        result = getattr(self, "_on_" + re.sub(r"\W+", "_", message["method"]).strip("_").lower())(
            message["params"]
        )
        if "id" in message:
            self.send({"id": message["id"], "result": result})

    def _introduction(self):
        habits = self.habits
        edits = {"resourceOperations": list(habits.operations), "normalizesLineEndings": habits.normalises}
        edits["documentChanges"] = habits.document_changes and "documentChanges" not in habits.unadvertised
        window = {"workDoneProgress": True} | ({"showMessage": {}} if habits.dialogs else {})
        window["showDocument"] = {
            "support": habits.shows_documents and "showDocument" not in habits.unadvertised
        }
        return {
            "processId": os.getpid(),
            "clientInfo": {"name": habits.name},
            "rootUri": self.folders[0].as_uri() if self.folders else None,
            "workspaceFolders": [{"uri": each.as_uri(), "name": each.name} for each in self.folders] or None,
            "initializationOptions": habits.options,
            "capabilities": {
                "general": {"positionEncodings": list(habits.encodings)},
                "workspace": {
                    "applyEdit": habits.applies_edits,
                    "workspaceEdit": edits,
                    "workspaceFolders": True,
                },
                "window": window,
            },
        }

    # What the server may send. Anything else is a fault.

    def _on_galley_event(self, event):
        assert self.habits.options.get("events"), "An event that was not asked for."
        self.events.append(event)

    def _on_galley_items(self, update):
        assert self.habits.options.get("items"), "An update that was not asked for."
        self.updates.append(update)

    def _on_galley_proposalchanged(self, params):
        assert self.habits.options.get("items"), "A notification that was not asked for."
        self.changed_proposals.append(params["session"])

    def _on_galley_open(self, params):
        assert self.habits.options.get("open"), "An opening that was not offered."
        for uri in params["uris"]:
            self.open(uri)
        return {}

    def _on_galley_save(self, params):
        assert self.habits.options.get("save"), "A save that was not offered."
        unsaved = []
        for uri in params["uris"]:
            try:
                if self.path(uri) in self.modified():
                    self.save(uri)
            except FileNotFoundError:
                # A server that is shutting down has taken the folder of its documents away.
                unsaved.append(uri)
        return {"unsaved": unsaved}

    def _on_window_showmessage(self, params):
        self.messages.append(params["message"])

    def _on_window_showmessagerequest(self, params):
        assert self.habits.dialogs, "This editor has no dialogs."
        self.dialogs.append(params)
        return next((each for each in params["actions"] if each["title"] == self.dialog_answer), None)

    def _on_window_showdocument(self, params):
        if self._leaving:
            # The request crossed our `shutdown`, at which the server removes its documents.
            return {"success": False}
        assert self.habits.shows_documents and self.path(params["uri"]).is_file()
        self.open(params["uri"])
        self.shown.append(self.path(params["uri"]))
        return {"success": True}

    def _on_window_workdoneprogress_create(self, params):
        self._tokens.add(params["token"])

    def _on_progress(self, params):
        assert params["token"] in self._tokens, "Progress without a token, or after its end."
        self.progress.append({"token": params["token"], **params["value"]})
        if params["value"]["kind"] == "end":
            self._tokens.remove(params["token"])

    def _on_textdocument_publishdiagnostics(self, params):
        self.diagnostics[self.path(params["uri"])] = params["diagnostics"]

    def _on_workspace_applyedit(self, params):
        assert self.habits.applies_edits is not False
        edit, stale = params["edit"], self.habits.stale
        self.edits.append(edit)
        hook, self.before_edit = self.before_edit, None
        if hook:
            hook()
        if self.declines:
            return {"applied": self.habits.silent_in_commands}
        assert self.habits.document_changes or "documentChanges" not in edit
        steps = edit.get("documentChanges") or [
            {"textDocument": {"uri": uri, "version": None}, "edits": edits}
            for uri, edits in edit["changes"].items()
        ]
        if stale == "refuse all" and any(map(self._is_stale, steps)):
            return {"applied": False}
        for index, step in enumerate(steps):
            if "kind" in step:
                self._operate(step)
            elif stale == "refuse the rest" and self._is_stale(step):
                return {"applied": False}
            elif not (stale == "skip the first" and index == 0 and self._is_stale(step)):
                self.edit(step["textDocument"]["uri"], step["edits"])
        return {"applied": True}

    def _is_stale(self, step):
        if "kind" in step or step["textDocument"]["version"] is None:
            return False
        version, buffer = (
            step["textDocument"]["version"],
            self.buffers[self.path(step["textDocument"]["uri"])],
        )
        return (
            0 < version < buffer.version
            if self.habits.stale == "skip the first"
            else version != buffer.version
        )

    def _operate(self, step):
        assert step["kind"] in self.habits.operations, f"This editor cannot {step['kind']}."
        path = self.path(step.get("uri") or step["oldUri"])
        if step["kind"] == "delete":
            path.unlink()
            if path in self.buffers and not self.habits.keeps_deleted:
                self.close(path)
            return
        new = self.path(step.get("newUri", path))
        assert not os.path.lexists(new), f"{new} exists."
        if step["kind"] == "create" or self.habits.renames_into_new_folders:
            new.parent.mkdir(parents=True, exist_ok=True)
        if step["kind"] == "create":
            new.touch()
            return
        path.rename(new)
        if buffer := self.buffers.get(path):
            self.close(path)
            self._add(new, buffer)

    def edit(self, uri, edits):
        assert self.path(uri).exists() or self.path(uri) in self.buffers, f"{uri} does not exist."
        buffer = self.open(uri)
        assert buffer.attached, f"Ranges from the disk would garble the buffer of {uri}."
        spans = [
            [self._offset(buffer.text, edit["range"][side]) for side in ("start", "end")] for edit in edits
        ]
        offsets = [offset for span in spans for offset in span]
        assert offsets == sorted(offsets), "Edits overlap."
        for (start, end), edit in reversed(list(zip(spans, edits, strict=True))):
            assert not (self.habits.hides_endings and "\r" in edit["newText"]), "This would save CR CR LF."
            self.splice(uri, start, end, self.adapted(buffer, edit["newText"]))

    # The text model.

    def _add(self, path, buffer):
        self.buffers[path] = buffer
        if buffer.attached:
            item = {
                "uri": path.as_uri(),
                "languageId": "text",
                "version": buffer.version,
                "text": buffer.text,
            }
            self.notify("textDocument/didOpen", {"textDocument": item})

    def adapted(self, buffer, text):
        return ENDING.sub(buffer.ending, text) if self.habits.normalises else text

    def _position(self, text, offset):
        starts = [0, *(match.end() for match in ENDING.finditer(text, 0, offset))]
        return {
            "line": len(starts) - 1,
            "character": sum(map(UNITS[self.encoding], text[starts[-1] : offset])),
        }

    def _offset(self, text, position):
        starts = [0, *(match.end() for match in ENDING.finditer(text))]
        assert position["line"] < len(starts), f"{position} is past the last line."
        offset, column = starts[position["line"]], 0
        while column < position["character"]:
            assert text[offset : offset + 1] not in ("", "\r", "\n"), (
                f"{position} is past the end of its line."
            )
            column += UNITS[self.encoding](text[offset])
            offset += 1
        assert column == position["character"], f"{position} is inside a character."
        return offset
