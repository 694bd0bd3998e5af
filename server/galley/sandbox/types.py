"""What goes into the sandbox and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from galley.changes import File
from galley.sandbox.environment import PIPELINE_FAILURE
from galley.settings import Access

Snapshot = Mapping[str, File | None]
"""Every path that differs from the disk, absolute and real. None stands for a deleted one."""
ConfinementName = Literal["bubblewrap", "landlock", "seatbelt", "none"]


@dataclass(frozen=True)
class Capabilities:
    """How commands run on this machine, and what they are kept from."""

    name: Literal["overlay", "copy"]
    """Of the back end."""
    confinement: ConfinementName
    protects_files: bool = False
    hides_secrets: bool = False
    blocks_network: bool = False
    advice: str = ""
    """Why the better way is not in use, and how to get it."""

    @property
    def confined(self) -> bool:
        """Whether a command on the draft is safe to run without a question."""
        return self.protects_files and self.hides_secrets and self.blocks_network


@dataclass(frozen=True)
class Reporter:
    """What makes a test runner write a report. It gets a new, writable folder outside the project."""

    files: Mapping[str, str]
    """The text of each file to put there, by name."""
    variables: Callable[[str, Mapping[str, str]], Mapping[str, str]]
    """Gives the variables to add, from that folder and the command's environment."""


@dataclass(frozen=True)
class SharedLoopback:
    """What lets a session's commands and jobs reach each other's servers, and nobody else's."""

    folder: str
    """Under Landlock and Seatbelt: the folder by which they know each other."""
    holder: int = 0
    """Under bubblewrap: a process in their network namespace."""


@dataclass(frozen=True)
class Command:
    line: str
    cwd: str
    timeout: float
    access: Access = "draft"
    tail_chars: int = 16_000
    reporter: Reporter | None = None
    granted: tuple[str, ...] = ()
    """What the user lets it use beyond the setting `expose`, in that setting's notation."""
    shared: SharedLoopback | None = None
    on_start: Callable[[int], None] | None = None
    """Only a job has this. It gets the id of the process, and what that writes is not looked at."""
    is_check: bool = False
    """The failure of a check counts against the draft, even if all it does is to look at files."""
    is_setup: bool = False
    """On the host, only set-up gets the project's own tools. They could stand in for `git`, say."""


@dataclass(frozen=True)
class Obstacle:
    """A way in which Galley itself may have made a command fail, or skip tests."""

    text: str
    grant: str = ""
    """The entry of `expose` that would lift it, if there is one."""


@dataclass(frozen=True)
class Launch:
    """How to start a program."""

    argv: list[str]
    env: dict[str, str]
    cwd: str
    on_start: Callable[[int], None] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Write:
    """One path whose content the command changed, relative to the snapshot."""

    path: str
    before: File | None
    after: File | None
    before_known: bool = True
    """False where the real file changed meanwhile, and the text that the command started from is lost."""


@dataclass(frozen=True)
class Result:
    exit_code: int | None
    """None after a time-out."""
    tail: str
    """The end of the output, with real paths and with exposed secrets blanked."""
    full_output: str = ""
    """The output from its start, if `tail` is not all of it."""
    writes: tuple[Write, ...] = ()
    ignored: tuple[str, ...] = ()
    """The outermost ignored paths that it wrote more than caches to."""
    leftovers: tuple[str, ...] = ()
    """All that it left and is no write: `ignored`, empty folders, and paths in the home and temporary folders."""
    was_clean: bool = False
    """Whether it started as a clean run would have, caches aside."""
    reports: Mapping[str, bytes] = field(default_factory=dict)
    """With a reporter: the files added to its folder, by name, and XML files written in the project, by path."""
    obstacles: tuple[Obstacle, ...] = ()
    lost: tuple[str, ...] = ()
    """What it wrote outside the workspace as if for good, such as a neighbouring project or `~/.bashrc`."""
    held_back: str = ""
    """Why its writes must not join the draft."""
    refusals: tuple[str, ...] = ()
    """Those of `notes` that name files which were not kept. The user should hear of these too."""
    notes: tuple[str, ...] = ()
    """What else the model should know, such as a single file that must not join."""

    @property
    def check_status(self) -> int | None:
        """The status as evidence: that of `pytest | tail` is pytest's, so that it cannot pass by mistake."""
        hidden = PIPELINE_FAILURE.search(self.tail) if self.exit_code == 0 else None
        return int(hidden[1]) if hidden else self.exit_code


def listed(names: Sequence[str], limit: int = 20) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
