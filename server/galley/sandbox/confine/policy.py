"""What a command is allowed, and the interface of everything that enforces it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from galley.sandbox.types import Launch, SharedLoopback


@dataclass(frozen=True)
class Mount:
    point: str
    options: tuple[str, ...]
    """What precedes `point` on bubblewrap's command line."""


@dataclass(frozen=True)
class Overlay:
    point: str
    upper: str
    """The folder that takes the writes."""
    layers: tuple[str, ...] = ()
    """What lies between the real folder and `upper`, from the bottom."""


def read_only(path: str) -> Mount:
    return Mount(path, ("--ro-bind-try", path))


def emptied(folder: str) -> Mount:
    return Mount(folder, ("--tmpfs",))


@dataclass(frozen=True)
class Policy:
    """A back end makes one for each start of a program."""

    folder: str
    """Scratch space that the confinement may use for this start."""
    network: bool = False
    mounts: tuple[Mount | Overlay, ...] = ()
    """Laid over a read-only view of the machine. Only bubblewrap can do that."""
    writable: tuple[str, ...] = ()
    """The only real folders that the program may change."""
    hidden: tuple[str, ...] = ()
    """The files and folders that it may not read."""
    readable: tuple[str, ...] = ()
    """Exceptions inside `hidden`."""
    ports: tuple[int, ...] = ()
    """The ports of the user's own services that it may connect to."""
    sockets: tuple[str, ...] = ()
    """The same for Unix sockets."""
    shared: SharedLoopback | None = None

    @property
    def group(self) -> str:
        """A folder that is the same for all the programs that may reach each other's servers."""
        return self.shared.folder if self.shared else self.folder


class Confinement(Protocol):
    def confine(self, launch: Launch, policy: Policy) -> Launch:
        """How to start the same program under `policy`."""

    async def run(self, launch: Launch, seconds: float, on_data: Callable[[bytes], None]) -> int | None:
        """Run what `confine` gave, and end all that it started. Gives the exit status; None after a time-out."""
