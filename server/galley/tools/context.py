"""What a tool is given."""

from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from galley.draft.transaction import DraftTransaction
from galley.events import Emit
from galley.settings import Mode, Permission, Settings
from galley.workspace.policy import PathPolicy

if TYPE_CHECKING:
    from galley.intel.intel import Intel
    from galley.mcp.servers import McpServers
    from galley.store.memory import Memory
    from galley.store.outputs import Outputs
    from galley.tools.commands import Commands
    from galley.web.web import Web


class User(Protocol):
    """The person whom questions go to. The time spent waiting for them does not count against a run."""

    allowed: Collection[Permission]
    """What was approved in advance."""

    @property
    def can_ask(self) -> Callable[[], bool]:
        """Whether somebody is there to answer."""

    async def ask(
        self, text: str, options: Sequence[str], kind: Literal["ask", "plan"] = "ask"
    ) -> str | None:
        """Their choice or their own words; None if there is nobody to ask."""

    def grants(self, permission: Permission) -> Sequence[str]:
        """The subjects that they approved for the session or for always."""

    async def approve(
        self,
        permission: Permission,
        text: str,
        subjects: Sequence[str],
        *,
        must_ask: bool = False,
        review: str = "",
    ) -> bool:
        """The answers "session" and "always" add `subjects` to the grants.

        `--allow` answers in their place, unless `must_ask`. `review` says why they may want to review the draft first.
        """

    async def offer_review(self, text: str) -> bool:
        """Let them review the pending draft before something acts on the real files. False calls it off."""


async def _nothing_to_fetch(path: str | None) -> None:
    """Only an editor that must be asked for its buffers has anything to fetch."""


@dataclass(frozen=True)
class Context:
    settings: Settings
    mode: Mode
    files: DraftTransaction
    user: User
    emit: Emit
    commands: "Commands"
    outputs: "Outputs"
    intel: "Intel"
    memory: "Memory"
    mcp: "McpServers"
    web: "Web"
    documents: dict[str, Path]
    """The skills' files, which `read_file` can page by names such as `skill:NAME`."""
    sent: set[Hashable]
    """What the history holds already. It is emptied whenever the history loses something."""
    output_limit: int
    """The characters that one result may take."""
    call_id: str
    reply_confirmed: Callable[[], Awaitable[object]]
    """A call starts while its reply streams. Await this before a question or an effect outside the draft."""
    fetch: Callable[[str | None], Awaitable[None]] = _nothing_to_fetch
    """The editor's `fetch`, which brings its unsaved text up to date."""
    delegate: Callable[["Context", str], Awaitable[str]] | None = None
    """Runs a helper. Only a run's own calls have one."""

    @property
    def policy(self) -> PathPolicy:
        return self.files.workspace.policy
