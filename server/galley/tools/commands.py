"""What `run_shell` and the checks share: whether a command may run, and running it with live output."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from galley.errors import GalleyError
from galley.events import Emit, ToolOutput
from galley.sandbox.files.relocation import path_to_real_files
from galley.sandbox.harmless import is_harmless
from galley.sandbox.output import plain
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.shell import shell
from galley.sandbox.types import Command, Result, Snapshot
from galley.settings import Check, Permission, Settings
from galley.store.outputs import Outputs
from galley.testruns.results import Results
from galley.text.display import visible
from galley.text.redaction import CONTEXT, RedactedStream, Redactor
from galley.tools.command_line import is_covered, parts_of, prefix_of
from galley.tools.context import User
from galley.tools.grants import Grants
from galley.tools.jobs import Jobs
from galley.workspace.layout import command_folder
from galley.workspace.workspace import Workspace

SECONDS_PER_EVENT = 0.05
CHARS_PER_EVENT = 8_000

_UNCONFINED = "It is not confined: it can read and change any of your files, and reach the network."
_ON_HOST = (
    f"Run this in your real workspace, without the draft? {_UNCONFINED} "
    "What it changes is not reviewed and cannot be reverted."
)
_WITH_NETWORK = (
    "Run this on the draft with the network? Your files stay as they are, but the network is "
    "not confined: it can send what it reads anywhere, and reach services on this machine."
)


_OWN_CHECK = "It is your own check, so allowing it holds for this session."


@dataclass
class Asked:
    """What a session has asked where nothing confines, so that it asks no more than it must."""

    has_warned: bool = False
    checks: set[tuple[str, str, str]] = field(default_factory=set)
    """The line, folder and access of each of the user's own checks that they have allowed."""


@dataclass(frozen=True)
class Commands:
    sandbox: Sandbox
    user: User
    settings: Settings
    workspace: Workspace
    outputs: Outputs
    notes: list[str]
    """What the model is told with its next command's result."""
    grants: Grants
    jobs: Jobs
    asked: Asked
    own_checks: Sequence[Check]
    """Those that the user gave, as opposed to an untrusted project."""
    _once: set[str] = field(default_factory=set)
    """What the user allowed once for a check. It holds for this round of checks, with all its extra runs."""
    baselines: dict[str, Results | None] = field(default_factory=dict)
    """The tests of each command that this run has tried without the draft."""

    async def permitted(
        self,
        command: Command,
        before_asking: Callable[[], Awaitable[object]] | None = None,
        *,
        why: str = "",
        review: str = "",
    ) -> bool:
        """Whether it may run, after asking the user where that is needed.

        `review` says why the user may want to review the draft first. One question covers both.
        """
        # A marker in a command would be written to a file in the secret's place.
        self.workspace.redactor.restore(command.line, "")
        policy, confined = self.workspace.policy, False
        folder = command_folder(policy, command.cwd)
        if command.access != "host":
            capabilities = await self.sandbox.capabilities()
            confined = capabilities.confined
            if capabilities.name == "copy" and (
                stray := path_to_real_files(command.line, policy.roots, confined)
            ):
                raise GalleyError(f"{stray} leads to the real files, not to the draft. Use a relative path.")
        if command.access == "draft" and (
            confined or await asyncio.to_thread(is_harmless, command.line, folder, policy.roots)
        ):
            return True
        if (command.line, folder, command.access) in self.asked.checks:
            return True
        if before_asking:
            await before_asking()
        permission: Permission = "shell" if command.access == "draft" else command.access
        allowed = [*self.user.grants(permission)]
        if permission == "shell":
            allowed += self.settings.allow_commands
        parts = await asyncio.to_thread(parts_of, command.line) if _is_read_as_bash(command.line) else None
        missing = [words for words in parts or () if not is_covered(words, allowed)]
        if parts and not missing:
            return not review or await self.user.offer_review(review)
        is_unconfined = not confined and permission != "host"
        is_own = is_unconfined and any(
            (each.command, each.access) == (command.line, command.access) for each in self.own_checks
        )
        question = [why, _question(permission, confined, self.asked.has_warned), _OWN_CHECK * is_own]
        place = "" if (shown := policy.display(folder)) == "." else f"\n(in {visible(shown)})"
        text = f"{' '.join(filter(None, question))}\n\n{visible(command.line)}{place}"
        prefixes = dict.fromkeys(map(prefix_of, missing))
        approved = await self.user.approve(
            permission, text, [] if None in prefixes else [*filter(None, prefixes)], review=review
        )
        self.asked.has_warned |= is_unconfined
        if approved and is_own:
            self.asked.checks.add((command.line, folder, command.access))
        return approved

    async def run(
        self,
        command: Command,
        snapshot: Snapshot,
        emit: Emit,
        call_id: str,
        before_asking: Callable[[], Awaitable[object]] | None = None,
    ) -> Result:
        """Run it with live output. If confinement gets in its way, the user can lift that, and it runs again."""

        async def attempt(granted: tuple[str, ...]) -> list[Result]:
            with _LiveOutput(emit, call_id, self.workspace.redactor) as show:
                return [await self.sandbox.run(replace(command, granted=granted), snapshot, show)]

        return (await self.grants.run(command.line, attempt, set(), emit, before_asking))[0]

    async def start_job(self, command: Command, emit: Emit) -> str:
        """Start it in the background, and give what to tell the model. One that fails at once may get a grant."""

        async def attempt(granted: tuple[str, ...]) -> list[Result]:
            return [await self.jobs.start(self.sandbox, replace(command, granted=granted))]

        return (await self.grants.run(command.line, attempt, set(), emit))[0].tail

    async def run_clean(
        self, commands: Sequence[Command], snapshot: Snapshot, shown: tuple[Emit, str] | None
    ) -> list[Result]:
        """See `Sandbox.run_clean`. Only if it is `shown` under an id is the output live, and the user asked."""

        async def attempt(granted: tuple[str, ...]) -> list[Result]:
            with (
                _LiveOutput(*shown, self.workspace.redactor) if shown else nullcontext(lambda _: None) as show
            ):
                lines = [replace(command, granted=granted) for command in commands]
                return await self.sandbox.run_clean(lines, snapshot, show)

        if shown and shown[1]:
            return await self.grants.run(
                "\n".join(each.line for each in commands), attempt, self._once, shown[0]
            )
        return await attempt((*self.grants.lasting(), *self._once))


def _question(permission: Permission, confined: bool, has_warned: bool) -> str:
    if permission == "host":
        return _ON_HOST
    if confined:
        return _WITH_NETWORK
    purpose = ", to use the network" if permission == "network" else ""
    if has_warned:
        return f"Run this in the copy, unconfined{purpose}?"
    return (
        f"Run this in a private copy of the project{purpose}? {_UNCONFINED} "
        "A path that a script works out by itself can still lead to the real files."
    )


def _is_read_as_bash(line: str) -> bool:
    """Whether the shell splits the line as bash would. cmd.exe has no single quotes, and expands `%NAME%`."""
    return shell()[-1] == "-c" or not re.search(r"['%^!]", line)


class _LiveOutput:
    """Sends output to the fronts: the first at once, then the newest at a rate that they can draw."""

    def __init__(self, emit: Emit, call_id: str, redactor: Redactor) -> None:
        self._emit, self._call_id, self._redactor = emit, call_id, redactor
        self._stream = RedactedStream(redactor)
        self._text, self._size = "", 0
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> Callable[[str], None]:
        return self.add

    def __exit__(self, *_: object) -> None:
        self.flush(final=True)

    def add(self, text: str) -> None:
        self._text, self._size = (self._text + text)[-CHARS_PER_EVENT - CONTEXT :], self._size + len(text)
        if not self._timer:
            self.flush()

    def flush(self, *, final: bool = False) -> None:
        """Send what has gathered. Whatever comes next then waits for the timer."""
        text, gap, skipped = self._text, "", self._size - CHARS_PER_EVENT
        self._timer = asyncio.get_running_loop().call_later(SECONDS_PER_EVENT, self.flush) if text else None
        self._text, self._size = "", 0
        if skipped > CONTEXT:
            self._stream, gap = (
                RedactedStream(self._redactor, plain(text[:CONTEXT])),
                f"\n[{skipped:,} characters skipped]\n",
            )
            text = text[CONTEXT:]
        if shown := gap + self._stream.feed(plain(text), final=final):
            self._emit(ToolOutput(id=self._call_id, text=shown))
