"""What `run_shell` and the checks share: whether a command may run, and running it with live output."""

import asyncio
import itertools
import re

from galley.events import ToolOutput
from galley.sandbox.environment import shell
from galley.sandbox.output import plain
from galley.sandbox.types import Command, Result, Snapshot
from galley.settings import Permission
from galley.text.display import visible
from galley.tools.command_line import is_covered, parts_of, prefix_of
from galley.tools.context import Context

SECONDS_PER_EVENT = 0.05
CHARS_PER_EVENT = 8_000

_UNCONFINED = "It is not confined: it can read and change any of your files, and reach the network."
_QUESTIONS: dict[tuple[Permission, bool], str] = {
    ("shell", False): "Run this in a private copy of the project? "
    f"{_UNCONFINED} A path that leads to the project by any way but its plain absolute one reaches the real files.",
    ("network", False): f"Run this in a private copy of the project, to use the network? {_UNCONFINED}",
    (
        "network",
        True,
    ): "Run this on the draft with the network? Your files stay as they are, but the network is "
    "not confined: it can send what it reads anywhere, and reach services on this machine.",
    ("host", False): "Run this in your real workspace, without the draft? "
    f"{_UNCONFINED} What it changes is not reviewed and cannot be reverted.",
}


async def permitted(context: Context, command: Command) -> bool:
    """Whether it may run, after asking the user where that is needed."""
    confined = command.access != "host" and (await context.sandbox.backend()).confined
    if confined and command.access == "draft":
        return True
    await context.reply_confirmed()
    permission: Permission = "shell" if command.access == "draft" else command.access
    allowed = [*context.user.grants(permission)]
    if permission == "shell":
        allowed += context.settings.allow_commands
    parts = await asyncio.to_thread(parts_of, command.line) if _is_read_as_bash(command.line) else None
    missing = [words for words in parts or () if not is_covered(words, allowed)]
    if parts and not missing:
        return True
    if permission != "host":
        context.sandbox.expect_command()
    folder = context.policy.display(context.policy.resolve(command.cwd))
    place = "" if folder == "." else f"\n(in {visible(folder)})"
    text = f"{_QUESTIONS[permission, confined]}\n\n{visible(command.line)}{place}"
    prefixes = dict.fromkeys(map(prefix_of, missing))
    return await context.user.approve(permission, text, [] if None in prefixes else [*filter(None, prefixes)])


async def run_on_snapshot(context: Context, command: Command, snapshot: Snapshot) -> Result:
    """Long output becomes a document that `read_file` pages; `document_name` gives its name."""
    live = _LiveOutput(context)
    try:
        result = await context.sandbox.run(command, snapshot, live.add)
    finally:
        live.flush()
    if result.output_file:
        names = (f"output:{number}" for number in itertools.count(1))
        context.documents[next(name for name in names if name not in context.documents)] = result.output_file
    return result


def document_name(context: Context, result: Result) -> str | None:
    return next((name for name, path in context.documents.items() if path == result.output_file), None)


def _is_read_as_bash(line: str) -> bool:
    """cmd.exe knows no single quotes, and expands variables between percent signs."""
    return shell()[-1] == "-c" or not re.search(r"['%^!]", line)


class _LiveOutput:
    """The first output goes out at once. After that, a front gets the newest at a rate that it can draw."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._text = ""
        self._skipped = 0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, text: str) -> None:
        self._skipped += max(0, len(self._text) + len(text) - CHARS_PER_EVENT)
        self._text = (self._text + text[-CHARS_PER_EVENT:])[-CHARS_PER_EVENT:]
        if not self._timer:
            self._tick()

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        gap = f"\n[{self._skipped:,} characters skipped]\n" if self._skipped else ""
        if self._text:
            self._context.emit(ToolOutput(id=self._context.call_id, text=gap + plain(self._text)))
        self._text, self._skipped = "", 0

    def _tick(self) -> None:
        had_text = bool(self._text)
        self.flush()
        if had_text:
            self._timer = asyncio.get_running_loop().call_later(SECONDS_PER_EVENT, self._tick)
