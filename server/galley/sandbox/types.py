"""What goes into the sandbox and what comes out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from galley.changes import File
from galley.settings import Access


@dataclass(frozen=True)
class Backend:
    name: Literal["overlay", "copy"]
    confined: bool
    advice: str = ""
    """Why the better back end is not in use, and how to get it."""


@dataclass(frozen=True)
class Command:
    line: str
    cwd: str
    timeout: float
    access: Access = "draft"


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
    output_file: Path | None = None
    """More of the output, if `tail` is not all of it."""
    writes: tuple[Write, ...] = ()
    ignored: tuple[str, ...] = ()
    """The outermost ignored paths that it wrote to."""
    held_back: str = ""
    """Why its writes must not join the draft."""
